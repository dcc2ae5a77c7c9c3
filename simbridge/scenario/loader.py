"""Scenario loading: merges base files, the scenario and its overrides into a validated `Scenario`.

Also validates the arguments that all scenario entry points share.
"""

import functools
import numbers
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from simbridge.core.config import flatten_table, read_toml, validate_config
from simbridge.core.errors import InputError, Parameter, format_suggestion
from simbridge.core.files import validate_format_version
from simbridge.core.resources import MODELS, SCENARIOS
from simbridge.scenario.schema import SCENARIO_FORMAT_VERSION, Scenario
from simbridge.scenario.unused_settings import find_late_entries, find_unused_settings

_ARRAY_TABLES = ("actor", "event", "fault")
_PATH_KEYS = ("road.file", "monitor.baseline")
_MODEL_KEYS = ("monitor.drowsiness_model", "monitor.propensity_model")
# Setting a key discards the values that earlier layers gave to its conflicting keys.
_CONFLICTING_KEYS = {
    "road.file": ("road.town", "road.start"),
    "road.town": ("road.file", "road.start"),
    "driver.sleep.slept_h": ("driver.kss",),
    "driver.sleep.awake_h": ("driver.kss",),
}

# A shipped name, a file path, a mapping with a file's keys, or a loaded scenario.
type ScenarioSource = str | Path | Mapping[str, object] | Scenario


class _Layer(NamedTuple):
    source: str  # The prefix of error messages.
    base_directory: Path  # For relative paths in `table`.
    table: dict[str, object]


class _LayeredValue(NamedTuple):
    value: Any
    layer_index: int
    source: str


def load_scenario(
    scenario: ScenarioSource, overrides: Mapping[str, object] | None = None, *, base_directory: Path = Path()
) -> Scenario:
    """Load `scenario`, with the files that it extends, and apply `overrides`.

    Args:
        scenario: A shipped name, a file path, a mapping with a file's keys, or a loaded scenario.
        overrides: Values by dotted key, such as `{"driver.kss": 8}`.
        base_directory: The directory against which relative paths in both arguments are resolved.

    Raises:
        InputError: A key is unknown, invalid or would have no effect.
    """
    if isinstance(scenario, Scenario):
        if not overrides:
            return scenario
        layers = [_Layer(scenario.name, base_directory, scenario.model_dump(exclude_defaults=True))]
    elif isinstance(scenario, Mapping):
        layer = _Layer("the scenario", base_directory, {"name": "scenario", **scenario})
        layers = list(_expand_layer(layer, ()))
    else:
        layers = list(_read_layers(SCENARIOS.resolve_path(scenario, base_directory), ()))
    layers.append(_Layer(f"{layers[-1].source}, override", base_directory, dict(overrides or {})))

    settings: dict[str, _LayeredValue] = {}
    for layer_index, (source, directory, table) in enumerate(layers):
        values = _map_paths(dict(flatten_table(table)), functools.partial(_make_absolute, directory))
        for key in values:
            for conflicting_key in _CONFLICTING_KEYS.get(key, ()):
                settings.pop(conflicting_key, None)
        for key, value in values.items():
            _merge_setting(settings, key, _LayeredValue(value, layer_index, source))
        # A base file may be incomplete, but the scenario must be valid both without and with overrides.
        if layer_index >= len(layers) - 2:
            result = _build_scenario(settings, source)
    return result


def resolve_scenario(
    scenario: ScenarioSource,
    overrides: Mapping[str, object] | None = None,
    *,
    duration: float | None = None,
    road: str | Path | None = None,
) -> Scenario:
    """Load `scenario` with `overrides`; `duration` sets the key `duration_s` and `road` sets `road.file`."""
    merged = dict(overrides or {})
    for keyword, key, value in (("duration", "duration_s", duration), ("road", "road.file", road)):
        if value is not None and merged.setdefault(key, value) != value:
            raise InputError(t"'{key}' would have no effect: {Parameter(keyword)} sets it too")
    return load_scenario(scenario, merged)


def parse_overrides(assignments: Iterable[str]) -> dict[str, object]:
    """Parse `assignments` of the form `key=value`. A value that is not valid TOML is taken as a string."""
    overrides = {}
    for assignment in assignments:
        key, separator, text = (part.strip() for part in assignment.partition("="))
        if not (key and separator):
            parameter = Parameter("overrides", option="--set")
            raise InputError(t"{parameter} {assignment!r} must have the form key=value, as in driver.kss=8")
        try:
            overrides[key] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError, RecursionError:
            overrides[key] = text
    return overrides


def apply_overrides[M: BaseModel](config: M, overrides: Mapping[str, object]) -> M:
    """Return a validated copy of `config` with the dotted keys in `overrides` replaced."""
    changes = _map_paths(dict(flatten_table(overrides)), functools.partial(_make_absolute, Path()))
    values = dict(flatten_table(config.model_dump())) | changes
    return validate_config(type(config), _build_nested_table(values), "override")


def list_scenario_files(scenario: Scenario) -> list[str]:
    """Return the paths of the user files (road, models, baseline, traces) that `scenario` refers to."""
    paths: list[str] = []
    _map_paths(dict(flatten_table(scenario.model_dump(exclude_defaults=True))), paths.append)
    return paths


def map_scenario_files(scenario: Scenario, map_path: Callable[[str], str]) -> Scenario:
    """Return `scenario` with `map_path` applied to each user file's path, as needed on another machine."""
    if not list_scenario_files(scenario):
        return scenario
    values = _map_paths(dict(flatten_table(scenario.model_dump())), map_path)
    return Scenario.model_validate(_build_nested_table(values))


def validate_seed(seed: int) -> int:
    """Return `seed` as a Python int; raise InputError unless it is an integer in [0, 2**63)."""
    if not isinstance(seed, numbers.Integral) or not 0 <= seed < 2**63:
        raise InputError(f"the seed must be an integer from 0 to 2**63 - 1, got {seed!r}")
    return int(seed)


def is_muted(warnings: str) -> bool:
    """Return whether `warnings` is "muted"; raise InputError if it is neither that nor "live"."""
    if warnings not in ("live", "muted"):
        raise InputError(t"{Parameter('warnings')} should be live or muted, not '{warnings}'")
    return warnings == "muted"


def _read_layers(path: Path, visited_paths: tuple[Path, ...]) -> Iterator[_Layer]:
    """Return the layers of the file at `path`, bases first. `visited_paths` are the files that extend it."""
    if path.resolve() in visited_paths:
        raise InputError(f"{path}: extends itself")
    if not (table := read_toml(path, "scenario")):
        raise InputError(f"{path}: the file has no keys")
    source = path.name if path.parent == SCENARIOS.directory else str(path)
    layer = _Layer(source, path.parent, {"name": path.stem, **table})
    return _expand_layer(layer, (*visited_paths, path.resolve()))


def _expand_layer(layer: _Layer, visited_paths: tuple[Path, ...]) -> Iterator[_Layer]:
    """Yield the layers of the file named by `extends`, if any, and then `layer` without that key."""
    table = {"description": "", **layer.table}
    validate_format_version(table, SCENARIO_FORMAT_VERSION, layer.source)
    if (base := table.pop("extends", None)) is not None:
        try:
            base_path = SCENARIOS.resolve_path(str(base), layer.base_directory)
        except InputError as error:
            raise InputError(t"{layer.source}: extends: {error}") from error
        yield from _read_layers(base_path, visited_paths)
    yield layer._replace(table=table)


def _merge_setting(settings: dict[str, _LayeredValue], key: str, setting: _LayeredValue) -> None:
    """Store `setting` under `key`. `event.1.at_s` or `actor.lorry.lane` updates one entry of an array."""
    table_name, _, subkey = key.partition(".")
    selector, _, field = subkey.partition(".")
    if table_name in _ARRAY_TABLES and subkey and (field or table_name in settings):
        entries = list(settings[table_name].value) if table_name in settings else []
        indices = {str(index + 1): index for index in range(len(entries))}
        indices |= {str(entry["name"]): index for index, entry in enumerate(entries) if "name" in entry}
        if not (field and selector in indices):
            suggestion = format_suggestion(selector, indices)
            raise InputError(f"{setting.source}: '{key}': there is no {table_name} {selector}; {suggestion}")
        entries[indices[selector]] = {**entries[indices[selector]], field: setting.value}
        settings[table_name] = setting._replace(value=entries)
    elif not (setting.value == {} and any(existing.startswith(f"{key}.") for existing in settings)):
        settings[key] = setting


def _build_nested_table(values: Mapping[str, object]) -> dict[str, object]:
    """Convert `values`, keyed by dotted key, to nested dictionaries: the inverse of `flatten_table`."""
    root: dict[str, Any] = {}
    for key in sorted(values, key=lambda key: key.count(".")):
        *parent_names, name = key.split(".")
        table = root
        for parent_name in parent_names:
            table = table.setdefault(parent_name, {})
            if not isinstance(table, dict):
                raise InputError(f"'{key}' cannot be set, since '{parent_name}' is set to {table!r:.40}")
        table[name] = {} if values[key] == {} else values[key]
    return root


def _build_scenario(settings: dict[str, _LayeredValue], source: str) -> Scenario:
    """Validate `settings`. Delete those that a later layer makes unused, and reject other unused ones."""

    def validate_settings() -> Scenario:
        values = {key: setting.value for key, setting in settings.items()}
        return validate_config(Scenario, _build_nested_table(values), source)

    def get_layer_index(key: str) -> int:
        return settings[key].layer_index if key in settings else -1

    scenario, defaults = validate_settings(), Scenario()
    for unused in find_unused_settings(scenario):
        for key in filter(settings.__contains__, unused.keys):
            if get_layer_index(key) < get_layer_index(unused.cause_key):
                del settings[key]
            elif _get_value(scenario, key) != _get_value(defaults, key):
                raise InputError(f"{settings[key].source}: '{key}' would have no effect: {unused.reason}")
    for table_name, number in find_late_entries(scenario):
        if get_layer_index(table_name) >= get_layer_index("duration_s"):
            raise InputError(
                f"{settings[table_name].source}: {table_name}[{number}] would have no effect: "
                f"the drive ends at {scenario.duration_s:g} s"
            )
    return validate_settings()


def _get_value(scenario: Scenario, dotted_key: str) -> object:
    return functools.reduce(getattr, dotted_key.split("."), scenario)


def _make_absolute(base_directory: Path, path: str) -> str:
    return str((base_directory / Path(path).expanduser()).absolute())


def _map_paths(values: dict[str, object], map_path: Callable[[str], object]) -> dict[str, object]:
    """Apply `map_path` in place to every file path in `values`, keyed by dotted key, and return `values`."""

    def map_file(value: object) -> object:
        return map_path(str(value)) if isinstance(value, str | Path) else value

    def map_model(value: object) -> object:
        return map_file(value) if Path(str(value)).suffix and value not in MODELS.list_names() else value

    for key, value in values.items():
        if key in _PATH_KEYS or key.rpartition(".")[2] == "trace":
            values[key] = map_file(value)
        elif key in _MODEL_KEYS:
            values[key] = map_model(value)
        elif key == "monitor.compare" and isinstance(value, list | tuple | str):
            values[key] = [map_model(model) for model in ([value] if isinstance(value, str) else value)]
        elif key == "actor" and isinstance(value, list | tuple):
            values[key] = [
                _map_paths(dict(entry), map_path) if isinstance(entry, dict) else entry for entry in value
            ]
    return values
