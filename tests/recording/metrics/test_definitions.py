"""The online and the offline form of each metric agree."""

import pytest

import simbridge
from simbridge.analysis.driving_metrics import pool_interval_metrics
from simbridge.analysis.run_data import RunData
from tests.recording.summary_assertions import add_tolerance, assert_summaries_match

FAULTS = [
    {"kind": "noise", "signals": ["lateral_offset_m", "speed_mps", "gap_front_m"], "sd": 0.3},
    {"kind": "markings_lost", "at_s": 50, "for_s": 40},
    {"kind": "glasses"},
]
RUNS = {
    "weaving": (
        "monotone-highway",
        {"seed": 1, "duration": 900, "warnings": "muted", "overrides": {"driver.kss": 8}},
    ),
    "asleep": (
        "monotone-highway",
        {"seed": 4, "duration": 2000, "warnings": "muted", "overrides": {"driver.kss": 9}},
    ),
    "borderline": ("monotone-highway", {"seed": 3, "duration": 1900, "overrides": {"driver.kss": 6.4}}),
    "lane changes": ("two-lane-groups", {"seed": 2, "duration": 700, "overrides": {"driver.kss": 9}}),
    "partial minute": ("cut-in", {"seed": 0}),
    "stop": ("unresponsive", {"seed": 0}),
    "sensor faults": (
        "two-lane-groups",
        {"seed": 5, "duration": 200, "overrides": {"fault": FAULTS}},
    ),
}


@pytest.fixture(scope="module", params=RUNS)
def run(request, tmp_path_factory):
    scenario, options = RUNS[request.param]
    return simbridge.run(scenario, out=tmp_path_factory.mktemp("run"), report=False, **options)


def test_summary_from_recorded_tables_equals_online_summary(run):
    expected = run.summary | {"ended_by": None, "traffic_collisions": None}
    assert_summaries_match(run.compute_summary(), expected)


def test_lane_events_from_signals_equal_ground_truth_events(run):
    info = {key: value for key, value in run.info.items() if key != "scenario"}
    summary = simbridge.Run(info, run.folder).compute_summary()
    for key in ("lane_changes", "lane_departures"):
        assert summary[key] == run.summary[key]


def test_analysis_equals_online_summary(run):
    metrics = pool_interval_metrics(RunData(run.folder).compute_interval_metrics()).row(0, named=True)
    for key in ("duration_s", "sdlp_m", "mean_speed_mps", "min_ttc_s"):
        assert metrics[key] == add_tolerance(run.summary[key]), key
    closed_s = metrics["eyes_closed"] * metrics["duration_s"]
    assert closed_s == add_tolerance(run.summary["eyes_closed_s"])
    assert metrics["kss"] == pytest.approx(run.summary["mean_kss"], abs=0.01)  # Sampled once a second there.


def test_replay_reproduces_summary(run):
    assert_summaries_match(simbridge.replay(run).summary, run.summary)
