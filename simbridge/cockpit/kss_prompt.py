"""Karolinska Sleepiness Scale (KSS) prompts, which the driver answers without stopping."""

from dataclasses import dataclass
from typing import Self

from pydantic import Field, model_validator

from simbridge.core.config import ConfigModel, validate_config
from simbridge.core.errors import InputError, Parameter
from simbridge.core.signals import RATING_PERIOD_S

KSS_LABELS = (
    "Extremely alert",
    "Very alert",
    "Alert",
    "Rather alert",
    "Neither alert nor sleepy",
    "Some signs of sleepiness",
    "Sleepy, no effort to stay awake",
    "Sleepy, some effort to stay awake",
    "Very sleepy, fighting sleep",
)
_NEUTRAL_RATING = 5


@dataclass
class KssPrompt:
    """An open prompt. It starts without a `selection`, because the previous rating would anchor the next."""

    start_time_s: float
    selection: int | None = None

    def move_selection(self, step: int) -> None:
        """Move the selection by `step` within the scale. The first call selects the neutral rating."""
        if self.selection is None:
            self.selection = _NEUTRAL_RATING
        else:
            self.selection = min(max(self.selection + step, 1), len(KSS_LABELS))


class KssSchedule(ConfigModel):
    """A prompt opens every `every_s`, and times out after `answer_s`."""

    every_s: float = Field(default=RATING_PERIOD_S, ge=2)
    answer_s: float = Field(default=20, ge=1)

    @model_validator(mode="after")
    def _validate_no_overlap(self) -> Self:
        if self.answer_s >= self.every_s:
            raise ValueError("answer_s must be shorter than every_s")
        return self

    def compute_prompt_times_s(self, duration_s: float) -> list[float]:
        """Return the prompts' start times. None is later than `duration_s - answer_s`."""
        count = int(duration_s / self.every_s)
        return [min(number * self.every_s, duration_s - self.answer_s) for number in range(1, count + 1)]


def create_kss_schedule(every_s: float, duration_s: float) -> KssSchedule:
    """Return a schedule with the period `every_s`. Raises InputError if that exceeds `duration_s`."""
    parameter = Parameter("every_s", option="--kss-every")
    if every_s > duration_s:
        raise InputError(t"{parameter} would have no effect: the drive ends at {duration_s:g} s")
    fields = {"every_s": every_s, "answer_s": min(KssSchedule().answer_s, every_s / 2)}
    return validate_config(KssSchedule, fields, parameter)
