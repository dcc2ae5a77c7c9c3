"""Results of a suite's checks and comparisons, as stored in suite.json."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

type CheckKind = Literal["error", "run", "population", "event", "study", "gate", "behaviour"]
type ComparisonKind = Literal["study", "baseline"]
type ComparisonVerdict = Literal["better", "worse", "changed", "unclear", "same"]


class RunId(NamedTuple):
    """Identifier of one run in a suite: the case name and the seed."""

    case: str
    seed: int


@dataclass(frozen=True)
class CheckResult:
    """The result of one check.

    Attributes:
        case: Name of the checked case.
        kind: Category of the check.
        text: The expectation. It is also the test name in junit.xml, so keep it stable across releases.
        passed: Whether the expectation was met.
        detail: What was measured.
        failures: Failure description by seed, worst run first. Empty if the check passed.
        metric: Name of the checked metric, if any.
        min: Lower bound that the report draws on the metric's distribution, if any.
        max: Upper bound that the report draws on the metric's distribution, if any.
    """

    case: str
    kind: CheckKind
    text: str
    passed: bool
    detail: str
    failures: dict[int, str] = field(default_factory=dict)
    metric: str | None = None
    min: float | None = None
    max: float | None = None


@dataclass(frozen=True)
class Comparison:
    """A metric's mean in `case` against its mean in `reference`. The field names are keys of suite.json.

    `runs` is the sample size (the number of pairs if `paired`). `low` and `high` bound the confidence
    interval of `difference`, and are None if the sample is too small to estimate it.
    """

    kind: ComparisonKind
    title: str
    case: str
    reference: str
    metric: str
    paired: bool
    runs: int
    reference_mean: float
    mean: float
    difference: float
    low: float | None
    high: float | None
    confidence: float
    verdict: ComparisonVerdict
