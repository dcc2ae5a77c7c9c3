"""Score a driver drowsiness and attention warning (DDAW) against KSS ratings, after EU 2021/1341.

The rules are second-hand or recalled, not compared with the official text: a score is no claim of conformity.
"""

import bisect
import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from simbridge.core.signals import RATING_PERIOD_S

WARNING_ALLOWED_KSS, WARNING_REQUIRED_KSS = 7, 8
MIN_PARTICIPANT_COUNT = 10
MEAN_SENSITIVITY_THRESHOLD, LOWER_BOUND_THRESHOLD = 0.4, 0.2
_Z_90 = 1.645


class Rating(NamedTuple):
    """A sleepiness rating. `kss` is NaN if the prompt was not answered."""

    time_s: float
    kss: float


class OutcomeKind(StrEnum):
    TRUE_POSITIVE = "true positive"
    MISS = "miss"
    FALSE_ALERT = "false alert"
    OUTLIER = "outlier"
    UNDECIDED = "undecided"
    EXCLUDED = "excluded"


class WarningOutcome(NamedTuple):
    """The classification of one warning, or of one rise to KSS 8 without a warning."""

    time_s: float
    kind: OutcomeKind
    reason: str


@dataclass(frozen=True)
class DriveScore:
    """The score of one drive.

    Attributes:
        outcomes: In time order.
        alert_s: The time between ratings under 7, in which any warning is a false alert.
        lead_s: From the true positive to the first rating of 8; negative if the warning came later.
    """

    outcomes: list[WarningOutcome]
    alert_s: float = 0.0
    lead_s: float | None = None

    def count_outcomes(self, kind: OutcomeKind) -> int:
        """Return the number of outcomes of `kind`."""
        return sum(outcome.kind == kind for outcome in self.outcomes)


@dataclass(frozen=True)
class PopulationScore:
    """The score of one warning method over all participants. The fields are the columns of results.csv.

    `participants` counts those with a true positive or a miss; `passed` is None if they are too few.
    """

    participants: int
    true_positives: int
    misses: int
    mean_sensitivity: float | None
    lower_bound: float | None
    passed: bool | None
    false_alerts: int
    alert_hours: float
    false_alerts_per_h: float | None
    median_lead_s: float | None


def score_drive(ratings: Sequence[Rating], warning_times_s: Sequence[float]) -> DriveScore:
    """Classify the `warning_times_s` of one drive against its `ratings`. Both must be in time order."""
    if all(math.isnan(rating.kss) for rating in ratings):
        return DriveScore([WarningOutcome(0.0, OutcomeKind.EXCLUDED, "the drive has no sleepiness rating")])
    warnings = [_classify_warning(ratings, time_s) for time_s in warning_times_s]
    true_positive_s = min(
        (warning.time_s for warning in warnings if warning.kind == OutcomeKind.TRUE_POSITIVE),
        default=math.inf,
    )
    rises = _classify_rises(ratings, true_positive_s)
    if exclusions := [rise for rise in rises if rise.kind == OutcomeKind.EXCLUDED]:
        return DriveScore(exclusions[:1])
    # Sensitivity disregards what follows a true positive. The false-alert rate is an addition to the
    # regulation, and covers the whole drive.
    warnings = [
        warning
        for warning in warnings
        if warning.time_s <= true_positive_s or warning.kind == OutcomeKind.FALSE_ALERT
    ]
    drowsy_s = min(
        (rating.time_s for rating in ratings if rating.kss >= WARNING_REQUIRED_KSS), default=math.inf
    )
    alert_s = sum(
        rating.time_s - (ratings[index - 1].time_s if index else 0.0)
        for index, rating in enumerate(ratings)
        if _is_alert_interval(ratings, index)
    )
    lead_s = drowsy_s - true_positive_s
    return DriveScore(sorted(warnings + rises), alert_s, lead_s if math.isfinite(lead_s) else None)


def _is_alert_interval(ratings: Sequence[Rating], index: int) -> bool:
    """Return whether the driver is known to be alert in the interval that ends at `ratings[index]`."""
    bounding_ratings = ratings[max(index - 1, 0) : index + 1]
    return index < len(ratings) and all(rating.kss < WARNING_ALLOWED_KSS for rating in bounding_ratings)


def _classify_warning(ratings: Sequence[Rating], time_s: float) -> WarningOutcome:
    index = bisect.bisect_right(ratings, time_s, key=lambda rating: rating.time_s)
    previous_kss = ratings[index - 1].kss if index else None
    next_kss = ratings[index].kss if index < len(ratings) else None
    if any(kss and kss >= WARNING_ALLOWED_KSS for kss in (previous_kss, next_kss)):
        kind = OutcomeKind.TRUE_POSITIVE
    else:
        kind = OutcomeKind.FALSE_ALERT if _is_alert_interval(ratings, index) else OutcomeKind.UNDECIDED
    interval = f"{_format_rating(previous_kss, 'the start')} and {_format_rating(next_kss, 'the end')}"
    return WarningOutcome(time_s, kind, f"a warning between {interval}")


def _classify_rises(ratings: Sequence[Rating], true_positive_s: float) -> list[WarningOutcome]:
    """Classify each rise to KSS 8 whose next rating comes no later than `true_positive_s`."""
    outcomes, is_miss_counted = [], False
    for rating, next_rating in zip(ratings, [*ratings[1:], None], strict=True):
        if true_positive_s < (next_rating.time_s if next_rating else math.inf):
            break
        if rating.kss < WARNING_REQUIRED_KSS:
            is_miss_counted = False
        if is_miss_counted or not rating.kss >= WARNING_REQUIRED_KSS:
            continue
        next_kss = next_rating.kss if next_rating else None
        if next_kss is None or math.isnan(next_kss):
            kind, explanation = OutcomeKind.UNDECIDED, "nothing confirms it"
        elif next_kss >= WARNING_REQUIRED_KSS:
            kind, explanation, is_miss_counted = OutcomeKind.MISS, "the driver stayed drowsy", True
        elif next_kss >= WARNING_ALLOWED_KSS:
            kind, explanation = OutcomeKind.OUTLIER, "it counts as a true negative"
        else:
            kind, explanation = OutcomeKind.EXCLUDED, "the drive's ratings are taken as unreliable"
        reason = f"KSS {rating.kss:g} with no warning, then {_format_rating(next_kss, 'the end')}"
        outcomes.append(WarningOutcome(rating.time_s, kind, f"{reason}: {explanation}"))
    return outcomes


def _format_rating(kss: float | None, default: str) -> str:
    if kss is None:
        return default
    return "a missed rating" if math.isnan(kss) else f"KSS {kss:g}"


def generate_timer_warnings(start_s: float, duration_s: float) -> list[float]:
    """Return the times of a naive baseline: one warning per rating period from `start_s` to `duration_s`."""
    warning_count = math.ceil((duration_s - start_s) / RATING_PERIOD_S)
    return [start_s + index * RATING_PERIOD_S for index in range(warning_count)]


def _count_outcomes(drive_scores: Sequence[DriveScore], kind: OutcomeKind) -> int:
    return sum(drive_score.count_outcomes(kind) for drive_score in drive_scores)


def _compute_sensitivity(drive_scores: Sequence[DriveScore]) -> float | None:
    true_positive_count = _count_outcomes(drive_scores, OutcomeKind.TRUE_POSITIVE)
    positive_count = true_positive_count + _count_outcomes(drive_scores, OutcomeKind.MISS)
    return true_positive_count / positive_count if positive_count else None


def score_population(scores_by_participant: Mapping[str, Sequence[DriveScore]]) -> PopulationScore:
    """Apply the acceptance criterion to `scores_by_participant`. Each participant has the same weight."""
    drive_scores = [drive_score for scores in scores_by_participant.values() for drive_score in scores]
    sensitivities = [
        value for value in map(_compute_sensitivity, scores_by_participant.values()) if value is not None
    ]
    mean = lower_bound = passed = None
    if sensitivities:
        mean = statistics.mean(sensitivities)
        if len(sensitivities) > 1:
            lower_bound = mean - _Z_90 * statistics.stdev(sensitivities) / math.sqrt(len(sensitivities))
            if len(sensitivities) >= MIN_PARTICIPANT_COUNT:
                passed = mean > MEAN_SENSITIVITY_THRESHOLD or lower_bound > LOWER_BOUND_THRESHOLD
    false_alert_count = _count_outcomes(drive_scores, OutcomeKind.FALSE_ALERT)
    alert_hours = sum(drive_score.alert_s for drive_score in drive_scores) / 3600
    leads_s = [drive_score.lead_s for drive_score in drive_scores if drive_score.lead_s is not None]
    return PopulationScore(
        participants=len(sensitivities),
        true_positives=_count_outcomes(drive_scores, OutcomeKind.TRUE_POSITIVE),
        misses=_count_outcomes(drive_scores, OutcomeKind.MISS),
        mean_sensitivity=mean,
        lower_bound=lower_bound,
        passed=passed,
        false_alerts=false_alert_count,
        alert_hours=alert_hours,
        false_alerts_per_h=false_alert_count / alert_hours if alert_hours else None,
        median_lead_s=statistics.median(leads_s) if leads_s else None,
    )
