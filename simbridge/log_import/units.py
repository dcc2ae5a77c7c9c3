"""Find the unit that a file states for a column, and reconcile it with the map's."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from simbridge.log_import.columns import (
    ASPECT_RATIO_UNIT,
    KNOWN_UNITS,
    list_units,
    normalize_column_name,
    normalize_unit,
)

# As the last word of a name, these may be something else: `pos_s`, `speed_ms`, `gap_min`.
_AMBIGUOUS_UNITS = frozenset(("s", "ms", "us", "ns", "min", "h", "m", "g", "share", ASPECT_RATIO_UNIT))
_FOREIGN_UNIT_PATTERN = (
    r"(deg|rad|°|[kcm]?m|mi|ft|in)/(s|sec|min|h)\^?[2²3]?|px|pixels?|nm?|bar|k?pa|psi|rpm|hz"
)


class StatedUnit(NamedTuple):
    """A unit in a file. Unless it `is_certain`, it counts only for a signal that can have it."""

    unit: str
    is_certain: bool = True


class UnitError(ValueError):
    """The stated units contradict the signal, the map or each other."""


def parse_unit(text: str) -> str | None:
    """Return the canonical spelling of `text` if it is a unit, even one that no signal has."""
    unit = normalize_unit(text)
    return unit if unit in KNOWN_UNITS or re.fullmatch(_FOREIGN_UNIT_PATTERN, unit) else None


def split_words(title: str) -> list[str]:
    """Split `title` into lower-case words: `["lane", "offset", "m"]` for `LaneOffset[m]`."""
    return re.sub(r"[-_.,:()\[\]]|(?<=[a-z])(?=[A-Z%°])", " ", title).lower().split()


def split_title(title: str) -> tuple[list[str], StatedUnit | None]:
    """Return the words of the column name `title` without its unit, and that unit."""
    for bracket in re.finditer(r"[(\[]([^()\[\]]*)[)\]]", title):
        if unit := parse_unit(bracket[1]):
            return split_words(title.replace(bracket[0], " ")), StatedUnit(unit)
    words = split_words(title)
    if len(words) > 2 and (unit := parse_unit("/".join(words[-2:]))):  # speed_km_h
        return words[:-2], StatedUnit(unit)
    for index in reversed(range(len(words))):
        unit, is_last = parse_unit(words[index]), index == len(words) - 1
        if not unit or words[index] in ("in", "d", "n") or (unit not in KNOWN_UNITS and "/" not in unit):
            continue
        if is_last or (index > 0 and unit not in _AMBIGUOUS_UNITS):
            is_certain = is_last and (unit not in _AMBIGUOUS_UNITS or len(words[index]) > 3)
            return words[:index] + words[index + 1 :], StatedUnit(unit, is_certain)
    return words, None


def resolve_unit(name: str, title: str, other_units: Sequence[str], map_unit: str | None) -> str | None:
    """Return the unit in which to read a column, or None for the signal's own.

    Args:
        name: The signal, or `time_s`.
        title: The column's name.
        other_units: The units that the file states elsewhere: in rows of units, or in a channel's metadata.
        map_unit: The map's `unit`. It overrides the file only for a column with the signal's own name.

    Raises:
        UnitError: The units contradict each other, or `name` cannot have the stated unit.
    """
    valid_units = list_units(name)
    has_own_name = normalize_column_name(title) == normalize_column_name(name)
    if not valid_units or (map_unit and (has_own_name or map_unit in (ASPECT_RATIO_UNIT, "clock"))):
        return map_unit
    _, title_unit = split_title(title)
    is_title_used = title_unit and (title_unit.is_certain or title_unit.unit in valid_units)
    units = list(dict.fromkeys([*([title_unit.unit] if title_unit and is_title_used else []), *other_units]))
    if not units or (map_unit in units and len(set(other_units)) < 2):
        return map_unit
    if len(set(other_units)) > 1:
        raise UnitError(f"its unit changes from {other_units[0]} to {units[-1]}; split the file")
    if len(units) > 1:
        raise UnitError(
            f"its name says {units[0]}, but the row under the header gives the unit {units[1]}; "
            "set the right unit in a map"
        )
    if units[0] not in valid_units:
        raise UnitError(f"it is in {units[0]}, which {name} cannot be; map another column, or give a scale")
    if map_unit:
        raise UnitError(
            f'it is in {units[0]}, but the map says unit = "{map_unit}"; remove that key, or, if the file '
            "is wrong, give the column's number in place of its name"
        )
    return units[0]
