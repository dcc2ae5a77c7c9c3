import pytest

from simbridge.carla.backend.ego_recovery import EgoRecovery
from simbridge.carla.backend.elevation import ElevationProfile
from simbridge.carla.lane_graph import LaneGraph
from simbridge.carla.transforms import CarlaFrame, Motion, Pose
from simbridge.simulation.results import RoadPosition
from simbridge.world.road.opendrive import import_corridor
from tests.carla.helpers import create_opendrive


@pytest.fixture
def recovery():
    corridor = import_corridor(create_opendrive(), "straight")
    return EgoRecovery(ElevationProfile(corridor, LaneGraph([], CarlaFrame())))


def advance_tick(recovery, speed_mps=20.0, z_m=0.0, heading_error_rad=0.0, contacts=()):
    position = RoadPosition(100.0, 1.0, 0.4, heading_error_rad, heading_error_rad)
    reset = recovery.detect_reset(Motion(Pose(100.0, 0.0, z_m, heading_error_rad), speed_mps), position)
    return reset, recovery.detect_contacts(contacts)


@pytest.mark.parametrize(("state", "cause"), [({"z_m": -3.5}, "fell"), ({"heading_error_rad": -2.0}, "spun")])
def test_fall_or_spin_resets_to_the_lane_center(recovery, state, cause):
    reset, _ = advance_tick(recovery, **state)

    assert reset.cause == cause
    assert (reset.pose.x_m, reset.pose.z_m, reset.pose.heading_rad) == pytest.approx((100, 0, 0), abs=1e-6)


def test_standing_without_a_contact_is_not_stuck(recovery):
    assert {advance_tick(recovery, 0.0, contacts=["static.road"]) for _ in range(300)} == {(None, ())}


def test_long_scrape_is_one_contact_at_the_speed_before_it(recovery):
    advance_tick(recovery, 20.0)

    contacts = [advance_tick(recovery, 8.0, contacts=["static.road", "static.wall"])[1] for _ in range(150)]

    assert [contact.impact_speed_mps for each in contacts for contact in each] == [pytest.approx(20, abs=0.5)]
