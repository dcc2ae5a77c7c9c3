"""An eye column that is only a 0/1 flag."""

import numpy as np
import polars as pl
import pytest

import simbridge

TIME_S = np.arange(2700) / 30
# A blink of 5 frames every 4 s, and a closure of 2 s near the end.
FLAG = pl.DataFrame(
    {"time_s": TIME_S, "eye_openness": 1.0 * ((np.arange(2700) % 120 < 115) & (abs(TIME_S - 86) > 1))}
)


def test_blink_flag_raises_only_the_closure_alert(tmp_path):
    (tmp_path / "map.toml").write_text('signals.eye_openness.unit = "blink-flag"')
    events = simbridge.replay(FLAG, map=tmp_path / "map.toml").events
    assert events.select("kind", "time_s").rows() == [("microsleep", pytest.approx(86, abs=0.1))]


def test_flag_without_unit_is_unchanged_and_logged(import_log, caplog):
    assert import_log(FLAG.write_csv()).samples["eye_openness"].to_list() == FLAG["eye_openness"].to_list()
    assert 'unit = "blink-flag"' in caplog.text
