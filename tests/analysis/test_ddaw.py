from math import nan

import pytest
from hypothesis import given
from hypothesis import strategies as st

from simbridge.analysis.ddaw import Rating, generate_timer_warnings, score_drive, score_population


def score_ratings(kss, warnings_min=()):
    """Score a drive whose `kss` ratings are at 0, 5, 10... minutes."""
    ratings = [Rating(300.0 * index, value) for index, value in enumerate(kss)]
    return score_drive(ratings, [60.0 * minute for minute in warnings_min])


@pytest.mark.parametrize(
    ("kss", "warnings_min", "expected"),
    [
        ([5, 6, 7], [7], [(7, "true positive")]),
        ([7, 6, 5], [2], [(2, "true positive")]),
        ([6, 8, 8, 9], [7, 12], [(7, "true positive")]),
        ([7, 8, 8], [], [(5, "miss")]),
        ([7, 9, 8, 9, 9], [], [(5, "miss")]),
        ([8, 8, 6, 9, 9], [], [(0, "miss"), (15, "miss")]),
        ([7, 8, 8, 9], [12], [(5, "miss"), (12, "true positive")]),
        ([6, 8, 7], [], [(5, "outlier")]),
        ([6, 8, 7, 8, 8], [], [(5, "outlier"), (15, "miss")]),
        ([4, 4, 8, 6, 8], [1, 17], [(10, "excluded")]),
        ([6, 7, 8, 5], [2], [(2, "true positive")]),
        ([6, 7, 8], [], [(10, "undecided")]),
        ([6, 8, nan, 8, 8], [], [(5, "undecided"), (15, "miss")]),
        ([5, nan, 5, 5], [2, 12, 16], [(2, "undecided"), (12, "false alert"), (16, "undecided")]),
        ([7, 6, 5, 5], [2, 12], [(2, "true positive"), (12, "false alert")]),
        ([3, 7, 7], [], []),
        ([nan, nan], [2], [(0, "excluded")]),
        ([], [2], [(0, "excluded")]),
    ],
)
def test_drive_outcomes(kss, warnings_min, expected):
    assert [
        (outcome.time_s / 60, outcome.kind) for outcome in score_ratings(kss, warnings_min).outcomes
    ] == expected


def test_outcome_reason_and_lead_time():
    drive_score = score_ratings([4, 5, 6, 7, 8], [12])
    assert drive_score.outcomes[0].reason == "a warning between KSS 6 and KSS 7"
    assert (drive_score.lead_s, drive_score.alert_s) == (480, 600)
    assert score_ratings([7, 8, 5]).outcomes[0].reason.startswith("KSS 8 with no warning, then KSS 5")


@given(st.lists(st.integers(1, 9), min_size=2, max_size=20))
def test_always_warn_baseline_has_no_miss_and_twelve_false_alerts_per_hour(kss):
    always_min = [time_s / 60 for time_s in generate_timer_warnings(0, 300 * (len(kss) - 1))]
    result = score_population({"a": [score_ratings(kss, always_min)]})
    assert (result.misses, result.true_positives) == (0, max(kss) >= 7)
    assert result.false_alerts_per_h in (None, pytest.approx(12))


def score_participants(true_positive_count, miss_count, late_warning_count=0):
    drives = (
        [score_ratings([7, 8], [2])] * true_positive_count
        + [score_ratings([8, 8])] * miss_count
        + [score_ratings([8, 8, 8], [7])] * late_warning_count
    )
    return score_population(
        {str(index): [drive] for index, drive in enumerate([*drives, score_ratings([3, 3])])}
    )


def test_criterion_uses_mean_or_lower_bound_over_ten_participants():
    assert score_participants(9, 0).passed is None
    assert score_participants(5, 5).passed is True
    four_of_ten = score_participants(4, 6)  # Expected: 0.4 - 1.645 * sqrt(2.4 / 9) / sqrt(10).
    assert (four_of_ten.participants, four_of_ten.mean_sensitivity, four_of_ten.passed) == (10, 0.4, False)
    assert four_of_ten.lower_bound == pytest.approx(0.1314, abs=1e-4)
    low_variance = score_participants(0, 3, late_warning_count=7)
    assert (low_variance.mean_sensitivity, low_variance.passed) == (pytest.approx(0.35), True)


def test_participants_have_equal_weight():
    result = score_population({"often": [score_ratings([7, 8], [2])] * 9, "once": [score_ratings([8, 8])]})
    assert result.mean_sensitivity == 0.5
