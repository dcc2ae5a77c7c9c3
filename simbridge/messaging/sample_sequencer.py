"""Validate a client's timestamps, so that a wrong one cannot block the samples that follow it."""

import logging
import math

from simbridge.core.errors import InputError
from simbridge.messaging.protocol import SampleRequest

MAX_TIME_STEP_S = 600  # Other clients wait while every tick within a step is processed.
_MAX_REGULAR_STEP_S = 1.5  # Times in milliseconds exceed this at any rate up to 666 Hz.
_RESYNC_DURATION_S = 1.0

logger = logging.getLogger("simbridge")


class SampleSequencer:
    """Releases the samples of the vehicle `name` with increasing times.

    The monitor cannot rewind, so a sample that jumps ahead of wall time is deferred: a later timestamp
    confirms it, and an earlier one discards it. A clock that steps back and then runs regularly is
    resynchronized.

    Attributes:
        offset_s: Added to the client's times. It is zero until the clock is resynchronized.
    """

    def __init__(self, name: str) -> None:
        self.offset_s = 0.0
        self._name = name
        self._released_time_s = self._released_arrival_s = math.nan
        self._received_time_s = self._rewind_start_s = math.nan
        self._deferred: SampleRequest | None = None
        self._has_regular_step = False

    def push_sample(self, sample: SampleRequest, arrival_s: float) -> list[SampleRequest]:
        """Return the zero to two samples that `sample`, received at wall time `arrival_s`, releases.

        Raises:
            InputError: `sample.time_s` does not increase, exceeds the step limit, or is not in seconds.
        """
        time_s = sample.time_s
        interval_s, self._received_time_s = time_s - self._received_time_s, time_s
        is_regular = 0 < interval_s <= _MAX_REGULAR_STEP_S
        if time_s - self._released_time_s > MAX_TIME_STEP_S:
            raise InputError(
                f"time_s jumps from {self._released_time_s} to {time_s}, over the limit of "
                f"{MAX_TIME_STEP_S} s; give time in seconds, and after a longer pause end the drive and "
                "start another"
            )
        if time_s <= self._released_time_s:
            if not is_regular or math.isnan(self._rewind_start_s):
                self._rewind_start_s = time_s
            if time_s - self._rewind_start_s < _RESYNC_DURATION_S:
                raise InputError(f"time_s must increase, but {time_s} follows {self._released_time_s}")
            logger.warning("%s: time_s stepped back from %s to %s", self._name, self._released_time_s, time_s)
            self.offset_s += self._released_time_s - time_s + interval_s
        self._rewind_start_s = math.nan
        self._has_regular_step |= is_regular

        released = []
        if self._deferred and time_s > self._deferred.time_s:
            if not self._has_regular_step:
                raise InputError(
                    f"time_s advances by {interval_s:g} per sample, as if in milliseconds; give time in "
                    "seconds, with at least one sample per second"
                )
            released.append(self._release_sample(self._deferred, arrival_s))
        lead_s = time_s - self._released_time_s - (arrival_s - self._released_arrival_s)
        self._deferred = sample if lead_s > _MAX_REGULAR_STEP_S else None
        return released if self._deferred else [*released, self._release_sample(sample, arrival_s)]

    def _release_sample(self, sample: SampleRequest, arrival_s: float) -> SampleRequest:
        self._released_time_s, self._released_arrival_s = sample.time_s, arrival_s
        if self.offset_s:
            return sample.model_copy(update={"time_s": sample.time_s + self.offset_s})
        return sample
