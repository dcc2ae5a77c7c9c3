import polars as pl
import pytest

import simbridge
from simbridge.core.errors import InputError


def run_drive(kss, **options):
    overrides = {"driver.kss": kss, **options.pop("overrides", {})}
    return simbridge.run(
        "monotone-highway", seed=1, duration=200, overrides=overrides, report=False, **options
    )


def test_run_directory_and_its_log_give_the_same_baseline(tmp_path):
    run_drive(3, out=tmp_path / "rested").signals.write_parquet(tmp_path / "rested.parquet")
    from_directory, from_log = (
        run_drive(8, overrides={"monitor.baseline": tmp_path / name}).info["context"]["baseline"]
        for name in ("rested", "rested.parquet")
    )
    assert from_directory and from_log == pytest.approx(from_directory)


@pytest.mark.parametrize("source_name", ["run", "kss.parquet", "label.parquet"])
def test_sleepy_drive_is_rejected_as_baseline(tmp_path, source_name):
    signals = run_drive(8.6, out=tmp_path / "run").signals
    signals.write_parquet(tmp_path / "kss.parquet")
    signals.drop("kss").with_columns(label=pl.lit("drowsy")).write_parquet(tmp_path / "label.parquet")
    with pytest.raises(InputError, match="not rested"):
        run_drive(8, overrides={"monitor.baseline": tmp_path / source_name})
