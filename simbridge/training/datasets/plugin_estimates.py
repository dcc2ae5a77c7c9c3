"""A plug-in's estimates over a recorded drive, to be scored like a model's."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from simbridge.core.errors import InputError
from simbridge.monitor.context import Context
from simbridge.monitor.model_set import ModelSet
from simbridge.monitor.onnx_model import ESTIMATE_NAME_BY_ROLE
from simbridge.monitor.plugins.loader import PluginSpec
from simbridge.monitor.streaming import Monitor


class PluginEstimator(NamedTuple):
    """The estimate that the plug-in `spec` returns for `role`. `name` labels its scores."""

    name: str
    role: str
    spec: PluginSpec

    def compute_estimates(self, signals: pl.DataFrame, context: Context) -> pl.Series:
        """Return one estimate per second of `signals`, from a monitor with the default models."""
        monitor = Monitor(context=context, record=True, indicators=(), plugins=[self.spec])
        monitor.feed_ticks(signals)
        return monitor.take_estimates()[ESTIMATE_NAME_BY_ROLE[self.role]]


def find_plugin_estimators(specs: Sequence[PluginSpec]) -> list[PluginEstimator]:
    """Return the estimators of `specs`, found by calling each once. Raise InputError if one has none."""
    estimators = []
    for spec in specs:
        monitor = Monitor(ModelSet(), plugins=[spec])
        monitor.feed_ticks(pl.DataFrame({"time_s": [0.0]}))
        roles = [role for role, name in ESTIMATE_NAME_BY_ROLE.items() if name in monitor.estimates]
        if not roles:
            raise InputError(
                f"plug-in {spec.name} returns neither p_drowsy nor propensity, so it has no estimate to "
                "score; use a suite to score its alerts and commands"
            )
        for role in roles:
            estimators.append(PluginEstimator(f"{spec.name} {role}" if roles[1:] else spec.name, role, spec))
    return estimators
