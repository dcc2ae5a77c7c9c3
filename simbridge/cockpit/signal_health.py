"""Detection of absent and flat signals, for the pre-flight check and the operator's panel."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

type SignalActivity = Literal["absent", "flat", "waiting", "moving"]


@dataclass
class _SignalState:
    value: float = math.nan
    reference_value: float = math.nan  # The value at the last change.
    reference_time_s: float = 0.0
    has_changed: bool = False


class SignalActivityTracker:
    """Classifies signals by the time since their last change.

    Args:
        min_changes: By signal name, the difference that a change must exceed.
        initial_timeout_s: A signal is flat if its first change takes longer than this.
        timeout_s: The same limit for every later change.
    """

    def __init__(self, min_changes: Mapping[str, float], initial_timeout_s: float, timeout_s: float) -> None:
        self._min_changes, self._initial_timeout_s, self._timeout_s = (
            min_changes,
            initial_timeout_s,
            timeout_s,
        )
        self._states = {name: _SignalState() for name in min_changes}
        self._time_s = 0.0

    def add_sample(self, time_s: float, values: Mapping[str, float]) -> None:
        """Update every tracked signal from `values` at `time_s`. NaN means absent."""
        self._time_s = time_s
        for name, state in self._states.items():
            state.value = float(values[name])
            has_reference = not math.isnan(state.reference_value)
            if not has_reference or abs(state.value - state.reference_value) > self._min_changes[name]:
                state.has_changed = has_reference
                state.reference_value, state.reference_time_s = state.value, time_s

    def get_value(self, name: str) -> float:
        """Return the latest value of the signal `name`."""
        return self._states[name].value

    def get_activity(self, name: str) -> SignalActivity:
        """Classify the signal `name`. It is "waiting" until its first change or its initial timeout."""
        state = self._states[name]
        if math.isnan(state.value):
            return "absent"
        timeout_s = self._timeout_s if state.has_changed else self._initial_timeout_s
        if self._time_s - state.reference_time_s > timeout_s:
            return "flat"
        return "moving" if state.has_changed else "waiting"
