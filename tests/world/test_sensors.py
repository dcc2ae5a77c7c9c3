import numpy as np
import pytest

from simbridge.monitor.model_set import ModelSet
from simbridge.scenario.loader import load_scenario
from simbridge.simulation.config import SimulationConfig
from simbridge.simulation.session import SimulationSession
from simbridge.simulation.step import DRIVE, PHYSICS, RESUME, SUSPEND
from simbridge.world.sensors import is_in_path
from tests.world.traffic_fixtures import create_traffic_batch


def test_gap_signals_match_brute_force_search():
    batch = create_traffic_batch([4], {"road.lanes": 3, "traffic.vehicles": 30, "traffic.spacing_m": 45})
    compared_signals = set()
    while batch.running_count:
        batch.run_headless(batch.tick + 29)
        batch._call_kernel(1, SUSPEND)
        truth, ego, others = batch._runs[0].truth, batch._actors[0][0], batch._actors[0][1:]
        delta_s_m = others["s_m"] - ego.s_m
        gaps_m = np.abs(delta_s_m) - (others["length_m"] + ego.length_m) / 2
        for side, lane_delta in (("", 0), ("left_", 1), ("right_", -1)):
            lane_centre_m = (truth.lane + lane_delta - 1) * 3.75
            is_in_lane = np.abs(others["d_m"] - lane_centre_m) < (3.75 + others["width_m"]) / 2 - 0.2
            for end, sign in (("front", 1), ("rear", -1)):
                if (side, end) == ("", "front"):
                    with np.errstate(divide="ignore"):
                        arrival_s = gaps_m / np.maximum(ego.speed_mps - others["speed_mps"], 0)
                    path_m = ego.d_m + ego.lateral_mps * np.clip(arrival_s, 0, 1)
                    overlaps = np.abs(others["d_m"] - path_m) < (ego.width_m + others["width_m"]) / 2 + 0.1
                    is_selected = is_in_lane | (overlaps & (gaps_m > 0))
                else:
                    is_selected = is_in_lane
                is_detected = is_selected & (sign * delta_s_m > 0) & (np.abs(delta_s_m) <= 250)
                detected_gaps_m = np.where(is_detected, gaps_m, np.inf)
                assert truth[f"gap_{side}{end}_m"] == pytest.approx(detected_gaps_m.min(), abs=1e-3)
                if is_detected.any():
                    expected_mps = others["speed_mps"][detected_gaps_m.argmin()] - ego.speed_mps
                    assert truth[f"rel_speed_{side}{end}_mps"] == pytest.approx(expected_mps, abs=1e-3)
                    compared_signals.add(side + end)
        batch._call_kernel(1, RESUME | DRIVE | PHYSICS)
    assert len(compared_signals) == 6


def test_ego_that_straddles_a_line_is_warned_of_and_braked_for_a_truck_in_its_path():
    truck = {"name": "truck", "kind": "truck", "lane": 0, "ahead_m": 90, "speed_kph": 47}
    scenario = load_scenario("fcw-stopped-lead", {"actor": [truck], "event": [], "vehicle.lane": 0})
    config = SimulationConfig(model_set=ModelSet(), has_virtual_driver=False)
    with SimulationSession(scenario, config=config) as session:
        step, kinds = session.advance_tick({}), []
        line_d_m = step.ego_position.d_m - step.ego_position.lane_offset_m + 3.75 / 2
        while step.time_s < 25 and "emergency_braking" not in kinds:
            # Hold the centre 0.1 m beyond the line. The turn signal suppresses lane keeping.
            position = step.ego_position
            steering_deg = 6 * (line_d_m + 0.1 - position.d_m) - 260 * position.road_heading_error_rad
            step = session.advance_tick(
                {"steering_wheel_deg": steering_deg, "throttle": 0.2, "turn_signal": 1}
            )
            kinds += [event.kind for event in step.events]
    assert step.signals["lane"] == 1
    assert step.signals["gap_front_m"] == step.signals["gap_right_front_m"] > 3
    assert kinds[-2:] == ["forward_collision", "emergency_braking"]


@pytest.mark.parametrize(
    ("gap_m", "left_m", "lateral_mps", "expected"),
    [(20, -1.7, 0, True), (20, -2.2, 0, False), (20, -1.7, 0.5, False), (2, -1.7, 0.5, True),
     (20, -2.2, -0.5, True), (-1, -1.7, 0, False)],
)  # fmt: skip
def test_path_follows_the_lateral_speed_until_the_vehicle_is_reached(gap_m, left_m, lateral_mps, expected):
    assert is_in_path(gap_m, -10, left_m, lateral_mps, width_sum_m=3.6) == expected
