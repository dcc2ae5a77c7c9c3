"""Read a server's state through a second client, and create small OpenDRIVE documents."""

import contextlib
import time
from typing import NamedTuple

import pytest

import simbridge
from simbridge.carla.client_process import ClientProcess, Interpreter
from simbridge.carla.client_program.protocol import LaneSamples
from simbridge.carla.lane_graph import LaneGraph
from simbridge.carla.transforms import CarlaFrame
from tests.carla.official_clients import require_client

# "1.0" is the fake module in `fake_client`.
for_official_versions = pytest.mark.parametrize("version", ["0.9.16", "0.9.15"])
for_all_versions = pytest.mark.parametrize("version", ["0.9.16", "0.9.15", "1.0"])


class ServerState(NamedTuple):
    is_synchronous: bool
    fixed_step_s: float | None
    actor_type_ids: list  # Of the vehicles and sensors.


RESTORED = ServerState(False, None, [])


def connect_client(carla, address):
    host, port = address.split(":")
    client = carla.Client(host, int(port))
    client.set_timeout(60)
    return client


def get_server_state(carla, address):
    world = connect_client(carla, address).get_world()
    settings = world.get_settings()
    if settings.synchronous_mode:
        time.sleep(0.2)  # Until this client's stream is open.
        with contextlib.suppress(RuntimeError):
            world.tick(1.0)
        world.tick()
    type_ids = [actor.type_id for actor in world.get_actors()]
    type_ids = [type_id for type_id in type_ids if type_id.startswith(("vehicle", "sensor"))]
    return ServerState(settings.synchronous_mode, settings.fixed_delta_seconds, type_ids)


def run_on_carla(address, scenario="monotone-highway", **options):
    return simbridge.run(scenario, backend="carla", carla=address, report=False, **options)


def create_lane_graph(opendrive, spacing_m, version="0.9.16"):
    """Sample `opendrive` through simbridge's client program, with no server."""
    with ClientProcess(Interpreter(require_client(version), is_isolated=True)) as process:
        samples = process.send_request(("maps.sample_lanes", [spacing_m, opendrive]), list[LaneSamples], 120)
    return LaneGraph(samples, CarlaFrame())


def create_opendrive(shape="<line/>", *, length_m=1000, left_lanes=0, right_lanes=2, **road):
    """Return a document with one road.

    `road` may set `x_m`, `y_m`, `road_id`, `rule`, `start_s_m`, and `elevations` as (s, height, slope) rows.
    """

    def format_lanes(lane_ids):
        width = '<width sOffset="0" a="3.5" b="0" c="0" d="0"/>'
        return "".join(f'<lane id="{lane_id}" type="driving">{width}</lane>' for lane_id in lane_ids)

    road = {
        "x_m": 0,
        "y_m": 0,
        "road_id": "1",
        "rule": None,
        "start_s_m": 0,
        "elevations": [(0, 0, 0)],
    } | road
    rule = f' rule="{road["rule"]}"' if road["rule"] else ""
    elevations = "".join(
        f'<elevation s="{s}" a="{a}" b="{b}" c="0" d="0"/>' for s, a, b in road["elevations"]
    )
    return f"""<?xml version="1.0"?><OpenDRIVE>
<header revMajor="1" revMinor="4"><geoReference>+lat_0=0 +lon_0=0</geoReference></header>
<road id="{road["road_id"]}" junction="-1" length="{length_m}"{rule}><link/><planView>
<geometry s="{road["start_s_m"]}" x="{road["x_m"]}" y="{road["y_m"]}" hdg="0" length="{length_m}">{shape}
</geometry></planView><elevationProfile>{elevations}</elevationProfile>
<lanes><laneSection s="0"><left>{format_lanes(range(left_lanes, 0, -1))}</left>
<center><lane id="0" type="none"/></center><right>{format_lanes(range(-1, -right_lanes - 1, -1))}</right>
</laneSection></lanes></road></OpenDRIVE>"""


def has_left_lane(waypoint):
    """Return whether a driving lane in the same direction lies left of `waypoint`. A slip road has none."""
    left = waypoint.get_left_lane()
    return bool(left and left.lane_type.name == "Driving" and left.lane_id * waypoint.lane_id > 0)
