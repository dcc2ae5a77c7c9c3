"""File variants must equal the clean file, or raise an error that names the cause."""

import contextlib
import gzip
import io
import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from simbridge.core.errors import InputError
from simbridge.log_import import file_formats, read_log, table_reader

CLEAN = "time_s,speed_mps,gap_front_m\n0.0,20.5,1040.25\n0.1,20.625,inf\n0.2,21.0,NaN\n0.3,21.5,38.0\n"
EXPECTED = pl.DataFrame(
    {
        "time_s": [0, 0.1, 0.2, 0.3],
        "speed_mps": pl.Series([20.5, 20.625, 21, 21.5], dtype=pl.Float32),
        "gap_front_m": pl.Series([1040.25, math.inf, math.nan, 38], dtype=pl.Float32),
    },
    strict=False,
)
DECIMAL_COMMA = CLEAN.replace(",", ";").replace(".", ",")
HEADER, BODY = CLEAN.split("\n", 1)
FILE_VARIANTS = {
    "clean": CLEAN,
    "decimal commas": DECIMAL_COMMA,
    "decimal commas between tabs": DECIMAL_COMMA.replace(";", "\t"),
    "decimal commas between spaces": DECIMAL_COMMA.replace(";", " "),
    "quoted decimal commas": "".join(
        '"' + line.replace(";", '","') + '"\n' for line in DECIMAL_COMMA.splitlines()
    ),
    "spaces between thousands": DECIMAL_COMMA.replace("1040", "1\xa0040"),
    "aligned": "".join("".join(cell.rjust(14) for cell in line.split(",")) + "\n" for line in CLEAN.split()),
    "numpy": "# " + CLEAN.replace(",", " "),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "words in the header": "Time (s), Speed [m/s] ,GAP FRONT M\n" + BODY,
    "title": 'Drive 3, "night\nDriver,7,label\n\n' + CLEAN,
    "latin-1 title": "Prüfung\n".encode("latin-1") + CLEAN.encode(),
    "units row": f"{HEADER}\ns,m/s,m\n{BODY}",
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "repeated header and footer": CLEAN.replace("0.2,", f"{HEADER}\n0.2,") + "End of recording\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "text column": "note," + CLEAN.replace("\n0", '\n"a; b, c",0'),
    "spreadsheet error": CLEAN.replace("NaN", "#N/A"),
    "empty cell": CLEAN.replace("NaN", ""),
    "killed logger": CLEAN + "0.4,2",
    "killed logger between spaces": (CLEAN + "0.4,2").replace(",", " "),
    "inch mark in a note": "note," + CLEAN.replace("\n0", '\n17" wheel,0').replace('17"', "17", 1),
    "line break in a note": "note," + CLEAN.replace("\n0", '\n"one\ntwo",0'),
    "null character in a note": "note," + CLEAN.replace("\n0", "\nok\0,0"),
    "utf-16": CLEAN.encode("utf-16"),
    "big-endian utf-16": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "gzip": gzip.compress(DECIMAL_COMMA.encode("utf-16")),
    "row names from R": HEADER.replace(",", " ")
    + "".join(f'\n"{7 * index}" {row.replace(",", " ")}' for index, row in enumerate(BODY.split())),
    "optional last column": CLEAN.replace("gap_front_m", "gap_front_m,note").replace("inf", "inf,tunnel"),
    "trailing separator in header": f"{HEADER},\n{BODY}",
    "summary rows": CLEAN + "Mean,20.9,539\nMax,21.5,1040\n",
    "numeric footer": CLEAN.replace(",", " ") + "\nMistakes:\nCollisions = 0\n4 17.5\nSpeeding 18.2 455\n",
    "newest first": "\n".join([HEADER, *BODY.split()[::-1]]),
}


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_file_variant_equals_clean_file(import_log, variant):
    assert_frame_equal(import_log(FILE_VARIANTS[variant]).samples, EXPECTED)


def test_row_without_value_is_frame_when_time_is_row_index(import_log):
    text = "open,seen\n1,yes\n,no\n\nNA,no\n,\n0.5,yes\n\n"
    samples = import_log(
        text, 'time.rate_hz = 10\nsignals.eye_openness = { column = "open", valid = "seen" }'
    ).samples
    assert samples.drop_nans().drop_nulls().rows() == [(0, 1), (0.4, 0.5)]


def test_parquet_is_detected_by_content(import_log):
    EXPECTED.rename({"speed_mps": "Speed_MPS"}).write_parquet(file := io.BytesIO())
    assert_frame_equal(import_log(file.getvalue()).samples, EXPECTED)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        (HEADER, "no rows of numbers"),
        (bytes(range(256)), "unknown format"),
        (CLEAN.replace("20.625,", ""), "line 3: the row has fewer than 3 cells"),
        (CLEAN.replace("\n", ",\n").replace("20.625,", ""), "line 3: the row has fewer than"),
        (CLEAN.replace("gap_front_m", "lane,gap_front_m"), "line 2: the row has fewer than 4 cells"),
        (CLEAN + "time_s,gap_front_m,speed_mps\n0.4,38,21\n", "line 6: a second header"),
        (CLEAN + "time_s,speed_kmh,gap_front_m\n0.4,72,38\n", "line 6: a second header"),
        (CLEAN + "Zeit,Abstand,Tempo\n0.4,38,21\n", "line 6: a second header"),
        (CLEAN + f"{HEADER},lane\n0.4,21,38,1\n", "line 7: the row has more cells"),
        (CLEAN + "time_s,gap_front_m\n0.4,38\n", "line 6: a second header"),
        (CLEAN + f"{HEADER}\ns,km/h,m\n0.4,72,38\n", "gives the unit km/h"),
        ("".join(f"Frame {n} at {n} s\n Cars: 1\n Id: 1 At: ({n}, 0, 3)\n" for n in range(9)), "no table"),
        (b"PAR1 and then nothing of the kind", "cannot read the table"),
        ("Title\n\n" + CLEAN.replace("21.0", "about 21"), "line 6, column 'speed_mps': 'about 21' is not a"),
        (CLEAN.replace("20.625", "20,625"), "line 3: the row has more cells"),
        (CLEAN.replace(",", " ").replace("20.625 ", ""), "line 3: the row has other than 3 cells"),
        (
            CLEAN.replace("1040.25", '"1,040"'),
            "line 2, column 'gap_front_m': '1,040' may have a thousands separator",
        ),
        (
            DECIMAL_COMMA.replace("1040,25", "1.040"),
            "line 2, column 'gap_front_m': '1.040' may have a thousands separator",
        ),
        ("note," + CLEAN.replace("\n0", "\nok,0").replace("ok,0.1", '"oh,0.1'), "line 3: .*quote"),
        (CLEAN.replace("gap_front_m", "speed_mps"), "columns 2 and 3 are both named"),
        (f"{HEADER}\ns,km/h,m\n{BODY}", "the row under the header gives the unit km/h"),
        (f"{HEADER}\n0,,\n1,,\n", "no signal has a value"),
    ],
)
def test_unreadable_file_error_names_cause(import_log, text, message):
    with pytest.raises(InputError, match=message):
        import_log(text)


@pytest.mark.parametrize(
    ("text", "decimal"),
    [(DECIMAL_COMMA.replace("1040,25", "1.040,25"), ","), (CLEAN.replace("1040.25", '"1,040.25"'), ".")],
)
def test_explicit_decimal_mark_resolves_thousands_separator(import_log, text, decimal):
    assert_frame_equal(import_log(text, f'decimal = "{decimal}"').samples, EXPECTED)


def test_input_over_limit_is_rejected(import_log, tmp_path, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(file_formats.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="limit of 6 GiB"):
        read_log(tmp_path / "huge.csv")
    with pytest.raises(InputError, match="limit of 120"):
        import_log(CLEAN + "1e9,20,30\n")
    with pytest.raises(InputError, match="limit of 10,000"):
        import_log(HEADER + ",x" * table_reader.MAX_COLUMNS + "\n" + BODY)
    monkeypatch.setattr(table_reader, "MAX_ROWS", 3)
    with pytest.raises(InputError, match="rows are over the limit"):
        import_log(CLEAN)


@given(
    speeds=st.lists(st.floats(0, 60, width=32), min_size=2, max_size=30),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", " ,", "|."]),
    line_end=st.sampled_from(["\n", "\r\n", "\n\n"]),
    title=st.text("abc 12,;:\"'é", max_size=20),
    convert_case=st.sampled_from([str.upper, str.title, str]),
)
def test_numbers_round_trip_in_any_dialect(import_log, speeds, marks, line_end, title, convert_case):
    separator, decimal = marks
    rows = [f"{index / 10}{separator}{speed}".replace(".", decimal) for index, speed in enumerate(speeds)]
    samples = import_log(
        line_end.join([title, convert_case(f"time_s{separator}speed_mps"), *rows, ""])
    ).samples
    assert samples["speed_mps"].to_list() == speeds
    assert samples["time_s"].to_list() == [index / 10 for index in range(len(speeds))]


@given(
    st.lists(st.tuples(st.integers(0, len(CLEAN)), st.text('0.,;:-e" \t\r\n\0xé', max_size=4)), max_size=5)
)
def test_corrupted_file_gives_valid_log_or_input_error(import_log, mutations):
    text = CLEAN
    for index, replacement in mutations:
        text = text[:index] + replacement + text[index + 1 :]
    with contextlib.suppress(InputError):
        times = import_log(text).samples["time_s"].to_numpy()
        assert times[0] == 0
        assert np.all(np.diff(times) > 0)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("row_count", [2, 9000])
def test_non_ascii_header_is_decoded(import_log, encoding, row_count):
    rows = "".join(f"{index / 10};0.5;3;ü\n" for index in range(row_count))
    content = f"time_s;Stärke;Steering wheel [°];x\n{rows}".encode(encoding)
    assert import_log(content, 'signals.brake = "Stärke"').samples.row(1) == (0.1, 3, 0.5)


def test_colon_separated_file_is_read(import_log):
    text = "Date-Time: 2024_05_31\nFormat = Time (ms): Position (x,y): Speed\n"
    text += "".join(f"{1717164000000 + 50 * index}:1.5:0.2:72.0:true\n" for index in range(5))
    map_text = 'time = { column = 1, unit = "ms" }\nsignals.speed_mps = { column = 4, unit = "km/h" }'
    assert import_log(text, map_text).samples["speed_mps"].to_list() == [20] * 5
