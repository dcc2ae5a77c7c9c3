"""Select a monitor's models: a primary model for each role, and any comparison models."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from simbridge.core.errors import InputError, Parameter
from simbridge.monitor.onnx_model import ESTIMATE_NAME_BY_ROLE, Model, load_model
from simbridge.scenario.monitor_config import MonitorConfig

type ModelSelection = str | Path | Model | Sequence[str | Path | Model] | None


@dataclass(frozen=True)
class ModelSet:
    """The models of one monitor. Iteration yields the primary models first.

    Attributes:
        primary: At most one model per role. Their estimates drive the alerts.
        comparison: Models whose estimates are only recorded.
    """

    primary: tuple[Model, ...] = ()
    comparison: tuple[Model, ...] = ()

    def __iter__(self) -> Iterator[Model]:
        return iter((*self.primary, *self.comparison))


def resolve_model_set(
    settings: MonitorConfig, model: ModelSelection = None, loaded: Mapping[str, Model] | None = None
) -> ModelSet:
    """Load the models that `settings` names.

    Args:
        settings: Names the model of each role, and the comparison models.
        model: Names, paths or models, each of which replaces the configured model of its role.
        loaded: Already loaded models, by role, to use instead of loading the configured ones.

    Raises:
        InputError: Two models have the same role or name, a model has the wrong role, or no model reads
            an entry of `settings.answers`.
    """
    selections = [model] if isinstance(model, str | Path | Model) else list(model or ())
    model_by_role: dict[str, Model] = {}
    for selection in selections:
        selected = selection if isinstance(selection, Model) else load_model(selection)
        role: str = selected.contract.role
        if other := model_by_role.get(role):
            raise InputError(
                t"{other.name} and {selected.name} are both {role} models; use {Parameter('compare')} for one"
            )
        model_by_role[role] = selected
    for role in ESTIMATE_NAME_BY_ROLE:
        if role not in model_by_role:
            model_by_role[role] = (loaded or {}).get(role) or load_model(getattr(settings, f"{role}_model"))
        if (primary := model_by_role[role]).contract.role != role:
            raise InputError(f"monitor.{role}_model: {primary.name} is a {primary.contract.role} model")
    comparison = tuple(load_model(name) for name in settings.compare)
    if len({compared.name for compared in comparison}) < len(comparison):
        raise InputError(
            "monitor.compare: two models have the same name, so their column names would collide"
        )
    model_set = ModelSet(tuple(model_by_role[role] for role in ESTIMATE_NAME_BY_ROLE), comparison)
    # An explicitly selected model may replace the one that the answers were intended for.
    if not (selections or loaded or "drowsiness_model" in settings.model_fields_set):
        _validate_answers_used(settings, model_set)
    return model_set


def _validate_answers_used(settings: MonitorConfig, model_set: ModelSet) -> None:
    used_indicators = {feature.indicator for model in model_set for feature in model.contract.features}
    for name, answer in settings.answers:
        if answer is not None and name not in used_indicators:
            raise InputError(
                f"monitor.answers.{name} would have no effect: no model reads it; fatigue-dbn does"
            )
