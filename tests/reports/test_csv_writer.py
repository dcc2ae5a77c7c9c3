import csv

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simbridge.core.errors import InputError
from simbridge.reports.csv_writer import write_csv_tables


def read_rows(path, delimiter=","):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))


@given(text=st.text('=+-@;,"\t\r\n a1é', min_size=1, max_size=8))
def test_no_cell_starts_a_formula_with_any_separator(tmp_path_factory, text):
    table = pl.DataFrame({"seed": [1], text: [text]})
    (path,) = write_csv_tables(tmp_path_factory.mktemp("csv"), {"notes": table})
    assert [row[1].replace("'", "") for row in read_rows(path)] == [text, text]
    for delimiter in ",;\t":
        assert not any(cell.startswith(tuple("=+-@")) for row in read_rows(path, delimiter) for cell in row)


def test_numbers_and_plain_text_are_unchanged_and_missing_is_empty(tmp_path):
    table = pl.DataFrame({"x": [-0.5, float("nan"), float("inf")], "name": ["Zoë", None, "left-free"]})
    assert read_rows(*write_csv_tables(tmp_path, {"t": table}))[1:] == [
        ["-0.5", "Zoë"],
        ["", ""],
        ["inf", "left-free"],
    ]


def test_existing_file_is_not_overwritten(tmp_path):
    (tmp_path / "b.csv").write_text("original")
    with pytest.raises(InputError, match="exists already"):
        write_csv_tables(tmp_path, {"a": pl.DataFrame({"x": [1]}), "b": pl.DataFrame({"x": [1]})})
    assert [path.read_text() for path in tmp_path.iterdir()] == ["original"]
