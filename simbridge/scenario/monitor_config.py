"""Schema of the `[monitor]` table: models, alerts, interventions and the driver's self-report."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from simbridge.core.config import BOOL_AS_FLOAT, ConfigModel

Fraction = Annotated[float, Field(ge=0, le=1)]
Answer = Annotated[Fraction | None, BOOL_AS_FLOAT]


class AlertConfig(ConfigModel):
    """`[monitor.alerts]`: which alerts are enabled, and their thresholds. See docs/alerts.md."""

    distraction: bool = True
    drowsiness: bool = True
    eye_closure: bool = True
    forward_collision: bool = True
    lane_departure: bool = True
    sensor_lost: bool = True
    warn_at: Fraction = 0.6
    urgent_at: Fraction = 0.85
    hysteresis: Fraction = 0.2
    settle_s: float = Field(30, ge=0, le=3600)
    confirm_s: float = Field(10, ge=0, le=3600)
    remind_s: float = Field(300, ge=10, le=86_400)
    collision_ttc_s: float = Field(2.95, ge=2.6, le=6)
    adapt_collision_timing: bool = True

    @model_validator(mode="after")
    def _validate_threshold_order(self) -> Self:
        if not self.hysteresis < self.warn_at <= self.urgent_at:
            raise ValueError(
                f"warn_at ({self.warn_at:g}) must be above hysteresis ({self.hysteresis:g}), "
                f"and at most urgent_at ({self.urgent_at:g})"
            )
        return self


class InterventionConfig(ConfigModel):
    """`[monitor.interventions]`: which interventions are enabled."""

    emergency_braking: bool = True
    lane_keeping: bool = True
    safe_stop: bool = True


class DriverAnswers(ConfigModel):
    """`[monitor.answers]`: self-reports for Lan's contextual nodes, from 0 (false) to 1 (true), or None."""

    sleep_noise: Answer = None
    sleep_light: Answer = None
    sleep_heat: Answer = None
    sleep_humidity: Answer = None
    anxiety: Answer = None
    napped: Answer = None
    time_zone_changed: Answer = None
    sleep_disorder: Answer = None
    cab_hot: Answer = None
    cab_noisy: Answer = None
    bad_weather: Answer = None
    heavy_workload: Answer = None
    tedious_work: Answer = None


class MonitorConfig(ConfigModel):
    """`[monitor]`. A model is a shipped name or the path of an ONNX file."""

    drowsiness_model: str = "adaptive"
    propensity_model: str = "propensity-dbn"
    compare: tuple[str, ...] = Field((), max_length=16)  # Comparison models, which raise no alerts.
    baseline: str | None = None  # The path of a run or log of the same driver, rested.
    alerts: AlertConfig = Field(default_factory=AlertConfig)
    interventions: InterventionConfig = Field(default_factory=InterventionConfig)
    answers: DriverAnswers = Field(default_factory=DriverAnswers)
