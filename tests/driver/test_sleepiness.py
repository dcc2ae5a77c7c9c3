"""The three-process model, time on task, self-ratings and arousal."""

import numpy as np
import pytest

import simbridge
from simbridge.driver.sleepiness import compute_three_process_kss, compute_waking_homeostat
from simbridge.monitor.model_set import ModelSet
from simbridge.scenario.loader import load_scenario
from simbridge.simulation.batch import Batch
from simbridge.simulation.config import SimulationConfig


@pytest.mark.parametrize(("awake_h", "time_of_day_h", "kss"), [(3, 10, 3.39), (16, 23, 5.61), (21, 4, 7.73)])
def test_three_process_model_matches_published_values(awake_h, time_of_day_h, kss):
    inertia_kss = 0.6 * 5.72 * np.exp(-1.51 * awake_h)  # The published values exclude sleep inertia.
    assert compute_three_process_kss(14, awake_h, time_of_day_h) - inertia_kss == pytest.approx(kss, abs=0.01)


def test_eight_hours_of_sleep_restore_homeostat_and_four_do_not():
    assert compute_waking_homeostat(8) == pytest.approx(14, abs=0.2)
    assert compute_waking_homeostat(0) < compute_waking_homeostat(4) < 12.2


def test_kss_rises_on_monotone_highway_and_ratings_approximate_it():
    run = simbridge.run("monotone-highway", seed=3, warnings="muted")
    kss, ratings = run.signals["kss"], run.events.filter(kind="kss_rating")
    assert kss[-1] > kss[0] + 2
    assert np.diff(ratings["time_s"]).tolist() == [300] * 11
    errors = ratings["value"] - kss.gather((ratings["time_s"] * 30).cast(int))
    assert 0.1 < errors.abs().mean() < 1.2


def test_arousal_decays_and_habituates_without_changing_kss():
    overrides = {"duration_s": 700, "event": [{"at_s": 10, "every_s": 320, "do": "close_eyes", "for_s": 3}]}
    batch = Batch(load_scenario("unresponsive", overrides), [1], SimulationConfig(model_set=ModelSet()))
    sleepiness, arousal = batch._runs[0].driver.sleepiness, {}
    for second in (14, 310, 334, 654):
        batch.run_headless(30 * second)
        arousal[second] = sleepiness.arousal_kss
        assert sleepiness.kss == 3
    assert arousal[14] > 1.5 * arousal[334] > 0
    assert arousal[334] > arousal[654]
    assert arousal[310] < 0.1 * arousal[14]
