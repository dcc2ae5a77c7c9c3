"""Lane borders as polylines, sampled by pyxodr and grouped into carriageways. A point is complex: x + iy."""

import copy
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement

import numpy as np
from numpy.typing import NDArray
from pyxodr.road_objects.lane import Lane as PyxodrLane
from pyxodr.road_objects.lane_section import LaneSection
from pyxodr.road_objects.road import Road

from simbridge.core.errors import InputError, format_suggestion
from simbridge.world.road.opendrive.parser import parse_number

Points = NDArray[np.complex128]

_MIN_SECTION_LENGTH_M = 0.75  # Shorter lane sections are skipped.
_BORDER_SPACING_M = 0.5
# pyxodr rounds the start of a lane section up to its next sample, so its resolution must be fine.
_FINE_RESOLUTION_M, _COARSE_RESOLUTION_M = 0.1, 0.25
_LONG_ROAD_M = 10_000.0
_MAX_SAMPLE_COUNT = 20_000_000
_MAX_LANES_PER_SECTION = 40
_MAX_BORDER_OFFSET_M = 200.0
_DRIVABLE_LANE_TYPES = {
    "driving",
    "entry",
    "exit",
    "onramp",
    "offramp",
    "connectingramp",
    "mwyentry",
    "mwyexit",
    "sliplane",
}
_PAVED_LANE_TYPES = _DRIVABLE_LANE_TYPES | {
    "shoulder",
    "stop",
    "parking",
    "biking",
    "restricted",
    "bidirectional",
    "bus",
    "taxi",
    "hov",
}


@dataclass(frozen=True, eq=False)
class Carriageway:
    """Adjacent same-direction lanes of one lane section. Its polylines run in the driving direction."""

    road_id: str
    lane_ids: tuple[int, ...]  # From the driver's right to the left.
    s_m: tuple[float, float]  # The road's s coordinates at which traffic enters and exits.
    is_in_junction: bool
    is_left_hand_traffic: bool
    borders: Points  # (lanes + 1, samples)
    pavement_edges: Points  # (2, samples): right and left.

    @property
    def length_m(self) -> float:
        return abs(self.s_m[1] - self.s_m[0])


@dataclass(frozen=True)
class Lane:
    """One lane of a carriageway."""

    carriageway: Carriageway
    index: int  # From the right.

    @property
    def borders(self) -> Points:
        return self.carriageway.borders[self.index : self.index + 2]

    @property
    def centre(self) -> Points:
        return self.borders.mean(axis=0)

    @property
    def width_m(self) -> NDArray[np.float64]:
        return np.abs(self.borders[1] - self.borders[0])


def sample_carriageways(roads: list[Element]) -> list[Carriageway]:
    """Return the carriageways of the validated <road> elements `roads`.

    Raises:
        InputError: A road cannot be sampled, or no drivable lane lies outside a junction.
    """
    carriageways: list[Carriageway] = []
    for road in roads:
        lanes = road.iterfind("lanes/laneSection/*/lane")
        if any(_get_lane_type(lane) in _DRIVABLE_LANE_TYPES for lane in lanes):
            try:
                with np.errstate(all="ignore"):
                    carriageways += _sample_road(road)
            # pyxodr defines no exception type.
            except (InputError, ArithmeticError, AssertionError, LookupError, ValueError) as error:
                raise InputError(t"road {road.get('id')}: cannot sample its lanes ({error})") from error
    if all(carriageway.is_in_junction for carriageway in carriageways):
        raise InputError("no road outside a junction has a lane of type 'driving'")
    return carriageways


def find_start(
    carriageways: list[Carriageway], road_id: str, lane_id: int, s_m: float
) -> tuple[Carriageway, float]:
    """Return the carriageway at (`road_id`, `lane_id`, `s_m`), and the fraction of its length before `s_m`.

    Raises:
        InputError: The position is inside a junction or not on a drivable lane.
    """
    on_road = [each for each in carriageways if each.road_id == road_id]
    if not on_road:
        valid_ids = {each.road_id for each in carriageways if not each.is_in_junction}
        suggestion = format_suggestion(road_id, valid_ids)
        raise InputError(f"cannot start on road {road_id}: no drivable road has this id; {suggestion}")
    if on_road[0].is_in_junction:
        raise InputError(f"cannot start on road {road_id}: it lies inside a junction")
    candidates = [
        each
        for each in on_road
        if min(each.s_m) - _MIN_SECTION_LENGTH_M <= s_m <= max(each.s_m) + _MIN_SECTION_LENGTH_M
    ]
    if not candidates:
        end_m = max(max(each.s_m) for each in on_road)
        raise InputError(f"cannot start at s = {s_m:g} on road {road_id}: its lanes end at {end_m:g}")
    fractions = {
        each: (s_m - each.s_m[0]) / (each.s_m[1] - each.s_m[0])
        for each in candidates
        if lane_id in each.lane_ids
    }
    if not fractions:
        ids = ", ".join(map(str, sorted({valid_id for each in candidates for valid_id in each.lane_ids})))
        raise InputError(f"cannot start in lane {lane_id} of road {road_id}: its driving lanes are {ids}")
    carriageway = min(fractions, key=lambda each: (not 0 <= fractions[each] < 1, fractions[each]))
    return carriageway, min(max(fractions[carriageway], 0.0), 1.0)


def _get_lane_type(lane: Element) -> str:
    return lane.get("type", "none").lower()


def _sample_road(road: Element) -> Iterator[Carriageway]:
    length_m, resolution_m = parse_number(road, "length"), _choose_resolution_m(road)
    if length_m < _MIN_SECTION_LENGTH_M:
        return
    if length_m / resolution_m > _MAX_SAMPLE_COUNT / 2:
        raise InputError(f"its maximum curvature needs more than {_MAX_SAMPLE_COUNT // 2:,} samples")
    sampled_road = Road(_create_planar_copy(road), resolution_m)
    sampled_length_m = np.linalg.norm(np.diff(sampled_road.reference_line, axis=0), axis=1).sum()
    if not abs(sampled_length_m - length_m) < 2.0 + 0.02 * length_m:
        raise InputError(
            f"its geometries are discontinuous: its length is {length_m:g} m, "
            f"but they span {sampled_length_m:g} m"
        )
    starts_m = [parse_number(section, "s") for section in road.iterfind("lanes/laneSection")]
    spans_m = itertools.pairwise([*starts_m, length_m])
    for section, span_m in zip(sampled_road.lane_sections, spans_m, strict=True):
        sample_count = len(section.lane_section_reference_line)
        if span_m[1] - span_m[0] < _MIN_SECTION_LENGTH_M or sample_count < 2:
            continue
        point_count = int(sample_count * resolution_m / _BORDER_SPACING_M) + 2
        sample_indices = np.unique(np.linspace(0, sample_count - 1, point_count).round().astype(int))
        yield from _split_into_carriageways(road, span_m, *_sample_lane_borders(section, sample_indices))


def _split_into_carriageways(
    road: Element, span_m: tuple[float, float], lanes: list[PyxodrLane], borders: Points
) -> Iterator[Carriageway]:
    """Yield each group of adjacent drivable `lanes` of one lane section, for both driving directions."""
    is_left_hand_traffic = road.get("rule") == "LHT"
    for is_forward in (True, False):
        step = 1 if is_forward else -1
        lane_ids = [lane.id for lane in lanes][::step]
        lane_types = [_get_lane_type(lane.lane_xml) for lane in lanes][::step]
        is_drivable = [
            lane_type in _DRIVABLE_LANE_TYPES and ((lane_id < 0) != is_left_hand_traffic) == is_forward
            for lane_id, lane_type in zip(lane_ids, lane_types, strict=True)
        ]
        paved_ranges = _find_true_ranges([lane_type in _PAVED_LANE_TYPES for lane_type in lane_types])
        directed_borders = borders[::step, ::step]
        for start, stop in _find_true_ranges(is_drivable):
            paved_range = next(each for each in paved_ranges if each[0] <= start < each[1])
            yield Carriageway(
                road_id=road.attrib["id"],
                lane_ids=tuple(lane_ids[start:stop]),
                s_m=span_m if is_forward else (span_m[1], span_m[0]),
                is_in_junction=road.get("junction", "-1") not in ("-1", ""),
                is_left_hand_traffic=is_left_hand_traffic,
                borders=directed_borders[start : stop + 1],
                pavement_edges=directed_borders[list(paved_range)],
            )


def _sample_lane_borders(
    section: LaneSection, sample_indices: NDArray[np.int_]
) -> tuple[list[PyxodrLane], Points]:
    """Return the lanes of `section` and their borders at `sample_indices`, from the road's right to left."""
    if len(section.lane_section_xml.findall("*/lane")) > _MAX_LANES_PER_SECTION:
        raise InputError(f"a lane section has more than {_MAX_LANES_PER_SECTION} lanes")
    right_lanes, left_lanes = section.right_lanes[::-1], section.left_lanes
    polylines = [
        *(lane.boundary_line for lane in right_lanes),
        section.lane_section_offset_line,
        *(lane.boundary_line for lane in left_lanes),
    ]
    borders = np.array([polyline[sample_indices] @ (1, 1j) for polyline in polylines])
    reference_line = section.lane_section_reference_line[sample_indices] @ (1, 1j)
    if not np.abs(borders - reference_line).max() < _MAX_BORDER_OFFSET_M:
        raise InputError(f"a lane lies more than {_MAX_BORDER_OFFSET_M:g} m from its reference line")
    return right_lanes + left_lanes, borders


def _find_true_ranges(flags: list[bool]) -> list[tuple[int, int]]:
    """Return the half-open index range of each run of true values in `flags`."""
    transitions = np.flatnonzero(np.diff([False, *flags, False])).tolist()
    return list(zip(transitions[::2], transitions[1::2], strict=True))


def _choose_resolution_m(road: Element) -> float:
    """Return the sampling step for `road`.

    No step may turn by 0.2 rad: pyxodr then raises an exception and writes a plot to the working directory.
    """
    resolution_m = _COARSE_RESOLUTION_M if parse_number(road, "length") > _LONG_ROAD_M else _FINE_RESOLUTION_M
    for geometry in road.iterfind("planView/geometry"):
        for tag, attribute in (("arc", "curvature"), ("spiral", "curvStart"), ("spiral", "curvEnd")):
            for shape in geometry.iterfind(tag):
                curvature_per_m = abs(parse_number(shape, attribute))
                if curvature_per_m * parse_number(geometry, "length") > 0.1:
                    resolution_m = min(resolution_m, 0.05 / curvature_per_m)
    return resolution_m


def _create_planar_copy(road: Element) -> Element:
    """Copy `road` without elevation, normalizing each lane's <width> or <border> to what pyxodr expects."""
    planar_road = Element("road", road.attrib)
    planar_road.extend([*road.findall("planView"), *copy.deepcopy(road.findall("lanes"))])
    for lane in planar_road.iterfind("lanes/laneSection/*/lane"):
        lane.set("id", str(int(parse_number(lane, "id"))))
        lane.set("type", _get_lane_type(lane))
        for border in lane.findall("border"):
            if lane.find("width") is not None:
                lane.remove(border)
            elif parse_number(lane, "id") < 0:  # OpenDRIVE measures borders to the left, pyxodr outwards.
                border.attrib.update({name: repr(-parse_number(border, name)) for name in "abcd"})
        if lane.find("width") is None and lane.find("border") is None:
            SubElement(lane, "width", dict.fromkeys(("sOffset", *"abcd"), "0"))
    return planar_road
