import numpy as np
import pytest

from simbridge.core.errors import InputError
from simbridge.world.actors import MOTION_INACTIVE, VIEW_DISTANCE_M
from tests.world.traffic_fixtures import create_traffic_batch


def test_vehicles_move_continuously_and_respawn_beyond_view_distance():
    batch = create_traffic_batch([1], {"traffic.vehicles": 8, "traffic.spacing_m": 60})
    previous, respawn_count, lateral_distance_m = batch._actors[0].copy(), 0, 0.0
    while batch.running_count:
        batch.run_headless(batch.tick + 6)
        current = batch._actors[0].copy()
        has_respawned = np.abs(current["s_m"] - previous["s_m"]) > 15
        for actors in (previous, current):
            assert np.all(np.abs(actors["s_m"][has_respawned] - actors["s_m"][0]) > VIEW_DISTANCE_M)
        lateral_steps_m = np.abs(current["d_m"] - previous["d_m"])[1:][~has_respawned[1:]]
        assert lateral_steps_m.max() < 0.3
        previous = current
        respawn_count += has_respawned.sum()
        lateral_distance_m += lateral_steps_m.sum()
    assert respawn_count > 3
    assert lateral_distance_m > 5 * 3.75


def compute_overlap_matrix(centres_m, sizes_m):
    return np.abs(centres_m[:, None] - centres_m) < (sizes_m[:, None] + sizes_m) / 2


@pytest.mark.parametrize(
    "overrides",
    [
        {},
        {"traffic.vehicles": 200},
        {"traffic.vehicles": 60, "traffic.spacing_m": 25, "road.lanes": 3},
        {"road.lanes": 1},
        {"vehicle.kind": "truck"},
        {"vehicle.speed_kph": 0},
    ],
)
def test_traffic_is_collision_free(overrides):
    batch = create_traffic_batch(range(8), overrides)
    while batch.running_count:
        batch.run_headless(batch.tick + 150)
        for actors in batch._actors:
            active = actors[actors["motion"] != MOTION_INACTIVE]
            overlaps_in_s = compute_overlap_matrix(active["s_m"], active["length_m"])
            overlaps_in_d = compute_overlap_matrix(active["d_m"], active["width_m"])
            assert np.sum(overlaps_in_s & overlaps_in_d) == len(active)  # Only the diagonal.
    assert np.mean(batch._actors["motion"] != MOTION_INACTIVE) > 0.8
    for run_index in range(8):
        summary = batch.get_results()[run_index].summary
        assert (summary["collisions"], summary["traffic_collisions"]) == (0, 0)


def test_too_many_vehicles_for_loop_raises_input_error():
    with pytest.raises(InputError, match=r"traffic\.vehicles: too many"):
        create_traffic_batch([0], {"traffic.vehicles": 1000})
