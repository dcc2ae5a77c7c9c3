"""Rewrite an OpenDRIVE document so that CARLA can build it, and check that its parser survives it."""

import math
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from simbridge.carla.client_process import ClientExitError, ClientProcess, Interpreter, RequestError
from simbridge.carla.transforms import CarlaFrame
from simbridge.core.errors import InputError
from simbridge.world.ground_truth_events import GUARD_RAIL_OFFSET_M

_MAX_UNSHIFTED_COORDINATE_M = 4000.0
_MAX_EXTENT_M = 100_000.0  # At its ends, float32 positions have a resolution of 4 mm.
_NEGLIGIBLE_CURVATURE_PER_M = 1e-14  # It raises the end of a 100 km road by 0.1 mm.
_PARSE_TIMEOUT_S = 600.0


def export_map(opendrive: str, source: str) -> tuple[str, CarlaFrame]:
    """Return `opendrive` as CARLA needs it, in ASCII, and the frame in which CARLA will hold it.

    Raises:
        InputError: The road is too large. The message names `source`.
    """
    root = ElementTree.fromstring(opendrive)
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    _remove_road_furniture(root)
    _remove_unmeshable_junctions(root)
    _assign_numeric_ids(root)
    for road in root.iterfind("road"):
        _force_dense_mesh(road)
    for section in root.iterfind("road[@junction='-1']/lanes/laneSection"):
        _add_verges(section)
    frame = _center_on_origin(root, source)
    return ElementTree.tostring(root, encoding="us-ascii").decode(), frame


def validate_map(opendrive: str, source: str, interpreter: Interpreter) -> None:
    """Parse `opendrive` in a disposable client process. The server uses the same parser, which can crash.

    Raises:
        InputError: The parser fails. The message names `source`.
    """
    with ClientProcess(interpreter) as process:
        try:
            process.send_request(("maps.parse_opendrive", [opendrive]), object, _PARSE_TIMEOUT_S)
        except (RequestError, ClientExitError) as error:
            cause = error if isinstance(error, RequestError) else "its parser crashes"
            raise InputError(
                f"{source}: CARLA cannot read this road ({cause}), so it was not sent to the server"
            ) from error


def has_road_marks(opendrive: str) -> bool:
    """Return whether `opendrive` has a visible `roadMark` record."""
    return any(
        mark.get("type", "none") != "none" for mark in ElementTree.fromstring(opendrive).iter("roadMark")
    )


def _remove_road_furniture(root: Element) -> None:
    """Remove signals and objects: the drivers ignore them, and CARLA would build them as obstacles."""
    for parent in [root, *root]:
        parent[:] = [child for child in parent if child.tag not in ("signals", "objects", "controller")]
    for header in root.iterfind("header"):
        header[:] = []
        ElementTree.SubElement(header, "geoReference").text = "+lat_0=0 +lon_0=0"


def _remove_unmeshable_junctions(root: Element) -> None:
    """Remove junctions with no connecting road, which crash CARLA's parser or mesher, and the links to them.

    A direct junction is one of these: it joins ordinary roads. They are still built, and the route over them
    is ours, so CARLA does not need the links.
    """
    road_ids = {road.get("id") for road in root.iterfind("road")}
    for junction in root.findall("junction"):
        junction[:] = [
            each for each in junction.iterfind("connection") if each.get("connectingRoad") in road_ids
        ]
        if len(junction) == 0:
            root.remove(junction)
    junction_ids = {junction.get("id") for junction in root.iterfind("junction")}
    for link in root.iterfind("road/link"):
        link[:] = [
            end
            for end in link
            if end.get("elementType") != "junction" or end.get("elementId") in junction_ids
        ]


def _assign_numeric_ids(root: Element) -> None:
    """CARLA reads every id that is not a number as 0, and distinguishes roads from junctions by id alone."""
    new_ids = {
        (element.tag, element.get("id")): str(number)
        for number, element in enumerate([*root.iterfind("road"), *root.iterfind("junction")], 1)
    }

    def replace_ids(path: str, attribute: str, tag: str | None) -> None:
        for element in root.iterfind(f"{path}[@{attribute}]"):
            key = (tag or element.get("elementType", "road"), element.get(attribute))
            element.set(attribute, new_ids.get(key, "-1"))

    replace_ids("road", "id", "road")
    replace_ids("road", "junction", "junction")
    replace_ids("road/link/*", "elementId", None)
    replace_ids("junction", "id", "junction")
    replace_ids("junction/connection", "incomingRoad", "road")
    replace_ids("junction/connection", "connectingRoad", "road")


def _force_dense_mesh(road: Element) -> None:
    """Give `road` a non-zero quadratic elevation term.

    CARLA meshes a lane on one `line` with no such term only at the ends of each chunk, which flattens its
    changes of gradient and width.
    """
    profile = road.find("elevationProfile")
    if profile is None:
        profile = ElementTree.SubElement(road, "elevationProfile")
    elevation = profile.find("elevation")
    if elevation is None:
        elevation = ElementTree.SubElement(profile, "elevation", s="0", a="0", b="0", c="0", d="0")
    if elevation.get("c", "0").strip(" +-.0eE") == "":
        elevation.set("c", repr(_NEGLIGIBLE_CURVATURE_PER_M))


def _add_verges(section: Element) -> None:
    """Pave out to beyond the guard rail, since a generated road has no terrain beside it."""
    width = {"sOffset": "0", "a": str(GUARD_RAIL_OFFSET_M + 1), "b": "0", "c": "0", "d": "0"}
    for tag, sign in (("left", 1), ("right", -1)):
        side = section.find(tag)
        if side is None:
            side = ElementTree.SubElement(section, tag)
        lane_id = sign * (len(side.findall("lane")) + 1)
        ElementTree.SubElement(
            ElementTree.SubElement(side, "lane", id=str(lane_id), type="border"), "width", width
        )


def _center_on_origin(root: Element, source: str) -> CarlaFrame:
    """CARLA's positions are float32, which at survey coordinates has a resolution of half a metre."""
    geometries = root.findall("road/planView/geometry")
    lines = [geometry.attrib for geometry in geometries if geometry.find("line") is not None]
    origin_m = []
    for axis, project in (("x", math.cos), ("y", math.sin)):
        starts_m = [float(geometry.attrib[axis]) for geometry in geometries]
        ends_m = [float(line[axis]) + float(line["length"]) * project(float(line["hdg"])) for line in lines]
        min_m, max_m = min(starts_m + ends_m), max(starts_m + ends_m)
        if max_m - min_m > _MAX_EXTENT_M:
            raise InputError(
                f"{source} spans {(max_m - min_m) / 1000:.0f} km, and on CARLA the limit is "
                f"{_MAX_EXTENT_M / 1000:.0f} km; use a shorter road, or a loop"
            )
        is_far = max(-min_m, max_m) > _MAX_UNSHIFTED_COORDINATE_M
        origin_m.append(float(round((min_m + max_m) / 2)) if is_far else 0.0)
        for geometry, start_m in zip(geometries, starts_m, strict=True):
            geometry.set(axis, repr(start_m - origin_m[-1]))
    return CarlaFrame(*origin_m)
