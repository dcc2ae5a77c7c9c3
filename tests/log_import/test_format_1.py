"""Map files for simbridge 0.1.0 must give the same signals in every later release.

Together, the maps in `format-1/` use every key of that release. The Parquet files and `expected.json` are
what it read from the synthetic log beside them. Never regenerate or edit these files.
"""

import json
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import simbridge
from tests.frozen_formats import assert_contains

FORMAT_1 = Path(__file__).parent / "format-1"
EXPECTED = json.loads((FORMAT_1 / "expected.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("map_name", EXPECTED)
def test_map_gives_the_released_signals_context_and_counts(map_name):
    run = simbridge.replay(FORMAT_1 / "drive.csv", map=FORMAT_1 / f"{map_name}.toml")
    expected_signals = pl.read_parquet(FORMAT_1 / f"{map_name}-signals.parquet")
    assert_frame_equal(run.signals.select(expected_signals.columns), expected_signals, check_exact=True)
    assert_contains({"context": run.info["context"], "counts": run.summary}, EXPECTED[map_name])
