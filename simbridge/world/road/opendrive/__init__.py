"""OpenDRIVE import: validate the document, sample its lanes, select a route and build its corridor."""

from simbridge.core.errors import InputError
from simbridge.scenario.schema import StartPosition
from simbridge.world.road.corridor import Corridor
from simbridge.world.road.opendrive.carriageways import find_start, sample_carriageways
from simbridge.world.road.opendrive.corridor_builder import build_route_corridor
from simbridge.world.road.opendrive.parser import parse_document
from simbridge.world.road.opendrive.routing import RoadNetwork


def import_corridor(opendrive: str, source: str, start: StartPosition | None = None) -> Corridor:
    """Build the corridor of one route through an OpenDRIVE document.

    Args:
        opendrive: The document's text.
        source: The prefix of error messages, usually the file's path.
        start: (road id, lane id, s) at which the route starts. None selects the route with most lane-metres.

    Raises:
        InputError: The document or `start` is invalid.
    """
    try:
        document = parse_document(opendrive)
        carriageways = sample_carriageways(document.roads)
        network = RoadNetwork(carriageways)
        if start is None:
            route, start_fraction = network.find_longest_route(), 0.0
        else:
            first, start_fraction = find_start(carriageways, str(start[0]), start[1], start[2])
            route = network.trace_route(first)
        return build_route_corridor(route, start_fraction, document.text)
    except InputError as error:
        raise InputError(t"{source}: {error}") from error
