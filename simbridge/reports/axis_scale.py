"""Linear axes whose limits and ticks are round numbers."""

import math
from dataclasses import dataclass
from typing import Self

from simbridge.core.formatting import format_number


@dataclass(frozen=True)
class AxisScale:
    """An axis from `low` to `high`, with a tick every `step`."""

    low: float
    high: float
    step: float

    @classmethod
    def from_range(cls, low: float, high: float, max_steps: int) -> Self:
        """Cover `low` to `high` in `max_steps` steps. Rounding the limits outwards can add two more."""
        if high - low <= 1e-9 * max(abs(low), abs(high)):
            padding = abs(low) / 10 or 1.0
            low, high = low - padding, high + padding
        min_step = (high - low) / max_steps
        decade = 10.0 ** math.floor(math.log10(min_step))
        step = next(factor * decade for factor in (1, 2, 5, 10) if factor * decade >= min_step * (1 - 1e-9))
        return cls(math.floor(low / step) * step, math.ceil(high / step) * step, step)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """The value and the label of each tick."""
        indices = range(round(self.low / self.step), round(self.high / self.step) + 1)
        values = [self.step * index for index in indices]
        return [(value, format_number(value) if self.step >= 100 else f"{value:.10g}") for value in values]

    def to_percent(self, value: float) -> str:
        """Return the position of `value` on the axis as an SVG percentage."""
        return f"{100 * (value - self.low) / (self.high - self.low):.2f}%"
