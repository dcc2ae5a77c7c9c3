"""Sampling of individual driver traits."""

import numpy as np

from simbridge.driver.traits import sample_traits


def test_fixed_propensity_changes_no_other_trait():
    sampled, fixed = sample_traits(7, None), sample_traits(7, "radical")
    assert [key for key in sampled if not np.array_equal(sampled[key], fixed[key])] in ([], ["propensity"])
    assert sampled["position_error_scale"] != sample_traits(8, None)["position_error_scale"]
