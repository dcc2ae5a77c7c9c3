import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from simbridge.carla.client_program.protocol import Transform
from simbridge.carla.transforms import CarlaFrame, Pose, compute_velocity
from tests.carla.helpers import create_opendrive

pytestmark = pytest.mark.carla

FRAME = CarlaFrame(1000.0, -2000.0)


def test_carla_waypoint_converts_to_its_pose_in_the_road_file(offline_carla):
    opendrive = create_opendrive('<arc curvature="0.01"/>', length_m=600, elevations=[(0, 0, 0.05)])
    transform = offline_carla.Map("bend", opendrive).get_waypoint_xodr(1, -1, 400).transform
    location, rotation = transform.location, transform.rotation

    pose = CarlaFrame().to_pose(Transform(location.x, location.y, location.z, rotation.pitch, rotation.yaw))

    expected = (101.75 * math.sin(4), 100 - 101.75 * math.cos(4), 20, 4 - math.tau)
    assert pose[:4] == pytest.approx(expected, abs=0.001)


@given(heading_rad=st.floats(-3.1, 3.1), pitch_rad=st.floats(-0.1, 0.1), turn_count=st.integers(-3, 3))
def test_transform_puts_the_box_center_on_the_pose_and_round_trips(
    offline_carla, heading_rad, pitch_rad, turn_count
):
    carla, pose = offline_carla, Pose(1100.0, -1950.0, 3.0, heading_rad, pitch_rad)

    values = FRAME.to_transform(pose._replace(heading_rad=heading_rad + turn_count * math.tau), 0.46)

    transform = carla.Transform(carla.Location(*values[:3]), carla.Rotation(*values[3:]))
    center = transform.transform(carla.Location(0.46))
    direction = carla.Vector3D(*compute_velocity(pose, 30)).make_unit_vector()
    assert (center.x, center.y) == pytest.approx((100, -50), abs=0.005)
    assert FRAME.to_pose(values, 0.46) == pytest.approx(pose, abs=1e-4)
    assert direction.dot(transform.get_forward_vector()) == pytest.approx(1)
