"""TOML configuration files: parsing, formatting, and validation with errors that name the file and key."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from string.templatelib import Template
from typing import TYPE_CHECKING, Any, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, ValidationInfo, field_validator
from pydantic_core import ErrorDetails

from simbridge.core.errors import InputError, Parameter, format_suggestion
from simbridge.core.files import read_limited_bytes

MAX_TOML_BYTES = 4_000_000
# Field annotations: accept a scalar as a one-item list, and true or false as 1.0 or 0.0.
AS_LIST = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
BOOL_AS_FLOAT = BeforeValidator(lambda value: float(value) if isinstance(value, bool) else value)
# A Windows path in a basic string: TOML would parse the \t of "roads\town.xodr" as a tab.
_UNESCAPED_PATH_PATTERN = re.compile(
    r"""^[^#'\n]{0,200}?("[^"\\\n]{0,200}\\[^"\\\n][^"\n]{0,200}\.(?:xodr|onnx|toml|csv|tsv|parquet)")""",
    re.MULTILINE | re.IGNORECASE,
)
# Top-level keys that occur in only one file type.
_UNIQUE_KEYS_BY_FILE_TYPE = {
    "suite": {"case", "gate"},
    "study": {"condition", "practice"},
    "map": {"signals", "labels", "join"},
    "scenario": {"extends", "road", "driver", "traffic", "actor", "event", "fault"},
}


if TYPE_CHECKING:
    from pydantic._internal._model_construction import ModelMetaclass
else:
    ModelMetaclass = type(BaseModel)


class _ConfigModelMetaclass(ModelMetaclass):
    """Routes constructor calls through `validate_config`, so Python callers get the same errors as files."""

    def __call__(cls, **fields: object) -> Any:
        return validate_config(cls, fields, cls.__name__)  # type: ignore[arg-type]


class ConfigModel(BaseModel, metaclass=_ConfigModelMetaclass):
    """Base class of configuration tables: frozen, with unknown keys and non-finite numbers rejected."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @field_validator("*", mode="before")
    @classmethod
    def _normalize_value(cls, value: object, info: ValidationInfo) -> object:
        """Match `Literal` strings case-insensitively, and reject a boolean in a non-boolean field."""
        if not isinstance(value, bool | str):
            return value
        field = cls.model_fields[str(info.field_name)]
        parts = list(_iter_annotation_parts(field.annotation))
        if isinstance(value, str):
            return value.lower() if value.lower() in parts else value
        accepts_bool = any(part in (bool, Any, object) or isinstance(part, bool) for part in parts)
        if not accepts_bool and BOOL_AS_FLOAT not in field.metadata:
            raise ValueError(f"is not a boolean setting, so it cannot be {str(value).lower()}")
        return value


def read_toml(path: Path, file_type: str) -> dict[str, Any]:
    """Parse the TOML file at `path`.

    Args:
        path: A UTF-8 file of at most `MAX_TOML_BYTES`.
        file_type: The expected type: "scenario", "suite", "study" or "map".

    Raises:
        InputError: The file cannot be read or parsed, or its keys belong to another file type.
    """
    try:
        text = read_limited_bytes(path, MAX_TOML_BYTES).decode("utf-8-sig")
        if match := _UNESCAPED_PATH_PATTERN.search(text):
            raise InputError(f"{path}: in {match[1]:.80} a backslash is an escape; use / or single quotes")
        table = tomllib.loads(text)
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}") from error
    if _contains_null_character(table):  # No file name can hold one, and the system calls raise ValueError.
        raise InputError(f"{path}: a string contains a null character (\\u0000); remove it")
    detected_types = [name for name, keys in _UNIQUE_KEYS_BY_FILE_TYPE.items() if keys & table.keys()]
    if detected_types and file_type not in detected_types:
        raise InputError(f"{path}: this looks like a {detected_types[0]} file; expected a {file_type} file")
    return table


def _contains_null_character(value: object) -> bool:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        return any(map(_contains_null_character, value))
    return isinstance(value, str) and "\0" in value


def format_toml_value(value: object, *, prefer_literal: bool = False) -> str:
    """Return `value` as one line of TOML, with dictionaries as inline tables.

    With `prefer_literal`, strings and keys are single-quoted where TOML allows that, because PowerShell 5
    drops the double quotes inside an argument.
    """
    import tomlkit  # Imported late, because few commands write TOML.
    from tomlkit.items import Item, Key, KeyType, SingleKey

    def create_key(key: str) -> Key:
        toml_key = SingleKey(key)
        return SingleKey(key, KeyType.Literal) if is_literal(key) and not toml_key.is_bare() else toml_key

    def is_literal(text: str) -> bool:
        return prefer_literal and text.isprintable() and "'" not in text

    def create_item(value: object) -> Item:
        if isinstance(value, Mapping):
            table = tomlkit.inline_table()
            for key, child in value.items():
                table.append(create_key(key), create_item(child))
            return table
        if isinstance(value, list | tuple):
            array = tomlkit.array()
            array.extend(map(create_item, value))
            return array
        return (
            tomlkit.string(value, literal=is_literal(value))
            if isinstance(value, str)
            else tomlkit.item(value)
        )

    return create_item(value).as_string()


def flatten_table(table: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield (dotted key, value) for each leaf of the nested `table`; every key starts with `prefix`."""
    for key, value in table.items():
        if isinstance(value, Mapping) and value:
            yield from flatten_table(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def validate_config[M: BaseModel](
    model: type[M], data: object, source: str | Path | Parameter | Template
) -> M:
    """Validate `data` as an instance of `model`.

    Raises:
        InputError: Describes the first problem, prefixed by `source` (the file or parameter of `data`).
    """
    try:
        return model.model_validate(data)
    except ValidationError as error:
        # A misspelt key is reported both as unknown and as missing; the unknown key is the cause.
        details = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
        raise InputError(t"{source}: {_format_validation_error(model, details)}") from error


def _format_validation_error(model: type[BaseModel], details: ErrorDetails) -> str:
    location, value = details["loc"], details["input"]
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location)
    key = key.removeprefix(".")
    match details["type"]:
        case "extra_forbidden" if len(location) > 1 and location[-1] in model.model_fields:
            return f"unknown key '{key}'; '{location[-1]}' must come before the first [table]"
        case "extra_forbidden":
            candidates = _list_candidate_keys(model, location, key)
            return f"unknown key '{key}'; {format_suggestion(key, candidates)}"
        case "tuple_type" if isinstance(value, dict):
            return f"{key}: should be a list; write [[{key}]] for each entry"
        case "tuple_type":
            return f"{key}: should be a list"
        case "missing":
            return f"'{key}' is missing"
        case "value_error":
            return f"{key}: {details['ctx']['error']}".removeprefix(": ")
        case _:
            return f"{key}: {details['msg'].removeprefix('Input ')}, not {value!r:.60}".removeprefix(": ")


def _list_candidate_keys(model: type[BaseModel], location: tuple[int | str, ...], key: str) -> list[str]:
    """Return replacements for the unknown `key`: its name in other tables, else the keys of its own table."""
    if same_name := [known for known in _iter_dotted_keys(model) if known.rpartition(".")[2] == location[-1]]:
        return same_name
    parents = [model]
    for part in location[:-1]:
        if children := [
            child
            for parent in parents
            if part in parent.model_fields
            for child in _list_nested_models(parent.model_fields[str(part)].annotation)
        ]:
            parents = children
    prefix = key.removesuffix(str(location[-1]))
    return [prefix + known for parent in parents for known in _iter_dotted_keys(parent)]


def _iter_dotted_keys(model: type[BaseModel]) -> Iterator[str]:
    for name, field in model.model_fields.items():
        yield field.alias or name
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from (f"{name}.{child}" for child in _iter_dotted_keys(field.annotation))


def _list_nested_models(annotation: object) -> list[type[BaseModel]]:
    parts = _iter_annotation_parts(annotation)
    return [part for part in parts if isinstance(part, type) and issubclass(part, BaseModel)]


def _iter_annotation_parts(annotation: object) -> Iterator[object]:
    """Yield `annotation` and, recursively, its type arguments and literal values."""
    yield annotation
    for argument in get_args(annotation):
        yield from _iter_annotation_parts(argument)
