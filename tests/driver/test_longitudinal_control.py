"""Brake onset from looming evidence."""

import numpy as np
import polars as pl

import simbridge


def test_brake_reaction_time_is_longer_for_gentler_leader_braking():
    def measure_reaction_time_s(rate_mps2, seed):
        event = [{"at_s": 3, "do": "brake", "actor": "lead", "rate_mps2": rate_mps2}]
        overrides = {"event": event, "driver.propensity": "common"}
        run = simbridge.run("fcw-braking-lead", seed=seed, warnings="muted", overrides=overrides)
        assert run.summary["collisions"] == 0
        return run.signals.filter(pl.col("time_s") > 3, pl.col("accel_mps2") < -1.2)["time_s"][0] - 3

    hard, gentle = (np.median([measure_reaction_time_s(rate, seed) for seed in range(6)]) for rate in (6, 2))
    assert 0.7 < hard < 1.6 < gentle < 3
