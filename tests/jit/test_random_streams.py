"""The random streams, against published outputs and SciPy's distributions."""

import numpy as np
import pytest
from scipy import stats

from simbridge.jit import random_streams
from simbridge.jit.random_streams import RandomStream, sample_exponential, sample_normal, sample_uniform
from simbridge.jit.records import create_record


@pytest.fixture
def rng():
    with np.errstate(over="ignore"):
        yield create_record(RandomStream)


def test_stream_matches_published_splitmix64_outputs(rng):
    expected = [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]
    assert [random_streams._generate_bits(rng) for _ in expected] == expected


@pytest.mark.parametrize(
    ("sampler", "distribution"),
    [(sample_uniform, "uniform"), (sample_normal, "norm"), (sample_exponential, "expon")],
)
def test_samples_follow_their_distribution(rng, sampler, distribution):
    assert stats.kstest([sampler(rng) for _ in range(4000)], distribution).pvalue > 0.01
