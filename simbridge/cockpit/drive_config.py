"""The configuration of one drive with a human driver."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypedDict

from simbridge.cockpit.kss_prompt import KssSchedule
from simbridge.core.config import flatten_table
from simbridge.core.errors import InputError, Parameter
from simbridge.core.events import SENSORS
from simbridge.monitor.context import Context
from simbridge.monitor.model_set import ModelSet
from simbridge.monitor.plugins.loader import PluginSpec
from simbridge.scenario.schema import Scenario
from simbridge.simulation.config import SimulationConfig
from simbridge.simulation.initialization import create_context
from simbridge.simulation.session import SimulationSession

type DriveRole = Literal["practice", "baseline", "condition"]

_VIRTUAL_DRIVER_KEYS = ("driver", "environment.monotony")
_DRY_RUN_DURATION_S = 1.0


class StudyLabel(TypedDict):
    """The `study` entry of run.json."""

    name: str
    participant: str
    number: int  # The participant's number, which selects the order of conditions.
    drive: str
    role: DriveRole
    position: int  # The drive's position in that order, from 1.
    design: str  # The hash of the study's design.


@dataclass(frozen=True)
class DriveConfig:
    """The scenario, models and procedure of one drive."""

    scenario: Scenario
    model_set: ModelSet
    title: str  # Shown to the participant, so it must not reveal the condition.
    seed: int = 0
    muted: bool = False
    instructions: str = ""
    ratings: KssSchedule | None = None
    sham_alerts: Sequence[tuple[float, str]] = ()  # The time in seconds, and a key of ALERTS_BY_NAME.
    context_overrides: Mapping[str, object] = field(default_factory=dict)  # Fields of the monitor's Context.
    study_label: StudyLabel | None = None
    baseline_note: str = ""  # Shown by the pre-flight check.
    plugins: Sequence[PluginSpec] = ()

    def create_context(self, *, has_wheel: bool, has_eye_source: bool) -> Context:
        """Return the monitor's context for a human driver, given `has_wheel` and `has_eye_source`.

        The scenario's sleep history and time of day describe its virtual driver, so they are replaced.
        """
        now = datetime.datetime.now()
        human_fields = {
            "slept_h": None,
            "awake_h": None,
            "time_of_day_h": now.hour + now.minute / 60,
            "keyboard": not has_wheel,
            "eyes_verified": False,
            "sensors": tuple(sensor for sensor in SENSORS if has_eye_source or sensor != "eyes"),
        }
        context = create_context(self.scenario, self.model_set, muted=self.muted)
        return context.model_copy(update={**human_fields, **self.context_overrides})

    def execute_dry_run(self) -> None:
        """Simulate one unrecorded second, to raise configuration errors and load compiled code in advance."""
        scenario = Scenario() if self.scenario.road.town else self.scenario  # A town needs a CARLA server.
        config = SimulationConfig(model_set=self.model_set, plugins=self.plugins, has_virtual_driver=False)
        with SimulationSession(scenario, self.seed, config) as session:
            while session.is_running and session.time_s < _DRY_RUN_DURATION_S:
                session.advance_tick({})


def validate_human_drive_overrides(overrides: Mapping[str, object], source: str | Parameter) -> None:
    """Raise InputError, prefixed with `source`, if `overrides` configure the virtual driver."""
    for key, _ in flatten_table(overrides):
        if key.startswith(_VIRTUAL_DRIVER_KEYS):
            raise InputError(t"{source}: '{key}' would have no effect with a human driver")
