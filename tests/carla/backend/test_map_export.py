import math
import re

import pytest

from simbridge.carla.backend.map_export import export_map, validate_map
from simbridge.carla.client_process import Interpreter
from simbridge.core.errors import InputError
from simbridge.world.road.opendrive import import_corridor
from tests.carla.helpers import create_opendrive, for_official_versions, run_on_carla
from tests.carla.official_clients import require_client

pytestmark = pytest.mark.carla

ALERT_AND_ALONE = {"driver.kss": 2, "traffic.vehicles": 0}


def get_exported_lane_center(carla, opendrive, s_m):
    exported, frame = export_map(import_corridor(opendrive, "mine.xodr").opendrive, "mine.xodr")
    location = carla.Map("exported", exported).get_waypoint_xodr(1, -1, s_m).transform.location
    return frame.origin_x_m + location.x, frame.origin_y_m - location.y


def test_survey_coordinates_keep_millimetre_precision(offline_carla):
    opendrive = create_opendrive(x_m=691_234.567, y_m=5_334_321.123, road_id="A9-Süd")

    center = get_exported_lane_center(offline_carla, opendrive, 100)

    assert center == pytest.approx((691_334.567, 5_334_319.373), abs=0.001)


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ('<arc curvature="0.0"/>', (100, -1.75)),
        (
            '<spiral curvStart="0.002" curvEnd="2e-3"/>',
            (501.75 * math.sin(0.2), 500 - 501.75 * math.cos(0.2)),
        ),
    ],
)
def test_degenerate_geometry_is_usable_in_carla(offline_carla, shape, expected):
    assert get_exported_lane_center(offline_carla, create_opendrive(shape), 100) == pytest.approx(
        expected, abs=0.001
    )


@for_official_versions
def test_road_that_crashes_the_parser_is_rejected(version):
    exported, _ = export_map(create_opendrive(start_s_m=5), "mine.xodr")

    with pytest.raises(InputError, match=r"mine\.xodr: CARLA cannot read this road \(its parser crashes\)"):
        validate_map(exported, "mine.xodr", Interpreter(require_client(version)))


def test_exported_town_keeps_its_lanes_and_links(offline_carla, town04, town04_opendrive):
    def list_links(carla_map):
        ends = [(start.transform.location, end.transform.location) for start, end in carla_map.get_topology()]
        return sorted((start.x, start.y, end.x, end.y) for start, end in ends)

    exported, _ = export_map(town04_opendrive, "Town04")

    assert list_links(offline_carla.Map("exported", exported)) == list_links(town04)


def test_long_road_is_centered_and_oversized_road_is_rejected():
    assert export_map(create_opendrive(length_m=20_000), "mine.xodr")[1].origin_x_m == 10_000
    with pytest.raises(InputError, match="spans 500 km"):
        export_map(create_opendrive(length_m=500_000), "mine.xodr")


def test_hill_on_a_straight_road_is_meshed(address, tmp_path):
    """Meshed only at the ends of a 500 m chunk, the road would pass 6 m below the hill's top."""
    elevations = [(0, 0, 0), (100, 0, 0.04), (250, 6, -0.04), (400, 0, 0)]
    (tmp_path / "hill.xodr").write_text(create_opendrive(length_m=600, elevations=elevations))

    run = run_on_carla(address, road=tmp_path / "hill.xodr", duration=60, overrides=ALERT_AND_ALONE)

    assert run.summary["ended_by"] == "road_end"
    assert "reset" not in run.events["kind"]


@pytest.mark.parametrize(
    "junction",
    [
        '<junction id="7"/>',
        """<junction id="7" type="direct">
        <connection id="0" incomingRoad="1" linkedRoad="2" contactPoint="start">
        <laneLink from="-1" to="-1"/><laneLink from="-2" to="-2"/></connection></junction>""",
    ],
    ids=["empty", "direct"],
)
def test_road_is_driven_across_a_junction_without_connecting_roads(address, tmp_path, junction):
    link = '<link><{} elementType="junction" elementId="7"/></link>'
    first = create_opendrive(length_m=300).replace("<link/>", link.format("successor"))
    second = create_opendrive(length_m=300, x_m=300, road_id="2").replace(
        "<link/>", link.format("predecessor")
    )
    second_road = re.search("<road .*</road>", second, re.DOTALL)[0]
    (tmp_path / "road.xodr").write_text(first.replace("</OpenDRIVE>", f"{second_road}{junction}</OpenDRIVE>"))

    run = run_on_carla(address, road=tmp_path / "road.xodr", duration=60, overrides=ALERT_AND_ALONE)

    assert run.summary["ended_by"] == "road_end" and run.signals["x_m"].max() > 580
    assert "reset" not in run.events["kind"]
