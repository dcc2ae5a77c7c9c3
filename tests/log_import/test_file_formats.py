"""Workbooks, gzip, MDF and XDF."""

import gzip
import io
import zipfile
from datetime import datetime, timedelta

import numpy as np
import pytest

from simbridge.core.errors import InputError
from simbridge.log_import import file_formats, read_log
from tests.log_import.log_fixtures import create_workbook, create_xdf

START = datetime(2024, 5, 31, 14)


@pytest.mark.parametrize("times", [(0, 0.5), (START, START + timedelta(seconds=0.5))])
def test_worksheet_with_title_is_read(import_log, times):
    rows = [["Drive 3"], [], ["time_s", "speed_mps", "note"], [times[0], 20.125, 'a\n"b'], [times[1], 21]]
    assert import_log(create_workbook(drive=rows)).samples.rows() == [(0, 20.125), (0.5, 21)]


def test_worksheet_is_selected_and_error_names_its_row(import_log):
    workbook = create_workbook(notes=[["Ann"]], drive=[[], ["time_s", "speed_mps"], [0, 20], [1, "fast"]])
    with pytest.raises(InputError, match=r"sheet 'notes' has no table.*'drive'"):
        import_log(workbook)
    for sheet in ('"drive"', 2):
        with pytest.raises(InputError, match="line 4, column 'speed_mps': 'fast'"):
            import_log(workbook, f"sheet = {sheet}")


def test_mdf_channels_keep_their_rates_and_units(tmp_path):
    asammdf = pytest.importorskip("asammdf")
    with asammdf.MDF(version="4.10") as mdf:
        mdf.append(asammdf.Signal(np.array([72, 90]), np.array([0.0, 1.0]), name="VehSpd", unit="km/h"))
        mdf.append(asammdf.Signal(np.array([0.5]), np.array([0.25]), name="brake"))
        mdf.save(tmp_path / "bus.mf4")
    (tmp_path / "map.toml").write_text('signals.speed_mps = "VehSpd"')
    samples = read_log(tmp_path / "bus.mf4", tmp_path / "map.toml").samples
    assert samples.rows() == [(0, 20, None), (0.25, None, 0.5), (1, 25, None)]


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_truncated_mdf_is_rejected_without_traceback(import_log, tmp_path):
    with pytest.importorskip("asammdf").MDF(version="4.10") as mdf:
        mdf.save(tmp_path / "bus.mf4")
    with pytest.raises(InputError, match="cannot read the table"):
        import_log((tmp_path / "bus.mf4").read_bytes()[:100])


def test_xdf_streams_are_joined_and_repeated_labels_are_qualified(import_log):
    pytest.importorskip("pyxdf")
    content = create_xdf(
        car=({"value": "km/h", "brake": ""}, [(50, 72, 0), (51, 90, 0.5)]),
        eyes=({"value": "percent"}, [(50.5, 75)]),
    )
    samples = import_log(
        content, 'signals = { speed_mps = "car.value", eye_openness = "eyes.value" }'
    ).samples
    assert samples.rows() == [(0, 20, 0, None), (0.5, None, None, 0.75), (1, 25, 0.5, None)]


@pytest.mark.parametrize(
    "content", [gzip.compress(b"time_s,speed_mps\n0,1\n")[:-9], create_workbook(drive=[[1]])[:900]], ids=len
)
def test_truncated_file_is_rejected(import_log, content):
    with pytest.raises(InputError, match="cannot read the table"):
        import_log(content)


def test_zip_archive_is_rejected(import_log):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("drive.csv", "time_s,speed_mps\n0,1\n")
    with pytest.raises(InputError, match="unpack it"):
        import_log(file.getvalue())


def test_size_limit_applies_to_decompressed_content(import_log, monkeypatch):
    monkeypatch.setattr(file_formats, "MAX_FILE_BYTES", 1000)
    with pytest.raises(InputError, match="over the limit"):
        import_log(gzip.compress(b"time_s,speed_mps\n" + b"0,1\n" * 1000))
