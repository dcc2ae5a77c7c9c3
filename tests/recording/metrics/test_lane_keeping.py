"""Lane changes and SDLP of arbitrary paths: the offline form against the simulation's tick-by-tick form."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from simbridge.core.events import EventBuffer, drain_events
from simbridge.jit.records import create_record
from simbridge.recording.metrics.lane_keeping import compute_lane_keeping, compute_sdlp, find_lane_departures
from simbridge.simulation.online_metrics import OnlineMetrics, summarize_metrics, update_sdlp
from simbridge.world.ground_truth_events import GroundTruthState, detect_lane_events

LANE_WIDTH_M, VEHICLE_WIDTH_M = 3.5, 1.8
TIME_S = np.arange(130 * 30) / 30


def run_online(signals):
    """Return the SDLP and the events that the compiled functions give when called as plain Python."""
    state, events, metrics = map(create_record, (GroundTruthState, EventBuffer, OnlineMetrics))
    state.last_lane_change_tick = -len(signals)
    for tick, (offset_m, lane, turn_signal, speed_mps) in enumerate(signals.iter_rows()):
        ego = SimpleNamespace(
            turn_signal=turn_signal, width_m=VEHICLE_WIDTH_M, lateral_mps=0, speed_mps=speed_mps
        )
        position = SimpleNamespace(lane_width_m=LANE_WIDTH_M, offset_m=offset_m, lane_index=lane)
        detect_lane_events(state, events, ego, position, tick)
        reference_offset_m = offset_m + (lane - state.reference_lane_index) * LANE_WIDTH_M
        update_sdlp(metrics.sdlp, state, reference_offset_m, speed_mps, tick)
    return summarize_metrics(metrics)["sdlp_m"], drain_events(events)


@settings(max_examples=12)
@given(
    waypoints=st.lists(st.tuples(st.integers(1, 30), st.floats(-6, 6)), max_size=12),
    signal_starts_s=st.lists(st.integers(0, 130), max_size=3),
    stop_s=st.integers(0, 260),
)
@example(waypoints=[(54, 0), (6, 3.5)], signal_starts_s=[], stop_s=260)  # Recognised in the next window.
@example(waypoints=[(20, 0), (4, 3.5)], signal_starts_s=[24], stop_s=260)  # Signalled after the crossing.
@example(waypoints=[(20, 0), (3, 2.5), (3, 0)], signal_starts_s=[], stop_s=260)  # A drift and return.
def test_offline_form_equals_online_form(waypoints, signal_starts_s, stop_s):
    durations_s, positions_m = zip((0, 0.0), *waypoints, strict=True)
    position_m = np.interp(TIME_S, np.cumsum(durations_s), positions_m) + 0.1 * np.sin(TIME_S)
    lane = np.rint(position_m / LANE_WIDTH_M).astype(int)
    signals = pl.DataFrame(
        {
            "lateral_offset_m": position_m - lane * LANE_WIDTH_M,
            "lane": lane,
            "turn_signal": np.isin(np.floor(TIME_S), signal_starts_s).astype(int),
            "speed_mps": np.where(stop_s > TIME_S, 25.0, 0.0),
        }
    )
    expected_sdlp_m, events = run_online(signals)
    lane_keeping = compute_lane_keeping(signals, LANE_WIDTH_M)
    departure_rows = find_lane_departures(signals, lane_keeping.lane_widths_m, VEHICLE_WIDTH_M)
    assert compute_sdlp(lane_keeping.sampled_offset_m).value_m == pytest.approx(expected_sdlp_m)
    for kind, rows in (("lane_change", lane_keeping.change_rows), ("lane_exit", departure_rows)):
        assert rows.tolist() == [round(30 * event.time_s) for event in events if event.kind == kind]


def test_unsignalled_lane_change_is_not_weaving_in_online_form():
    position_m = np.interp(TIME_S, [54, 60], [0, LANE_WIDTH_M]) + 0.2 * np.sin(2 * np.pi * TIME_S / 5)
    lane = np.rint(position_m / LANE_WIDTH_M).astype(int)
    signals = pl.DataFrame(
        {"offset_m": position_m - lane * LANE_WIDTH_M, "lane": lane, "turn_signal": 0, "speed_mps": 25.0}
    )
    assert run_online(signals)[0] == pytest.approx(0.2 / np.sqrt(2), rel=0.02)
