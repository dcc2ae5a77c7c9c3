"""Combine the drowsiness ratings of several raters into one label: 0 alert, 0.5 intermediate, 1 drowsy."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from simbridge.log_import.mapping import LabelRule, RaterMap


class _RatingScale(NamedTuple):
    value_range: tuple[float, float]
    thresholds: tuple[float, float]  # The lowest intermediate rating and the lowest drowsy rating.


# The thresholds follow Sun 2015, section 4.2.
_RATING_SCALES = {
    "label": _RatingScale((0, 1), (0.25, 0.75)),
    "kss": _RatingScale((1, 9), (6, 8)),
    "sss": _RatingScale((1, 7), (3, 6)),
    "eeg-ratio": _RatingScale((0, math.inf), (3, 4)),
}
_DAZA_KSS_THRESHOLDS = (7, 8)  # Daza counts KSS 6 as alert, and excludes KSS 7.


def is_outside_scale(ratings: pl.Series, rater: RaterMap) -> pl.Series:
    """Return whether each of `ratings` is outside the scale of `rater`; null for a missing rating."""
    low, high = (-math.inf, math.inf) if rater.thresholds else _RATING_SCALES[rater.scale].value_range
    return ~ratings.fill_nan(None).is_between(low, high)


def convert_ratings(ratings: pl.Series, rater: RaterMap, rule: LabelRule | None) -> NDArray[np.float64]:
    """Convert one rater's ratings to a label for every row.

    Args:
        ratings: Null rows take the previous rating, or the next one if `rater.applies` is "before".
        rater: Provides the scale or the thresholds.
        rule: "agree" selects Sun's KSS thresholds, and any other value Daza's.

    Returns:
        0, 0.5 or 1 for each row, or NaN where no rating applies.
    """
    if rater.thresholds:
        thresholds = rater.thresholds
    elif rater.scale == "kss" and rule != "agree":
        thresholds = _DAZA_KSS_THRESHOLDS
    else:
        thresholds = _RATING_SCALES[rater.scale].thresholds
    filled = (ratings.forward_fill() if rater.applies == "after" else ratings.backward_fill()).to_numpy()
    return np.where(np.isnan(filled), np.nan, np.mean([filled >= value for value in thresholds], axis=0))


def combine_labels(labels_by_rater: list[NDArray[np.float64]], rule: LabelRule | None) -> NDArray[np.float64]:
    """Combine `labels_by_rater` row by row, with NaN where `rule` gives no result.

    "vote" (Daza) takes the majority of alert against drowsy, and other labels abstain. Otherwise (Sun) all
    raters must have the same label.
    """
    labels = np.array(labels_by_rater)
    if rule == "vote":
        drowsy_margin = np.sum(labels == 1, axis=0) - np.sum(labels == 0, axis=0)
        return np.where(drowsy_margin == 0, np.nan, drowsy_margin > 0)
    return np.where(np.all(labels == labels[0], axis=0), labels[0], np.nan)
