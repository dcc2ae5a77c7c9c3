"""Independent random streams: one SplitMix64 state for each source of randomness."""

import hashlib
import math

import numpy as np

from simbridge.jit.compiler import jit_inline
from simbridge.jit.records import Record, UInt64

_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_MULTIPLIER_1, _MULTIPLIER_2 = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_MASK_16 = np.uint64(0xFFFF)
_SUM_MEAN, _SUM_SD = 4 * 0xFFFF / 2, 0x10000 / math.sqrt(3)  # Of the sum of four uniform 16-bit integers.


class RandomStream(Record):
    """The state of one SplitMix64 generator."""

    state: UInt64


def derive_stream_state(seed: int, stream_name: str) -> int:
    """Hash `seed` and `stream_name` into a 64-bit initial state. Renaming a stream changes its samples."""
    return int.from_bytes(hashlib.blake2b(f"{stream_name} {seed}".encode(), digest_size=8).digest())


def create_generator(seed: int, stream_name: str) -> np.random.Generator:
    """Return the NumPy generator for `seed` and `stream_name`, for sampling outside compiled code."""
    return np.random.Generator(np.random.PCG64(derive_stream_state(seed, stream_name)))


@jit_inline
def _generate_bits(rng: RandomStream) -> np.uint64:
    rng.state += _GOLDEN_GAMMA
    bits = (rng.state ^ (rng.state >> np.uint64(30))) * _MULTIPLIER_1
    bits = (bits ^ (bits >> np.uint64(27))) * _MULTIPLIER_2
    return bits ^ (bits >> np.uint64(31))


@jit_inline
def sample_uniform(rng: RandomStream) -> float:
    """Sample the open interval (0, 1) uniformly from `rng`."""
    return (np.int64(_generate_bits(rng) >> np.uint64(12)) + 0.5) * 2.0**-52


@jit_inline
def sample_normal(rng: RandomStream) -> float:
    """Sample an approximately standard normal value from `rng`.

    The value is the standardized sum of the four 16-bit parts of one draw (Irwin-Hall), so it lies within
    3.5 SD and needs no logarithm.
    """
    bits = _generate_bits(rng)
    total = (bits & _MASK_16) + ((bits >> np.uint64(16)) & _MASK_16) + ((bits >> np.uint64(32)) & _MASK_16)
    return (np.int64(total + (bits >> np.uint64(48))) - _SUM_MEAN) * (1 / _SUM_SD)


@jit_inline
def sample_exponential(rng: RandomStream) -> float:
    """Sample the exponential distribution with mean 1 from `rng`."""
    return -math.log(sample_uniform(rng))


@jit_inline
def sample_lognormal(rng: RandomStream, median: float, log_sd: float) -> float:
    """Sample a log-normal value with this `median` from `rng`; `log_sd` is the SD of its logarithm."""
    return median * math.exp(log_sd * sample_normal(rng))


@jit_inline
def advance_ou_process(rng: RandomStream, value: float, step_ratio: float) -> float:
    """Return the next value of an Ornstein-Uhlenbeck process with mean 0 and SD 1.

    Args:
        rng: The source of the noise.
        value: The current value.
        step_ratio: The time step divided by the process's time constant.
    """
    return value * (1 - step_ratio) + math.sqrt(step_ratio * (2 - step_ratio)) * sample_normal(rng)
