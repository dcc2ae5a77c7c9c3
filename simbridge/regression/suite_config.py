"""Schema of a suite file: cases, their expectations, and the gate against a baseline."""

import math
import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from simbridge.core.config import AS_LIST, ConfigModel, flatten_table
from simbridge.core.errors import format_suggestion
from simbridge.core.events import KINDS_BY_LABEL, MONITOR_KINDS
from simbridge.scenario.script_config import ACTIONS_BY_LABEL

SUITE_FILE_FORMAT_VERSION = 1
MAX_RUNS = 1_000_000
MAX_CASES = 10_000
# Sweep keys that set a field of the case. Any other sweep key sets a key of the scenario.
CASE_KEYS = ("scenario", "duration_s", "warnings", "model", "road")
_STATISTICS = ("run", "mean", "median", "sum", "sd")

# Makes `driver.kss = 3` (a nested table) equivalent to `"driver.kss" = 3`.
_FLATTEN_KEYS = BeforeValidator(
    lambda table: dict(flatten_table(table)) if isinstance(table, dict) else table
)
# Makes `after = "lapse"` equivalent to `after = { kind = "lapse" }`.
_KIND_SHORTHAND = BeforeValidator(lambda value: {"kind": value} if isinstance(value, str) else value)

RunFraction = Annotated[float, Field(gt=0, le=1)]
Seed = Annotated[int, Field(strict=True, ge=0, lt=2**62)]


def _validate_event_kind(kind: str) -> str:
    if kind not in KINDS_BY_LABEL:
        raise ValueError(f"unknown event kind '{kind}'; {format_suggestion(kind, KINDS_BY_LABEL)}")
    return kind


class Bounds(ConfigModel):
    """A closed interval. An omitted `min` or `max` leaves that side unbounded."""

    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _validate_interval(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("min, max or both are required")
        if self.low > self.high:
            raise ValueError(f"min ({self.low:g}) must not exceed max ({self.high:g})")
        return self

    @property
    def low(self) -> float:
        """The lower bound, or negative infinity."""
        return -math.inf if self.min is None else self.min

    @property
    def high(self) -> float:
        """The upper bound, or infinity."""
        return math.inf if self.max is None else self.max

    def __str__(self) -> str:
        if self.min is None or self.max is None:
            return f"at most {self.max:g}" if self.min is None else f"at least {self.min:g}"
        return f"exactly {self.min:g}" if self.min == self.max else f"from {self.min:g} to {self.max:g}"


class MetricExpectation(Bounds):
    """Bounds on a summary metric, per run (`of = "run"`) or on the statistic that `of` names."""

    of: str = "run"
    share: RunFraction = 1.0  # Minimum fraction of runs within the bounds.

    @model_validator(mode="after")
    def _validate_statistic(self) -> Self:
        if self.of not in _STATISTICS and not re.fullmatch(r"p\d\d?", self.of):
            raise ValueError(
                f"of must be one of {', '.join(_STATISTICS)} or a percentile such as p95, got '{self.of}'"
            )
        if self.of != "run" and self.share < 1:
            raise ValueError(f"share would have no effect with of = '{self.of}'; it applies to of = 'run'")
        return self


class EventFilter(ConfigModel):
    """Selects the events of one `kind`, optionally narrowed by `detail`, `level` and `value`."""

    kind: Annotated[str, AfterValidator(_validate_event_kind)]
    detail: str | None = None
    level: int | None = None
    value: Bounds | None = None

    @model_validator(mode="after")
    def _validate_detail_and_level(self) -> Self:
        kind = KINDS_BY_LABEL[self.kind]
        details = tuple(ACTIONS_BY_LABEL) if self.kind.startswith("script") else kind.detail_labels
        if self.detail is not None and self.detail not in details:
            raise ValueError(
                f"'{self.kind}' has no detail '{self.detail}'; {format_suggestion(self.detail, details)}"
            )
        max_level = kind.max_level if self.kind in MONITOR_KINDS else math.inf
        if self.level is not None and not 1 <= self.level <= max_level:
            raise ValueError(f"'{self.kind}' has no level {self.level}")
        return self


class EventExpectation(EventFilter):
    """Expects a number of matching events, or a response event to each trigger event that `after` selects.

    Here `value` does not filter. It bounds the value of the first matching event, or of each response.
    """

    count: Bounds | None = None
    time_s: Bounds | None = None
    after: Annotated[EventFilter, _KIND_SHORTHAND] | None = None
    within_s: Annotated[float, Field(ge=0)] | None = None
    not_before_s: float = Field(0, ge=0)
    share: RunFraction = 1.0

    @model_validator(mode="after")
    def _validate_key_combination(self) -> Self:
        if (self.after is None) != (self.within_s is None) or (self.not_before_s and self.after is None):
            raise ValueError("after and within_s require each other, and not_before_s requires both")
        if self.within_s is not None and self.not_before_s > self.within_s:
            raise ValueError(
                f"not_before_s ({self.not_before_s:g}) must not exceed within_s ({self.within_s:g})"
            )
        if self.after and (self.count or self.time_s):
            raise ValueError("count and time_s cannot be combined with after; use a separate expect_event")
        return self


class SweepComparison(ConfigModel):
    """A case's `compare` table: compares each value of the swept `key` with the first, paired by seed."""

    key: str
    metrics: tuple[str, ...] = ()
    expect: dict[str, Literal["better", "not worse"]] = Field(default_factory=dict)


class CaseTable(ConfigModel):
    """One `[[case]]` table. docs/regression.md describes the keys."""

    name: str | None = Field(None, min_length=1, max_length=200)
    scenario: str | None = None
    seeds: tuple[Seed, ...] = Field((0,), min_length=1, max_length=MAX_RUNS)
    duration_s: float | None = Field(None, gt=0)
    warnings: Literal["live", "muted"] | None = None
    model: Annotated[tuple[str, ...], AS_LIST] = ()
    road: str | None = None
    set: Annotated[dict[str, object], _FLATTEN_KEYS] = Field(default_factory=dict)
    sweep: Annotated[dict[str, Annotated[list[object], Field(min_length=1)]], _FLATTEN_KEYS] = Field(
        default_factory=dict
    )
    expect: dict[str, Annotated[tuple[MetricExpectation, ...], AS_LIST]] = Field(default_factory=dict)
    expect_event: Annotated[tuple[EventExpectation, ...], AS_LIST] = ()
    compare: SweepComparison | None = None

    @field_validator("seeds", mode="before")
    @classmethod
    def _expand_seed_count(cls, seeds: object) -> object:
        if isinstance(seeds, list | tuple):
            return seeds
        if type(seeds) is not int or not 1 <= seeds <= MAX_RUNS:
            raise ValueError(f"must be a list of seeds, or a count from 1 to {MAX_RUNS:,}, got {seeds!r:.40}")
        return tuple(range(seeds))

    @model_validator(mode="after")
    def _validate_key_combination(self) -> Self:
        if len(frozenset(self.seeds)) < len(self.seeds):
            raise ValueError("seeds contains a duplicate")
        if self.scenario is None and "scenario" not in self.sweep:
            raise ValueError("'scenario' is missing")
        for key in self.sweep:
            if key in self.set or (key in CASE_KEYS and key in self.model_fields_set):
                raise ValueError(f"'{key}' is both set and swept")
        if self.compare and len(self.sweep.get(self.compare.key, ())) < 2:
            raise ValueError(f"compare requires a sweep of '{self.compare.key}' over at least two values")
        return self


class MetricCriterion(ConfigModel):
    """Defines a regression of a metric: a change in the `worse` direction by more than `tolerance`."""

    worse: Literal["higher", "lower"] | None = None
    tolerance: float = Field(0, ge=0)


class GateConfig(ConfigModel):
    """The `[gate]` table. `false_alarm_rate` is the family-wise error rate of the whole suite."""

    false_alarm_rate: float = Field(0.01, gt=0, le=0.5)
    metrics: dict[str, MetricCriterion] | None = Field(None, min_length=1)


class SuiteFile(ConfigModel):
    """The top level of a suite file."""

    format: int = SUITE_FILE_FORMAT_VERSION
    description: str = ""
    case: tuple[CaseTable, ...] = Field(min_length=1, max_length=MAX_CASES)
    gate: GateConfig = Field(default_factory=GateConfig)
