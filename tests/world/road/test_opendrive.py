import math
import re

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import simbridge
from simbridge.core.errors import InputError
from simbridge.monitor.model_set import ModelSet
from simbridge.scenario.loader import load_scenario
from simbridge.simulation.batch import Batch
from simbridge.simulation.config import SimulationConfig
from simbridge.world.actors import MOTION_INACTIVE
from simbridge.world.road.cache import MAX_OPENDRIVE_BYTES, read_opendrive
from simbridge.world.road.corridor import find_station, get_lane_centre_m, project_point
from simbridge.world.road.opendrive import import_corridor
from tests.world.road.opendrive_fixtures import (
    LINE,
    PUBLIC_ROADS,
    build_arc,
    build_document,
    build_lane,
    build_road,
    build_section,
    import_roads,
)


def compute_lane_centres(corridor, index):
    """Return x and y of each lane's centre at station `index`, from right to left."""
    station = corridor.stations[index]
    lane_indices = range(station.first_lane_index, station.first_lane_index + station.lane_count)
    normal = np.array([-station.sin_heading, station.cos_heading])
    return np.array(
        [(station.x_m, station.y_m) + normal * get_lane_centre_m(station, each) for each in lane_indices]
    )


@pytest.mark.parametrize("name", PUBLIC_ROADS)
def test_public_road_is_driven_without_collision_or_departure(public_data, name):
    road_file = public_data / "roads" / f"{name}.xodr"
    summary = simbridge.run("two-lane-groups", duration=400, road=road_file).summary
    length_km = import_corridor(read_opendrive(road_file), name).route.length_m / 1000
    assert (summary["collisions"], summary["road_departures"]) == (0, 0)
    if name == "Town04":
        assert summary["distance_km"] > length_km
    else:
        assert (summary["ended_by"], summary["distance_km"]) == (
            "road_end",
            pytest.approx(length_km, abs=0.05),
        )


def test_town04_default_route_is_motorway_loop(public_data):
    corridor = import_corridor(read_opendrive(public_data / "roads" / "Town04.xodr"), "Town04")
    assert corridor.route.closed
    assert corridor.route.length_m == pytest.approx(3050, abs=50)
    assert corridor.stations["lane_count"].min() >= 3


def test_single_circular_road_gives_closed_route():
    corridor = import_roads(
        build_road(1, 2 * math.pi * 100, shape=build_arc(100), lanes=build_section(right=1))
    )
    assert corridor.route.closed
    for index in range(0, len(corridor.stations), 20):
        assert math.dist(compute_lane_centres(corridor, index)[0], (0, 100)) == pytest.approx(
            101.75, abs=0.005
        )
    assert corridor.stations["curvature_per_m"] == pytest.approx(1 / 101.75, rel=0.02)


def test_closed_route_begins_at_start_and_wraps_around():
    semicircles = [
        build_road(index, math.pi * 100, (0, 200 * index, math.pi * index), build_arc(100))
        for index in (0, 1)
    ]
    corridor = import_roads(*semicircles, start=(1, -1, math.pi * 50))
    assert corridor.route.closed
    assert compute_lane_centres(corridor, 0) == pytest.approx(
        np.array([(-105.25, 100), (-101.75, 100)]), abs=0.02
    )
    assert np.diff(corridor.stations["edges_m"][:, :3]) == pytest.approx(3.5, abs=0.01)


def test_start_selects_position_and_direction():
    corridor = import_roads(build_road(7, lanes=build_section(right=1, left=2)), start=(7, 2, 150.0))
    assert corridor.route.length_m == pytest.approx(150, abs=0.3)
    assert compute_lane_centres(corridor, 0) == pytest.approx(np.array([(150, 5.25), (150, 1.75)]), abs=0.15)
    assert corridor.stations["cos_heading"] == pytest.approx(-1)


def test_route_follows_road_in_reverse_s_direction():
    corridor = import_roads(
        build_road(1), build_road(2, 300, (500, 0, math.pi), lanes=build_section(right=0, left=2))
    )
    assert corridor.route.length_m == pytest.approx(500, abs=0.1)


def test_left_hand_traffic_uses_left_lanes():
    corridor = import_roads(build_road(1, lanes=build_section(right=1, left=2), rule="LHT"))
    assert compute_lane_centres(corridor, 0) == pytest.approx(np.array([(0, 1.75), (0, 5.25)]), abs=0.01)
    assert corridor.stations["cos_heading"] == pytest.approx(1)


@pytest.mark.parametrize(("rule", "lanes", "slow_lane"), [("RHT", (3, 0), 0), ("LHT", (0, 3), 2)])
def test_vehicles_prefer_slow_lane_under_both_traffic_rules(tmp_path, rule, lanes, slow_lane):
    (tmp_path / "road.xodr").write_text(
        build_document(build_road(1, 9000, lanes=build_section(*lanes), rule=rule))
    )
    overrides = {"driver.kss": 3, "vehicle.lane": 1, "duration_s": 200, "road.file": tmp_path / "road.xodr"}
    batch = Batch(
        load_scenario("monotone-highway", overrides), range(8), SimulationConfig(model_set=ModelSet())
    )
    batch.run_headless()
    lane_indices = batch._actors["lane_index"][batch._actors["motion"] != MOTION_INACTIVE]
    assert np.bincount(lane_indices).argmax() == slow_lane
    assert np.mean(lane_indices == 2 - slow_lane) < 0.2


def test_left_hand_run_starts_in_slow_lane_and_replays_exactly(tmp_path):
    (tmp_path / "road.xodr").write_text(
        build_document(build_road(1, 3000, lanes=build_section(0, 3), rule="LHT"))
    )
    overrides = {"traffic.vehicles": 0}
    run = simbridge.run("rested-day", duration=20, road=tmp_path / "road.xodr", overrides=overrides)
    assert run.signals["lane"].unique().to_list() == [2]
    assert run.estimates["vehicle_group"].unique().to_list() == ["left-free"]
    assert simbridge.replay(run).estimates.equals(run.estimates)


def test_default_route_maximizes_lane_metres():
    corridor = import_roads(
        build_road(1, 500, lanes=build_section(right=1)),
        build_road(2, 300, (0, 100, 0), lanes=build_section(right=3)),
    )
    assert corridor.route.length_m == pytest.approx(300, abs=0.1)


def test_route_skips_exit_and_keeps_lane_indices_through_junction():
    one_lane = build_section(right=1)
    corridor = import_roads(
        build_road(1, lanes=build_section(right=3)),
        build_road(10, 30, (200, 0, 0), lanes=one_lane, junction=5),
        build_road(11, 30, (200, -3.5, 0), lanes=one_lane, junction=5),
        build_road(12, math.pi * 10, (200, -7, 0), build_arc(-20), lanes=one_lane, junction=5),
        build_road(2, 200, (230, 0, 0)),
        build_road(3, 300, (220, -27, -math.pi / 2), lanes=one_lane),
    )
    assert corridor.route.length_m == pytest.approx(430, abs=0.1)
    assert corridor.stations["lane_count"][[50, 107, 150]].tolist() == [3, 2, 2]
    assert corridor.stations["first_lane_index"][[50, 107, 150]].tolist() == [0, 1, 1]
    assert corridor.stations["distance_to_lane_end_m"][0, :2] == pytest.approx([200, math.inf], abs=2.1)


def test_fork_selects_branch_with_more_reachable_road():
    one_lane = build_section(right=1)
    corridor = import_roads(
        build_road(1, lanes=one_lane),
        build_road(10, 20, (200, 0, 0), lanes=one_lane, junction=5),
        build_road(11, 20, (200, 0, 0), build_arc(100), lanes=one_lane, junction=5),
        build_road(2, 50, (220, 0, 0), lanes=one_lane),
        build_road(3, 400, (200 + 100 * math.sin(0.2), 100 - 100 * math.cos(0.2), 0.2), lanes=one_lane),
        start=(1, -1, 0),
    )
    assert corridor.route.length_m == pytest.approx(620, abs=1)


def test_reference_line_stays_straight_across_lane_shifts():
    corridor = import_roads(*(build_road(index, 100, (100 * index, 3.5 * index, 0)) for index in range(4)))
    assert corridor.stations["first_lane_index"][[25, 75, 125, 175]].tolist() == [0, 1, 2, 3]
    assert np.abs(corridor.stations["heading_rad"]).max() < 1e-6
    assert compute_lane_centres(corridor, 175)[:, 1] == pytest.approx([5.25, 8.75], abs=0.01)


def test_route_is_truncated_after_shifting_past_max_lane_count():
    corridor = import_roads(*(build_road(index, 100, (100 * index, 3.5 * index, 0)) for index in range(12)))
    assert corridor.route.length_m == pytest.approx(900, abs=1)
    assert "ends after 900 m" in corridor.warning


def test_small_offset_between_roads_does_not_limit_curve_speed():
    corridor = import_roads(build_road(1), build_road(2, pose=(200.3, 0.2, 0)))
    assert corridor.route.length_m == pytest.approx(400.3, abs=0.1)
    assert corridor.stations["curve_speed_mps"].min() > 70


def test_tapered_start_is_trimmed():
    corridor = import_roads(build_road(1, lanes=build_section(right=build_lane(-1, 0.0, slope=0.025))))
    assert compute_lane_centres(corridor, 0)[0, 0] == pytest.approx(100, abs=2.1)


def test_pavement_includes_stop_lane_and_excludes_sidewalk():
    right = build_lane(-1) + build_lane(-2, 2.5, "stop") + build_lane(-3, 2, "sidewalk")
    station = import_roads(build_road(1, lanes=build_section(right=right))).stations[9]
    assert (station.lane_count, station.edges_m[0] - station.paved_right_m) == (1, pytest.approx(2.5))


VALID_DOCUMENT = build_document(build_road(1))
BORDER_LANES = build_section(right=build_lane(-1, -3.5, tag="border") + build_lane(-2, -7, tag="border"))
PARAMETRIC_LINE = (
    '<paramPoly3 aU="0" bU="200" cU="0" dU="0" aV="0" bV="0" cV="0" dV="0" pRange="normalized"/>'
)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff\r\n" + VALID_DOCUMENT.replace("><", ">\r\n<"),
        VALID_DOCUMENT.replace("<OpenDRIVE>", '<OpenDRIVE xmlns="urn:opendrive">'),
        VALID_DOCUMENT.replace(LINE, '<arc curvature="0"/>'),
        VALID_DOCUMENT.replace(LINE, '<spiral curvStart="0" curvEnd="0"/>'),
        VALID_DOCUMENT.replace(LINE, '<poly3 a="0" b="0" c="0" d="0"/>'),
        VALID_DOCUMENT.replace(LINE, PARAMETRIC_LINE),
        VALID_DOCUMENT.replace(
            "<planView>", '<planView><geometry s="0" x="0" y="0" hdg="0" length="0"><line/></geometry>'
        ),
        VALID_DOCUMENT.replace("driving", "Driving").replace('id="1"', 'id="A9"'),
        build_document(build_road(1, lanes=BORDER_LANES)),
        build_document(build_road(1, lanes=build_section() + build_section(s=80) + build_section(s=80.001))),
    ],
    ids=range(10),
)
def test_equivalent_documents_give_same_lanes(text):
    corridor = import_corridor(text, "road.xodr")
    assert corridor.route.length_m == pytest.approx(200, abs=0.01)
    assert compute_lane_centres(corridor, 50) == pytest.approx(
        np.array([(100, -5.25), (100, -1.75)]), abs=0.01
    )


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("", "not XML"),
        (VALID_DOCUMENT[:-30], "not XML"),
        ("<osm/>", "root element is <osm>"),
        (build_document(), "no road outside a junction"),
        (VALID_DOCUMENT.replace("driving", "sidewalk"), "no road outside a junction"),
        (re.sub("<geometry.*</geometry>", "", VALID_DOCUMENT), "road 1: it has no geometry"),
        (VALID_DOCUMENT.replace('<geometry s="0"', '<geometry s="0.5"'), "begins at s = 0.5"),
        (VALID_DOCUMENT.replace('x="0"', 'x="nan"'), 'x="nan"> is not a number'),
        (VALID_DOCUMENT.replace('a="3.5"', 'a="3,5"'), 'a="3,5"> is not a number'),
        (VALID_DOCUMENT.replace(' hdg="0"', ""), "<geometry> has no hdg"),
        (VALID_DOCUMENT.replace('length="200" junction', 'length="900" junction'), "geometry ends at 200"),
        (VALID_DOCUMENT.replace('id="-2"', 'id="-3"'), "lanes on the right are not -1, -2"),
        (VALID_DOCUMENT.replace(LINE, "<bezier/>"), "is none of line, arc"),
        (VALID_DOCUMENT.replace('a="3.5"', 'a="3500"'), "more than 200 m from"),
        (VALID_DOCUMENT.replace('a="3.5"', 'a="0.35"'), "no lane of the route is wider"),
        (
            VALID_DOCUMENT.replace(LINE, PARAMETRIC_LINE.replace("normalized", "arcLength")),
            "check its pRange",
        ),
        (build_document(build_road(1, -5)), "negative length"),
        (build_document(build_road(1, 5)), "only 5 m of road"),
        (build_document(build_road(1, 3e6)), "the limit is 1,000 km"),
        (build_document(build_road(1, shape=build_arc(1e-5))), "maximum curvature"),
    ],
    ids=lambda value: value[:30],
)
def test_malformed_document_raises_input_error_with_cause(text, expected_message):
    with pytest.raises(InputError, match=f"^road.xodr: .*{expected_message}"):
        import_corridor(text, "road.xodr")


@pytest.mark.parametrize(
    ("start", "expected_message"),
    [
        ((13, -1, 0), "did you mean '12'"),
        ((12, 1, 0), "driving lanes are -2, -1"),
        ((12, -1, 900), "its lanes end at 200"),
        ((12, -1, 199), "only 1 m"),
        ((5, -1, 0), "inside a junction"),
    ],
)
def test_invalid_start_raises_input_error(start, expected_message):
    with pytest.raises(InputError, match=expected_message):
        import_roads(build_road(12), build_road(5, 20, (200, 0, 0), junction=1), start=start)


def test_oversized_file_raises_input_error(tmp_path):
    path = tmp_path / "huge.xodr"
    with path.open("wb") as file:
        file.truncate(2 * MAX_OPENDRIVE_BYTES)
    with pytest.raises(InputError, match="limit of 100 MB"):
        read_opendrive(path)


@given(st.lists(st.tuples(st.floats(20, 150), st.floats(-0.02, 0.02)), min_size=1, max_size=5))
@example([(20.0, -0.02)])  # The lane centre's offset changes by 2 cm over the last station interval.
def test_arc_chain_lane_centres_match_analytic_geometry(arcs):
    roads, checkpoints, point, heading_rad = [], [], 0j, 0.0
    for index, (length_m, curvature) in enumerate(arcs):
        roads.append(
            build_road(
                index, length_m, (point.real, point.imag, heading_rad), f'<arc curvature="{curvature}"/>'
            )
        )
        turn_rad = curvature * length_m
        point += length_m * np.sinc(turn_rad / 2 / math.pi) * np.exp(1j * (heading_rad + turn_rad / 2))
        heading_rad += turn_rad
        checkpoints.append((length_m + 5.25 * turn_rad, point - 5.25j * np.exp(1j * heading_rad)))
    corridor = import_roads(*roads, start=(0, -1, 0))
    s_m = 0.0
    for length_m, checkpoint in checkpoints:
        s_m, d_m, _ = project_point(
            corridor.stations, corridor.route, checkpoint.real, checkpoint.imag, s_m + length_m
        )
        index, remainder_m = find_station(corridor.route, s_m)
        centres_m = [get_lane_centre_m(station, 0) for station in corridor.stations[index : index + 2]]
        assert d_m == pytest.approx(np.interp(remainder_m, [0, corridor.route.step_m], centres_m), abs=0.015)


MULTI_FEATURE_DOCUMENT = build_document(
    build_road(
        1,
        60,
        lanes='<laneOffset s="0" a="1" b="0" c="0" d="0"/>' + build_section(left=1) + build_section(s=30),
    ),
    build_road(2, 20, (60, 1, 0), '<spiral curvStart="0" curvEnd="0.01"/>', junction=3),
    build_road(4, 200, (80, 1.7, 0.1), PARAMETRIC_LINE),
    build_road(5, 30, (0, 50, 0), '<poly3 a="0" b="0" c="0.001" d="0"/>'),
)


@pytest.mark.parametrize("value", ["", "x", "0", "-1", "1e-9", "0.3", "77", "-1e7", "1e300", "inf"])
def test_corrupt_attribute_gives_valid_corridor_or_input_error(value, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matches = list(re.finditer(r'(?<==")[^"]*', MULTI_FEATURE_DOCUMENT))
    for match in np.random.default_rng(len(value)).choice(matches, 25, replace=False):
        try:
            stations = import_corridor(
                MULTI_FEATURE_DOCUMENT[: match.start()] + value + MULTI_FEATURE_DOCUMENT[match.end() :],
                "road",
            ).stations
        except InputError:
            continue
        assert np.isfinite(stations["edges_m"]).all() and np.isfinite(stations["curvature_per_m"]).all()
        assert stations["lane_count"].min() >= 1
    assert not list(tmp_path.iterdir())
