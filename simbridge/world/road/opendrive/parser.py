"""OpenDRIVE parsing: validates a document and normalizes it so that both pyxodr and CARLA can read it."""

import math
from dataclasses import dataclass
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from simbridge.core.errors import InputError

MAX_TOTAL_LENGTH_M = 1_000_000.0
_MAX_MAGNITUDE = 1e8  # Large enough for UTM coordinates.
_MAX_COEFFICIENT = 1e60  # Real files have cubics over a few micrometres, with very large coefficients.
_GAP_TOLERANCE_M = 1.0

_CUBIC_COEFFICIENTS = ("a", "b", "c", "d")
_ATTRIBUTES_BY_SHAPE = {
    "line": (),
    "arc": ("curvature",),
    "spiral": ("curvStart", "curvEnd"),
    "poly3": _CUBIC_COEFFICIENTS,
    "paramPoly3": tuple(letter + axis for axis in "UV" for letter in _CUBIC_COEFFICIENTS),
}
# Required numeric attributes, by XPath from <road>.
_NUMERIC_ATTRIBUTES = {
    ".": ("length",),
    "planView/geometry": ("s", "x", "y", "hdg", "length"),
    **{f"planView/geometry/{shape}": names for shape, names in _ATTRIBUTES_BY_SHAPE.items()},
    "lanes/laneOffset": ("s", *_CUBIC_COEFFICIENTS),
    "lanes/laneSection": ("s",),
    "lanes/laneSection/*/lane": ("id",),
    "lanes/laneSection/*/lane/width": ("sOffset", *_CUBIC_COEFFICIENTS),
    "lanes/laneSection/*/lane/border": ("sOffset", *_CUBIC_COEFFICIENTS),
}


@dataclass(frozen=True)
class Document:
    """A validated OpenDRIVE document."""

    roads: list[Element]
    text: str  # The original text, unless its geometry had to be normalized.


def parse_document(text: str) -> Document:
    """Parse, validate and normalize the OpenDRIVE `text`; an InputError names the road and the cause."""
    try:
        root = ElementTree.fromstring(text.lstrip("\ufeff \t\r\n"))
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"not XML in UTF-8 ({error})") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]  # Version 1.6 has a namespace.
    if root.tag != "OpenDRIVE":
        raise InputError(f"not an OpenDRIVE file: its root element is <{root.tag}>")
    roads = root.findall("road")
    is_modified = False
    for road in roads:
        try:
            _validate_numbers(road)
            _validate_plan_view(road)
            _validate_lanes(road)
        except InputError as error:
            raise InputError(t"road {road.get('id')}: {error}") from error
        is_modified |= _normalize_degenerate_geometry(road)
    total_m = sum(parse_number(road, "length") for road in roads)
    if total_m > MAX_TOTAL_LENGTH_M:
        raise InputError(
            f"{total_m / 1000:,.0f} km of road; the limit is {MAX_TOTAL_LENGTH_M / 1000:,.0f} km"
        )
    return Document(roads, ElementTree.tostring(root, encoding="unicode") if is_modified else text)


def parse_number(element: Element, name: str) -> float:
    """Return attribute `name` of `element`; raise InputError unless it is present and a finite number."""
    try:
        value = float(element.attrib[name])
    except KeyError:
        raise InputError(f"<{element.tag}> has no {name}") from None
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f'<{element.tag} {name}="{element.attrib[name][:40]}"> is not a number')
    return value


def _validate_numbers(road: Element) -> None:
    for path, names in _NUMERIC_ATTRIBUTES.items():
        for element in road.iterfind(path):
            for name in names:
                limit = _MAX_COEFFICIENT if name in _CUBIC_COEFFICIENTS[1:] else _MAX_MAGNITUDE
                if abs(parse_number(element, name)) > limit:
                    raise InputError(f'<{element.tag} {name}="{element.attrib[name][:40]}"> is too large')


def _validate_plan_view(road: Element) -> None:
    """Require contiguous geometry. CARLA aborts on a plan view that is empty or does not start at s = 0."""
    end_s_m, previous = 0.0, None
    geometries = sorted(road.iterfind("planView/geometry"), key=lambda geometry: parse_number(geometry, "s"))
    for geometry in geometries:
        s_m, length_m = parse_number(geometry, "s"), parse_number(geometry, "length")
        if length_m < 0:
            raise InputError(f"the geometry at s = {s_m:g} has a negative length")
        if abs(s_m - end_s_m) > (_GAP_TOLERANCE_M if end_s_m else 0.0):
            raise InputError(f"a geometry begins at s = {s_m:g}, where {end_s_m:g} was expected")
        if not any(child.tag in _ATTRIBUTES_BY_SHAPE for child in geometry):
            raise InputError(f"the geometry at s = {s_m:g} is none of {', '.join(_ATTRIBUTES_BY_SHAPE)}")
        if previous is not None:
            distance_m = abs(_parse_origin(geometry) - _parse_origin(previous))
            if distance_m > parse_number(previous, "length") + _GAP_TOLERANCE_M:
                raise InputError(f"the geometry at s = {s_m:g} does not begin at the end of the previous one")
        if not _compute_cubic_extent_m(geometry) <= 1.1 * length_m + _GAP_TOLERANCE_M:
            raise InputError(f"the cubic at s = {s_m:g} extends beyond its length; check its pRange")
        end_s_m, previous = s_m + length_m, geometry
    if not end_s_m:
        raise InputError("it has no geometry")
    length_m = parse_number(road, "length")
    if length_m <= 0 or abs(length_m - end_s_m) > _GAP_TOLERANCE_M + 0.01 * end_s_m:
        raise InputError(f"its length is {length_m:g} m, but its geometry ends at {end_s_m:g} m")


def _parse_origin(geometry: Element) -> complex:
    return complex(parse_number(geometry, "x"), parse_number(geometry, "y"))


def _compute_cubic_extent_m(geometry: Element) -> float:
    """Return how far a cubic `geometry` extends from its origin. pyxodr samples all of it, without limit."""
    if (curve := geometry.find("paramPoly3")) is None:
        return max((abs(parse_number(cubic, "a")) for cubic in geometry.iterfind("poly3")), default=0.0)
    max_p = 1.0 if curve.get("pRange", "normalized") == "normalized" else parse_number(geometry, "length")
    coefficients = [
        complex(parse_number(curve, f"{letter}U"), parse_number(curve, f"{letter}V"))
        for letter in _CUBIC_COEFFICIENTS
    ]
    return max(
        abs(sum(coefficient * (max_p * step / 3) ** power for power, coefficient in enumerate(coefficients)))
        for step in range(4)
    )


def _validate_lanes(road: Element) -> None:
    if road.get("id") is None:
        raise InputError("it has no id")
    if road.get("rule", "RHT") not in ("RHT", "LHT"):
        raise InputError(f"its rule is '{road.get('rule')}', not RHT or LHT")
    starts_m = [parse_number(section, "s") for section in road.iterfind("lanes/laneSection")]
    if starts_m != sorted(starts_m):
        raise InputError("its lane sections are not sorted by s")
    for section in road.iterfind("lanes/laneSection"):
        for side, sign in (("left", 1), ("right", -1)):
            lane_ids = sorted(sign * parse_number(lane, "id") for lane in section.iterfind(f"{side}/lane"))
            if lane_ids != list(range(1, len(lane_ids) + 1)):
                raise InputError(
                    f"at s = {section.get('s')}, the ids of the lanes on the {side} "
                    f"are not {sign}, {2 * sign} and so on"
                )


def _normalize_degenerate_geometry(road: Element) -> bool:
    """Rewrite the degenerate geometries of `road` in place, and return whether there were any.

    Removes zero-length geometries, and converts a constant-curvature spiral to an arc and a zero-curvature
    arc to a line. CARLA divides by an arc's curvature, and by a spiral's change of curvature.
    """
    is_modified = False
    for plan_view in road.iterfind("planView"):
        for geometry in plan_view.findall("geometry"):
            length_m = parse_number(geometry, "length")
            if not length_m:
                plan_view.remove(geometry)
                is_modified = True
            for spiral in geometry.iterfind("spiral"):
                start_per_m, end_per_m = parse_number(spiral, "curvStart"), parse_number(spiral, "curvEnd")
                if abs(end_per_m - start_per_m) * length_m < 1e-9:
                    spiral.tag, spiral.attrib = "arc", {"curvature": repr((start_per_m + end_per_m) / 2)}
                    is_modified = True
            for arc in geometry.iterfind("arc"):
                if abs(parse_number(arc, "curvature")) < 1e-12:
                    arc.tag, arc.attrib = "line", {}
                    is_modified = True
    return is_modified
