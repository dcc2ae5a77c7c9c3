"""Loads a suite file and expands it into cases, one for each point of each sweep."""

import itertools
import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from simbridge.core.config import read_toml, validate_config
from simbridge.core.errors import InputError, format_suggestion
from simbridge.core.files import validate_format_version
from simbridge.core.resources import MODELS, SCENARIOS, SUITES, ResourceDirectory
from simbridge.monitor.plugins.loader import PluginSpec
from simbridge.regression import parameters
from simbridge.regression.suite_config import (
    CASE_KEYS,
    MAX_CASES,
    MAX_RUNS,
    SUITE_FILE_FORMAT_VERSION,
    CaseTable,
    GateConfig,
    SuiteFile,
)

# Last components of the scenario keys whose values are paths or model names.
_PATH_KEYS = ("file", "baseline", "trace")
_MODEL_KEYS = ("drowsiness_model", "propensity_model", "compare")
# A field of a case is discarded when the caller overrides the equivalent scenario key.
_SCENARIO_KEY_BY_CASE_FIELD = {"duration_s": "duration_s", "road": "road.file"}


@dataclass(frozen=True, kw_only=True)
class SuiteOverrides:
    """The caller's changes to a suite file.

    Attributes:
        case_names: Names of the `[[case]]` tables to run. Empty selects all of them.
        seed_count: Replaces each case's seeds with `range(seed_count)`.
        seed_offset: Added to every seed.
        models: Names or paths of models that replace each case's model of the same role.
        settings: Scenario values by dotted key, applied to every case.
        plugins: The plug-ins of every case. A suite file can set their parameters, but cannot load one.
    """

    case_names: tuple[str, ...] = ()
    seed_count: int | None = None
    seed_offset: int = 0
    models: tuple[str, ...] = ()
    settings: Mapping[str, object] = field(default_factory=dict)
    plugins: tuple[PluginSpec, ...] = ()


@dataclass(frozen=True)
class Case:
    """One point of a `[[case]]` table's sweep.

    Attributes:
        table_name: Name of the table in the suite file.
        sweep_point: Value of each swept key.
        table: The table with `sweep_point` and the overrides applied. Its paths are relative to the
            working directory.
        reference_name: Name of the case that `table.compare` compares this case with, if any.
        model_overrides: The caller's models, which replace the table's models of the same role.
        plugins: The caller's plug-ins, without the parameters in `table.set`.
    """

    table_name: str
    sweep_point: dict[str, object]
    table: CaseTable
    reference_name: str | None
    model_overrides: tuple[str, ...]
    plugins: tuple[PluginSpec, ...]

    @property
    def name(self) -> str:
        """The unique name, such as `night[driver.kss=8]`."""
        return _format_case_name(self.table_name, self.sweep_point)


@dataclass(frozen=True)
class Suite:
    """The expanded cases and the gate of the suite file at `path`."""

    name: str
    path: Path
    description: str
    cases: list[Case]
    gate: GateConfig


def load_suite(source: str | Path | Mapping[str, object], overrides: SuiteOverrides) -> Suite:
    """Load `source`, a shipped suite, a file or a file's keys, apply `overrides` and expand the sweeps.

    Raises:
        InputError: The file is invalid, or exceeds `MAX_CASES` or `MAX_RUNS`.
    """
    path = Path("suite") if isinstance(source, Mapping) else SUITES.resolve_path(source)
    document = dict(source) if isinstance(source, Mapping) else read_toml(path, "suite")
    validate_format_version(document, SUITE_FILE_FORMAT_VERSION, path)
    suite_file = validate_config(SuiteFile, document, path)
    table_names = _assign_table_names(suite_file)
    _validate_unique_names(table_names, path)
    tables = dict(zip(table_names, suite_file.case, strict=True))
    for name in overrides.case_names:
        if name not in tables:
            suggestion = format_suggestion(name, tables)
            raise InputError(t"{parameters.CASE_NAMES}: {path} has no case '{name}'; {suggestion}")
    if overrides.case_names:
        tables = {name: table for name, table in tables.items() if name in overrides.case_names}
    _validate_suite_size(list(tables.values()), overrides, path)
    cases = [case for name, table in tables.items() for case in _expand_sweep(name, table, overrides, path)]
    _validate_unique_names((case.name for case in cases), path)
    return Suite(path.stem, path, suite_file.description, cases, suite_file.gate)


def _assign_table_names(suite_file: SuiteFile) -> list[str]:
    """Name each table. An unnamed one takes its scenario's name, numbered from the second occurrence."""
    occurrences: Counter[str] = Counter()
    names = []
    for table in suite_file.case:
        name = table.name or Path(table.scenario or "case").stem
        occurrences[name] += 1
        names.append(name if table.name or occurrences[name] == 1 else f"{name}-{occurrences[name]}")
    return names


def _validate_unique_names(names: Iterable[str], suite_path: Path) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{suite_path}: duplicate case name '{name}'")


def _validate_suite_size(tables: list[CaseTable], overrides: SuiteOverrides, suite_path: Path) -> None:
    case_counts = [math.prod(map(len, table.sweep.values())) for table in tables]
    run_count = sum(
        case_count * (overrides.seed_count or len(table.seeds))
        for case_count, table in zip(case_counts, tables, strict=True)
    )
    for count, limit, noun in ((sum(case_counts), MAX_CASES, "cases"), (run_count, MAX_RUNS, "runs")):
        if count > limit:
            raise InputError(f"{suite_path}: {count:,} {noun}; the limit is {limit:,}")


def _expand_sweep(
    table_name: str, table: CaseTable, overrides: SuiteOverrides, suite_path: Path
) -> list[Case]:
    if conflicting_keys := table.sweep.keys() & overrides.settings.keys():
        raise InputError(
            t"{parameters.SETTINGS}: cannot override '{min(conflicting_keys)}': "
            t"the case '{table_name}' sweeps this key"
        )
    cases = []
    for values in itertools.product(*table.sweep.values()):
        point = dict(zip(table.sweep, values, strict=True))
        source = f"{suite_path}: case '{_format_case_name(table_name, point)}'"
        point_table = _apply_sweep_point(table, point, source)
        try:
            point_table = _apply_overrides(_resolve_table_paths(point_table, suite_path.parent), overrides)
        except InputError as error:
            raise InputError(t"{source}: {error}") from error
        reference_name = _find_reference_name(table_name, table, point)
        cases.append(
            Case(table_name, point, point_table, reference_name, overrides.models, overrides.plugins)
        )
    return cases


def _apply_sweep_point(table: CaseTable, point: dict[str, object], source: str) -> CaseTable:
    """Return `table` with the swept values of `point` set. `source` prefixes validation errors."""
    fields = {"scenario": table.scenario} | {key: point[key] for key in point if key in CASE_KEYS}
    validated = validate_config(CaseTable, fields, source)
    settings = table.set | {key: point[key] for key in point if key not in CASE_KEYS}
    return table.model_copy(update={key: getattr(validated, key) for key in fields} | {"set": settings})


def _apply_overrides(table: CaseTable, overrides: SuiteOverrides) -> CaseTable:
    seeds = range(overrides.seed_count) if overrides.seed_count else table.seeds
    return table.model_copy(
        update={
            "seeds": tuple(seed + overrides.seed_offset for seed in seeds),
            "set": {**table.set, **overrides.settings},
            **{name: None for name, key in _SCENARIO_KEY_BY_CASE_FIELD.items() if key in overrides.settings},
        }
    )


def _find_reference_name(table_name: str, table: CaseTable, point: dict[str, object]) -> str | None:
    """Return the name of the case at `point` with the compared key's first value, unless it is `point`."""
    if table.compare is None:
        return None
    reference_point = point | {table.compare.key: table.sweep[table.compare.key][0]}
    return None if reference_point == point else _format_case_name(table_name, reference_point)


def _resolve_table_paths(table: CaseTable, suite_directory: Path) -> CaseTable:
    """Return `table` with its paths, given relative to `suite_directory`, usable from the working one."""
    return table.model_copy(
        update={
            "scenario": _resolve_resource(SCENARIOS, str(table.scenario), suite_directory),
            "model": tuple(_resolve_resource(MODELS, model, suite_directory) for model in table.model),
            "road": _resolve_setting_paths("road.file", table.road, suite_directory),
            "set": _resolve_setting_paths("set", table.set, suite_directory),
        }
    )


def _resolve_resource(resources: ResourceDirectory, name_or_path: str, suite_directory: Path) -> str:
    if name_or_path in resources.list_names():
        return name_or_path
    return str(resources.resolve_path(name_or_path, suite_directory))


def _resolve_setting_paths(key: str, value: object, suite_directory: Path) -> object:
    match value:
        case dict():
            return {name: _resolve_setting_paths(name, item, suite_directory) for name, item in value.items()}
        case list():
            return [_resolve_setting_paths(key, item, suite_directory) for item in value]
        case str() if key.rpartition(".")[2] in _MODEL_KEYS:
            return _resolve_resource(MODELS, value, suite_directory)
        case str() if key.rpartition(".")[2] in _PATH_KEYS:
            return str(suite_directory / Path(value).expanduser())
        case _:
            return value


def _format_case_name(table_name: str, point: dict[str, object]) -> str:
    assignments = (
        f"{key}={value if isinstance(value, str) else _format_sweep_value(value)}"
        for key, value in point.items()
    )
    return f"{table_name}[{', '.join(assignments)}]" if point else table_name


def _format_sweep_value(value: object) -> str:
    """Format `value` for a case name.

    Baselines are matched by case name, so this spelling is part of the stored format. It must not follow a
    TOML library's choice of quoting and spacing.
    """
    match value:
        case dict():
            pairs = (" = ".join(map(_format_sweep_value, pair)) for pair in value.items())
            return "{" + ", ".join(pairs) + "}"
        case list():
            return f"[{', '.join(map(_format_sweep_value, value))}]"
        case str() | bool():
            return json.dumps(value, ensure_ascii=False)
        case _:
            return str(value)
