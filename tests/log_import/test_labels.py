import math

import numpy as np
import pytest

from tests.log_import.log_fixtures import format_log

NAN = math.nan


RATERS_MAP = """
[labels]
self = { column = "self_rating", scale = "kss" }
observer = "observed"
eeg = { column = "ratio", scale = "eeg-ratio" }
"""


@pytest.mark.parametrize(
    ("rule", "expected"),
    [("vote", [0, 0, 0, NAN, 1, 1]), ("agree", [0, NAN, 0.5, NAN, NAN, 1])],
)
def test_raters_are_combined_by_rule(import_log, rule, expected):
    text = format_log(
        speed_mps=[20] * 6,
        self_rating=[3, "", 6, 7, 8, ""],
        observed=["alert", "drowsy", 0.5, 0, "", "drowsy"],
        ratio=[2.9, 2, 3, 4, 5, 4],
    )
    np.testing.assert_array_equal(
        import_log(text, f'label_rule = "{rule}"' + RATERS_MAP).samples["label"], expected
    )


def test_rating_can_apply_to_preceding_rows(import_log):
    text = format_log(speed_mps=[20] * 4, score=["", 1, 4, ""])
    samples = import_log(
        text, 'labels.video = { column = "score", thresholds = 3, applies = "before" }'
    ).samples
    np.testing.assert_array_equal(samples["label"], [0, 0, 1, NAN])


def test_rater_column_is_not_also_read_as_kss(import_log):
    text = format_log(speed_mps=[30] * 4, KSS=[5, 5, 8, 8])
    samples = import_log(text, 'labels.self = { column = "KSS", scale = "kss", applies = "before" }').samples
    assert "label" in samples and "kss" not in samples
