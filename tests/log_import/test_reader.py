"""Reading whole logs: joined files, context columns, and replay through the monitor."""

import re
import tomllib

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import simbridge
from simbridge.core.errors import InputError
from simbridge.log_import import read_log
from simbridge.log_import.mapping import LogMap
from tests.log_import.log_fixtures import format_log

CONTINUOUS_SIGNALS = (
    "steering_wheel_deg",
    "speed_mps",
    "accel_mps2",
    "heading_error_deg",
    "eye_openness",
    "mouth_openness",
)


@pytest.mark.parametrize("scenario", ["real-sensors", "truck-sleep-deprived"])
def test_exported_run_replays_to_identical_estimates(scenario, cli, tmp_path):
    run = simbridge.run(scenario, seed=2, duration=120, out=tmp_path / "run", report=False)
    assert cli("export", run.folder, "--out", tmp_path / "csv")[0] == 0
    replayed = simbridge.replay(tmp_path / "csv" / "signals.csv")
    assert_frame_equal(replayed.estimates, run.estimates, check_exact=True)


@pytest.mark.parametrize("kss", [3, 8])
def test_estimates_are_similar_at_10_30_and_100_hz(kss, tmp_path):
    run = simbridge.run("monotone-highway", seed=4, duration=900, overrides={"driver.kss": kss})
    for rate_hz in (10, 100):
        times_s = np.arange(899 * rate_hz) / rate_hz
        resampled = run.signals[np.floor(times_s * 30 + 1e-6).astype(int)]
        resampled.with_columns(
            pl.Series("time_s", times_s),
            *(
                pl.Series(name, np.interp(times_s, run.signals["time_s"], run.signals[name]))
                for name in CONTINUOUS_SIGNALS
            ),
        ).write_parquet(tmp_path / "log.parquet")
        estimates = simbridge.replay(tmp_path / "log.parquet").estimates
        for name, tolerance in (("p_drowsy", 0.06), ("propensity", 0.1)):
            assert (estimates[name].head(890) - run.estimates[name].head(890)).abs().mean() < tolerance


def test_values_are_not_held_across_gap(tmp_path):
    times_s = [step / 10 for step in range(400) if not 100 < step < 300]
    pl.DataFrame({"time_s": times_s}).with_columns(
        speed_mps=25, eye_openness=(pl.col("time_s") != 10).cast(pl.Float32)
    ).write_csv(tmp_path / "log.csv")
    run = simbridge.replay(tmp_path / "log.csv")
    assert run.signals.filter(pl.col("time_s").is_between(11.3, 29.9))["speed_mps"].is_null().all()
    assert (run.summary["microsleep_alerts"], run.summary["gaps"], run.summary["gap_s"]) == (0, 1, 20)


def test_public_recordings_replay_with_example_maps(public_data, examples_directory):
    logs, maps = public_data / "logs", examples_directory / "maps"
    eyes = simbridge.replay(logs / "eye-aspect-ratio-original.csv", map=maps / "jefapato.toml")
    assert eyes.estimates["closure_rate"][-1] == pytest.approx(6)
    mapped = simbridge.replay(logs / "openacc-pair-original.csv", map=maps / "openacc.toml").estimates
    converted = simbridge.replay(logs / "openacc-follower-1.csv").estimates
    assert (mapped["propensity"] - converted["propensity"]).abs().max() < 0.02


def test_maps_in_manual_are_valid(pytestconfig):
    blocks = re.findall(
        r"```toml\n(.*?)```", (pytestconfig.rootpath / "docs" / "logs.md").read_text("utf-8"), re.S
    )
    maps = [LogMap.model_validate(tomllib.loads(block)) for block in blocks]
    assert [bool(log_map.signals or log_map.join or log_map.labels) for log_map in maps] == [True] * 3


def test_context_is_read_from_column_or_constant(import_log):
    text = format_log(speed_mps=[20, 21], awake_h=["", 17.1], slept_h=["", ""])
    log = import_log(text, 'signals.vehicle_width_m = { constant = 225, unit = "cm" }')
    assert (log.context, log.samples.columns) == (
        {"vehicle_width_m": 2.25, "awake_h": 17.1},
        ["time_s", "speed_mps"],
    )


JOIN_MAP = """
[[join]]
path = "{stem}_eyes.csv"
time = { column = "frame", rate_hz = 20, offset_s = OFFSET }
signals.eye_openness = "open"
"""


def test_files_are_joined_on_time_without_interpolation(import_log):
    files = {"content": "time_s,speed_mps\n100,20\n101,22\n", "drive_eyes": "frame,open\n10,1\n20,0\n"}
    samples = import_log(map_text=JOIN_MAP.replace("OFFSET", "100"), **files).samples
    assert samples.rows() == [(0, 20, None), (0.5, None, 1), (1, 22, 0)]
    with pytest.raises(InputError, match=r"do not overlap.*\+99.500"):
        import_log(map_text=JOIN_MAP.replace("OFFSET", "0"), **files)


def test_time_of_day_is_joined_to_full_date(import_log):
    text, eyes = (
        "time_s,speed_mps\n2024-05-31 14:00:00,20\n2024-05-31 14:00:02,22\n",
        "time_s,kss\n14:00:01,8",
    )
    samples = import_log(text, 'join.path = "eyes.csv"', eyes=eyes).samples
    assert samples.rows() == [(0, 20, None), (1, None, 8), (2, 22, None)]


def test_mapped_openacc_log_equals_converted_copy(public_data, examples_directory):
    logs = public_data / "logs"
    mapped = read_log(logs / "openacc-pair-original.csv", examples_directory / "maps" / "openacc.toml")
    assert_frame_equal(mapped.samples, read_log(logs / "openacc-follower-1.csv").samples, abs_tol=6e-4)


def test_public_eye_recording_has_six_closures(public_data, examples_directory):
    log = read_log(
        public_data / "logs" / "eye-aspect-ratio-original.csv", examples_directory / "maps" / "jefapato.toml"
    )
    is_closed = log.samples["eye_openness"].to_numpy() < 0.5
    assert np.sum(is_closed[1:] & ~is_closed[:-1]) == 6
    assert log.samples["time_s"][-1] == 60
