"""Generate a starter map for a log with unknown column names.

A column is proposed only if its name fits a signal, its unit is evident, and the import accepts its values.
Every other column is a comment.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from simbridge.core.config import format_toml_value
from simbridge.core.errors import InputError
from simbridge.core.signal_ranges import COLUMN_SPECS
from simbridge.log_import.cell_parser import CellParser
from simbridge.log_import.column_heuristics import (
    UNKNOWN_VALUE,
    Candidate,
    find_signal_candidates,
    find_time_candidates,
    infer_signal_keys,
    infer_time_keys,
)
from simbridge.log_import.column_matching import ColumnMatch
from simbridge.log_import.columns import TIME_COLUMN, list_units, normalize_column_name
from simbridge.log_import.conversion import SignalConverter
from simbridge.log_import.file_conversion import convert_file
from simbridge.log_import.mapping import ColumnRef, FileMap, FlagMap, TimeMap
from simbridge.log_import.table_reader import TableReader
from simbridge.log_import.timestamps import is_clock_time, parse_times_s
from simbridge.log_import.vehicle_selection import find_id_columns, list_ids

type _Entry = dict[str, Any]

_MAX_LISTED_COLUMNS = 80
_MAX_LISTED_IDS = 8
_MIN_FAMILY_SIZE = 5  # This many columns that differ only in a number are listed as one line.
_TRIAL_TIME = {"rate_hz": 30}  # For checking values when the time axis is unknown.


def format_starter_map(reader: TableReader, file_map: FileMap) -> str:
    """Return the TOML text of a map for the file of `reader`, which was opened with `file_map`."""
    file_keys = file_map.model_dump(include={"separator", "decimal", "sheet"}, exclude_none=True)
    lines = [_format_line(key, value) for key, value in file_keys.items()]
    return "\n".join([*lines, *_StarterMap(reader).iter_lines()])


class _StarterMap:
    def __init__(self, reader: TableReader) -> None:
        self._reader, self._titles = reader, reader.header or [""] * reader.column_count
        self._title_counts = Counter(self._titles)
        self._time_candidates = find_time_candidates(self._titles)
        self._id_indices = find_id_columns(self._titles)[:_MAX_LISTED_IDS]
        names_by_key = {normalize_column_name(name): name for name in COLUMN_SPECS}
        known_names = [names_by_key.get(normalize_column_name(title)) for title in self._titles]
        self._candidates = [
            candidate
            for candidate in find_signal_candidates(self._titles)
            if candidate.name not in known_names
        ]
        self._named_columns = {index: name for index, name in enumerate(known_names) if name}
        self._used_indices = set(self._named_columns)
        self._family_sizes = self._list_families()
        indices = {*self._time_candidates, *self._id_indices, *list(self._family_sizes)[:_MAX_LISTED_COLUMNS]}
        indices.update(self._named_columns)
        indices.update(*(candidate.indices + candidate.flag_indices for candidate in self._candidates))
        self._parser: CellParser = reader.load_columns(indices)
        self._unselected_parser = self._parser
        self._column_indices = {self._get_reference(index): index for index in indices}
        self._time_entry: _Entry = _TRIAL_TIME
        self._is_metric = True  # Until a speed suggests otherwise.

    def iter_lines(self) -> Iterator[str]:
        yield from self._iter_select_lines()
        yield self._format_time_line()
        rejections = self._find_rejected_named_columns()
        if rejections:
            yield _format_line("ignore", [self._titles[index] for index in rejections], "See below")
        yield "\n[signals]"
        proposed_names = set()
        comments = [
            _format_line(f"# {self._named_columns[index]}", {"column": self._get_reference(index)}, cause)
            for index, cause in rejections.items()
        ]
        for candidate in self._candidates:
            if candidate.name not in proposed_names:
                entry, remark, is_accepted = self._evaluate_candidate(candidate)
                self._used_indices.update(candidate.indices)
                if is_accepted:
                    proposed_names.add(candidate.name)
                    yield _format_line(candidate.name, entry, remark)
                else:
                    comments.append(_format_line(f"# {candidate.name}", entry, remark))
        yield from comments
        for index, family_size in list(self._family_sizes.items())[:_MAX_LISTED_COLUMNS]:
            if index not in self._used_indices:
                entry = {"column": self._get_reference(index)}
                entry |= {"element": 1} if self._parser.has_lists(index) else {}
                remark = f"; the first of {family_size} numbered columns" if family_size > 1 else ""
                yield _format_line("# SIGNAL", entry, self._describe_values(index) + remark)
        if len(self._family_sizes) > _MAX_LISTED_COLUMNS:
            yield f"# ... and {sum(list(self._family_sizes.values())[_MAX_LISTED_COLUMNS:])} more columns"

    def _list_families(self) -> dict[int, int]:
        """Return the indices of the columns to list, each with the number of columns that it represents."""
        families: dict[str | int, list[int]] = {}
        for index, title in enumerate(self._titles):
            if title or not self._reader.header:
                families.setdefault(re.sub(r"\d+$", "", title) or index, []).append(index)
        sizes: dict[int, int] = {}
        for indices in families.values():
            sizes |= (
                {indices[0]: len(indices)} if len(indices) >= _MIN_FAMILY_SIZE else dict.fromkeys(indices, 1)
            )
        return dict(sorted(sizes.items()))

    def _get_reference(self, index: int) -> ColumnRef:
        title = self._titles[index]
        return title if title and title == title.strip() and self._title_counts[title] == 1 else index + 1

    def _describe_values(self, index: int) -> str:
        cells = self._parser.get_raw_column(index).drop_nulls()
        try:
            values = self._parser.parse_numbers(index).drop_nulls().drop_nans().to_numpy()
        except InputError:
            return f"such as {cells.head(1).to_list()[0]!s:.40}" if len(cells) else "empty"
        return f"{values.min():.6g} to {values.max():.6g}" if len(values) else "empty"

    def _iter_select_lines(self) -> Iterator[str]:
        try:
            times_s = parse_times_s(self._parser, self._time_candidates[0], TimeMap())
        except IndexError, InputError:
            times_s = np.zeros(0)
        for index in self._id_indices:
            if ids := list_ids(self._parser, index, times_s):
                selected_id = next((name for name in ids if str(name).lower() in ("ego", "hero")), ids[0])
                entry = {"column": self._get_reference(index), "equals": selected_id}
                converter = SignalConverter(self._parser, self._column_indices, Counter())
                self._parser = converter.select_rows([FlagMap.model_validate(entry)])
                self._used_indices.add(index)
                listing = ", ".join(map(str, ids[:_MAX_LISTED_IDS])) + ", ..." * (len(ids) > _MAX_LISTED_IDS)
                yield _format_line("select", entry, f"Choose one of {listing}")
                return

    def _format_time_line(self) -> str:
        unresolved_lines = []
        for index in self._time_candidates:
            entry: _Entry = {"column": self._get_reference(index)}
            try:
                if not is_clock_time(self._parser.get_raw_column(index)):
                    entry |= infer_time_keys(self._parser, index)
                if UNKNOWN_VALUE in entry.values():
                    unresolved_lines.append(_format_line("time", entry, self._describe_values(index)))
                    continue
                times_s = self._convert_entries(entry, {})[TIME_COLUMN].to_numpy()
            except InputError as error:
                unresolved_lines.append(_format_line("time", entry, self._get_cause(error)))
                continue
            self._time_entry = entry
            self._used_indices.add(index)
            return _format_line("time", entry, f"{len(times_s)} samples in {np.ptp(times_s):.4g} s")
        remark = "The rows' rate, or give {column = ..., unit = ...}"
        return [*unresolved_lines, _format_line("time", {"rate_hz": UNKNOWN_VALUE}, remark)][0]

    def _find_rejected_named_columns(self) -> dict[int, str]:
        """Return the cause, by index, for each column with a signal's name that the import rejects."""
        causes = {}
        for index, name in self._named_columns.items():
            try:
                self._convert_entries(self._time_entry, {name: {"column": self._get_reference(index)}})
            except InputError as error:
                causes[index] = self._get_cause(error)
        return causes

    def _evaluate_candidate(self, candidate: Candidate) -> tuple[_Entry, str, bool]:
        """Return the map entry of `candidate`, a remark, and whether to propose the entry."""
        entry: _Entry = {
            "column": _unwrap_single_item([self._get_reference(index) for index in candidate.indices])
        }
        if candidate.flag_indices:
            entry["valid"] = _unwrap_single_item(
                [self._get_reference(index) for index in candidate.flag_indices]
            )
        if candidate.is_vector or (
            candidate.name == "speed_mps" and self._parser.has_lists(candidate.indices[0])
        ):
            entry["magnitude"] = True
        name = candidate.name
        try:
            raw_map = FileMap.model_validate({"signals": {name: entry}}).signals[name]
            # The rows of all vehicles are evidence of the unit.
            converter = SignalConverter(self._unselected_parser, self._column_indices, Counter())
            unit = converter.get_unit(name, raw_map.column[0], None)
            values = converter.read_raw_values(name, raw_map).drop_nulls().drop_nans().to_numpy()
            if not len(values):
                return entry, "no valid values", False
            description = f"{values.min():.6g} to {values.max():.6g}"
            entry |= infer_signal_keys(candidate, values, unit, is_metric=self._is_metric)
            if name == "speed_mps":
                self._is_metric = entry.get("unit") not in (UNKNOWN_VALUE, "mph", "ft/s")
            if entry.get("unit") == UNKNOWN_VALUE:
                return (
                    entry,
                    f"{description}; give its unit ({', '.join(list_units(name))}) or a scale",
                    False,
                )
            self._convert_entries(self._time_entry, {name: entry})
        except InputError as error:
            return entry, self._get_cause(error), False
        is_assumed = list_units(name) and "unit" not in entry and list_units(name)[0] != "share"
        return (
            entry,
            description + (f"; check that this is in {list_units(name)[0]}" if is_assumed else ""),
            True,
        )

    def _convert_entries(self, time_entry: _Entry, signal_entries: Mapping[str, _Entry]) -> pl.DataFrame:
        file_map = FileMap.model_validate({"time": time_entry, "signals": signal_entries})
        match = ColumnMatch(file_map.signals, self._column_indices, [])
        return convert_file(self._parser, match, file_map, Counter()).table

    def _get_cause(self, error: InputError) -> str:
        return str(error).removeprefix(str(self._reader.path)).lstrip(",: ")


def _unwrap_single_item(references: list[ColumnRef]) -> ColumnRef | list[ColumnRef]:
    return references[0] if len(references) == 1 else references


def _format_line(key: str, value: object, remark: str = "") -> str:
    comment = "".join(character if character.isprintable() else " " for character in remark)
    return f"{key} = {format_toml_value(value)}" + (f"  # {comment}" if comment else "")
