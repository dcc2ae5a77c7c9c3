"""A known drive gives the same signals in any layout, unit and encoding, or an error if it is damaged."""

import random

import numpy as np
import pytest

from simbridge.core.errors import InputError
from tests.log_import.fuzz import FUZZ_TARGETS, run_case
from tests.log_import.random_logs import DRIVE, TIME_S, create_random_log


def assert_equals_drive(samples):
    np.testing.assert_allclose(samples["time_s"], TIME_S, atol=1e-5)
    for name in samples.columns[1:]:
        np.testing.assert_allclose(samples[name], DRIVE[name], atol=1e-4)


@pytest.mark.parametrize("seed", range(80))
def test_random_layout_gives_the_drive(import_log, seed):
    log = create_random_log(random.Random(seed))
    if log.is_damaged:
        with pytest.raises(InputError, match=r"line \d+"):
            import_log(log.content, log.map_text)
        return
    samples = import_log(log.content, log.map_text).samples
    assert samples.width == 1 + len(DRIVE)
    assert_equals_drive(samples)

    if log.states_units:
        try:
            samples = import_log(log.content).samples  # Its names may be simbridge's.
        except InputError as error:
            samples = import_log(log.content, str(error).split("\n\n", 1)[1]).samples
            assert samples.width == 1 + len(DRIVE)
        assert_equals_drive(samples)


@pytest.mark.parametrize("target", FUZZ_TARGETS)
def test_fuzzed_input_gives_valid_log_or_input_error(tmp_path, target):
    assert {run_case(target, seed, tmp_path) for seed in range(40)} == {"read", "refused"}
