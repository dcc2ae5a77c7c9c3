"""The schema of a map file, which converts a log's columns to signals. docs/logs.md describes each key."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, StrictInt, StrictStr, field_validator, model_validator

from simbridge.core.config import AS_LIST, ConfigModel, read_toml, validate_config
from simbridge.core.errors import format_suggestion
from simbridge.core.files import validate_format_version
from simbridge.core.signal_ranges import COLUMN_SPECS
from simbridge.core.signals import GAP_SIGNALS
from simbridge.log_import.columns import RELATIVE_EYE_UNITS, TIME_COLUMN, list_units, normalize_unit

MAP_FORMAT_VERSION = 1
MAX_JOINED_FILES = 32

ColumnRef = str | int  # A name in the header, or a column number counted from 1.
LabelRule = Literal["vote", "agree"]
BackwardTimePolicy = Literal["refuse", "continue", "sort"]


def _validate_column_ref(value: object) -> object:
    if isinstance(value, str) or (type(value) is int and value >= 1):
        return value
    raise ValueError("a column must be its name in quotes, or its number from 1")


_EXPAND_SHORTHAND = BeforeValidator(lambda value: value if isinstance(value, dict) else {"column": value})
_StrictColumnRef = Annotated[StrictStr | StrictInt, BeforeValidator(_validate_column_ref)]
_Numbers = Annotated[tuple[float, ...], AS_LIST]
_Ordinal = Annotated[StrictInt, Field(ge=1, le=10_000)]
_PositiveFloat = Annotated[float, Field(gt=0)]
_Unit = Annotated[str, BeforeValidator(lambda unit: normalize_unit(unit) if isinstance(unit, str) else unit)]


class TimeMap(ConfigModel):
    """The `time` table: the source and scale of a file's timestamps."""

    column: _StrictColumnRef | None = None
    unit: _Unit | None = None
    rate_hz: _PositiveFloat | None = None  # The column is a frame number; without a column, the row index is.
    offset_s: float = 0
    steps_back: BackwardTimePolicy = "refuse"

    @model_validator(mode="after")
    def _validate_scale(self) -> Self:
        if self.unit and self.rate_hz:
            raise ValueError("give a unit or rate_hz, not both")
        if self.unit != "clock":
            _validate_unit(TIME_COLUMN, self.unit)
        return self

    @property
    def source_column(self) -> ColumnRef | None:
        """The time column, or None if time is derived from the row index."""
        return self.column or (None if self.rate_hz else TIME_COLUMN)


class FlagMap(ConfigModel):
    """A Boolean condition on a column. Without `equals` or `min`, any non-zero value is true."""

    column: _StrictColumnRef
    equals: Annotated[tuple[float | str, ...], AS_LIST] = ()
    min: float | None = None


class ValueMap(ConfigModel):
    """The keys that signals and raters share: missing-value markers, and words that represent numbers."""

    missing: Annotated[tuple[float | str, ...], AS_LIST] = ()
    words: dict[str, float] = Field(default_factory=dict)


class SignalMap(ValueMap):
    """One entry of the `signals` table."""

    column: Annotated[tuple[_StrictColumnRef, ...], AS_LIST] = ()  # Several columns are averaged.
    element: Annotated[tuple[_Ordinal, ...], AS_LIST] = ()  # Of a cell that is a list, counted from 1.
    magnitude: bool = False  # The columns or elements are a vector's components.
    constant: float | None = None
    valid: Annotated[tuple[Annotated[FlagMap, _EXPAND_SHORTHAND], ...], AS_LIST] = ()
    unit: _Unit | None = None
    sign: Literal[1, -1] = 1
    scale: float = 1
    offset: float = 0
    wrap: bool = False
    nobody: _Numbers = ()  # Gap values that mean that there is no vehicle.
    present: Annotated[FlagMap, _EXPAND_SHORTHAND] | None = None
    origin: Literal["centre", "right-line", "left-line", "right-edge"] = "centre"
    open: _PositiveFloat | None = None
    closed: float = 0

    @model_validator(mode="after")
    def _validate_consistency(self) -> Self:
        if self.constant is not None and self.model_fields_set - {"constant", "unit"}:
            raise ValueError("constant cannot be combined with any key other than unit")
        if len(self.valid) > 1 and len(self.valid) != len(self.column):
            raise ValueError("valid takes one flag, or one for each column")
        if self.unit not in RELATIVE_EYE_UNITS and (self.open or self.closed):
            raise ValueError(f"open and closed need one of the units {', '.join(RELATIVE_EYE_UNITS)}")
        if self.open is not None and self.open <= self.closed:
            raise ValueError(f"open ({self.open:g}) must be greater than closed ({self.closed:g})")
        return self

    def get_source_columns(self, name: str) -> tuple[ColumnRef, ...]:
        """Return the columns to read for the signal `name`: by default `name`, and none for a constant."""
        return self.column or ((name,) if self.constant is None else ())


class RaterMap(ValueMap):
    """One entry of the `labels` table: a column of drowsiness ratings."""

    column: _StrictColumnRef
    scale: Literal["label", "kss", "sss", "eeg-ratio"] = "label"
    thresholds: Annotated[_Numbers, Field(min_length=1, max_length=2)] | None = None
    applies: Literal["after", "before"] = "after"

    @model_validator(mode="after")
    def _validate_thresholds(self) -> Self:
        if self.thresholds and self.scale != "label":
            raise ValueError("give a scale or thresholds, not both")
        if self.thresholds and self.thresholds[0] > self.thresholds[-1]:
            raise ValueError(f"thresholds must be in ascending order, got {list(self.thresholds)}")
        return self


class FileMap(ConfigModel):
    """The keys that describe one file."""

    separator: Literal[",", ";", "\t", "|", " ", ":"] | None = None
    decimal: Literal[".", ","] | None = None
    sheet: StrictStr | _Ordinal | None = None
    select: Annotated[tuple[Annotated[FlagMap, _EXPAND_SHORTHAND], ...], AS_LIST] = ()
    time: Annotated[TimeMap, _EXPAND_SHORTHAND] = Field(default_factory=TimeMap)
    signals: dict[str, Annotated[SignalMap, _EXPAND_SHORTHAND]] = Field(default_factory=dict)
    labels: dict[str, Annotated[RaterMap, _EXPAND_SHORTHAND]] = Field(default_factory=dict)
    ignore: Annotated[tuple[str, ...], AS_LIST] = ()

    @field_validator("signals")
    @classmethod
    def _validate_signals(cls, signals: dict[str, SignalMap]) -> dict[str, SignalMap]:
        for name, signal_map in signals.items():
            if name == TIME_COLUMN:
                raise ValueError(f"{TIME_COLUMN} is mapped by the key 'time', above [signals]")
            if name not in COLUMN_SPECS:
                raise ValueError(f"unknown signal '{name}'; {format_suggestion(name, COLUMN_SPECS)}")
            _validate_unit(name, signal_map.unit)
            if (signal_map.open or signal_map.closed) and name != "eye_openness":
                raise ValueError(f"{name}: only eye_openness takes 'open' or 'closed'")
            if signal_map.wrap and not name.endswith("_deg"):
                raise ValueError(f"{name}: only an angle takes 'wrap'")
            if signal_map.origin != "centre" and name != "lateral_offset_m":
                raise ValueError(f"{name}: only lateral_offset_m has an origin")
            if (signal_map.nobody or signal_map.present) and name not in GAP_SIGNALS:
                raise ValueError(f"{name}: only a gap takes 'nobody' or 'present'")
        return signals

    def list_columns(self) -> list[ColumnRef]:
        """Return every column that `signals` and `labels` refer to."""
        columns = [rater.column for rater in self.labels.values()]
        for name, signal_map in self.signals.items():
            columns += signal_map.get_source_columns(name)
            columns += [flag.column for flag in (*signal_map.valid, signal_map.present) if flag]
        return columns


class JoinedFileMap(FileMap):
    """One `[[join]]` table."""

    path: str  # Relative to the log. {stem} is replaced by the log's name without its extension.

    def get_path(self, log_path: Path) -> Path:
        """Return the path of the file that is joined to the log at `log_path`."""
        stem = Path(log_path.name.removesuffix(".gz")).stem
        return log_path.parent / self.path.replace("{stem}", stem)


class LogMap(FileMap):
    """A whole map file: the map of the log itself, and those of the joined files."""

    format: int = MAP_FORMAT_VERSION
    label_rule: LabelRule | None = None
    join: Annotated[tuple[JoinedFileMap, ...], AS_LIST, Field(max_length=MAX_JOINED_FILES)] = ()

    @model_validator(mode="after")
    def _validate_label_sources(self) -> Self:
        file_maps: list[FileMap] = [self, *self.join]
        rater_count = sum(len(file_map.labels) for file_map in file_maps)
        if rater_count > 1 and not self.label_rule:
            raise ValueError('several labels need label_rule = "vote" or "agree", above the first table')
        if self.label_rule and not rater_count:
            raise ValueError("label_rule has no effect without [labels]")
        if rater_count and any("label" in file_map.signals for file_map in file_maps):
            raise ValueError("give signals.label or [labels], not both")
        return self


def load_map(path: Path) -> LogMap:
    """Read the map file at `path`. Raises InputError if it is invalid or has a newer format."""
    data = read_toml(path, "map")
    validate_format_version(data, MAP_FORMAT_VERSION, path)
    return validate_config(LogMap, data, path)


def _validate_unit(name: str, unit: str | None) -> None:
    units = list_units(name)
    if unit is not None and unit not in units:
        hint = f"its units are {', '.join(units)}" if units else "it has no unit"
        raise ValueError(f"{name} cannot be in '{unit}'; {hint}")
