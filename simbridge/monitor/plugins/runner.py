"""Calls one plug-in, validates what it returns, and stores that in the batch's outputs."""

import numbers
from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from simbridge.core.errors import BackendError, InputError, PluginError, format_suggestion
from simbridge.core.events import COMMANDS, KINDS_BY_LABEL, MONITOR_KINDS
from simbridge.core.signals import SIGNAL_SPECS, TICKS_PER_S
from simbridge.monitor.onnx_model import ESTIMATE_NAME_BY_ROLE, MAX_ESTIMATE_BY_ROLE
from simbridge.monitor.plugins.diagnostics import describe_exception, locate_return
from simbridge.monitor.plugins.loader import Plugin
from simbridge.monitor.plugins.observation import Observation
from simbridge.monitor.plugins.state import ESTIMATES, OUTPUT_NAMES, find_invalid_output

_ROUNDING_TOLERANCE = 1e-5  # Of an estimate that is a sum of probabilities.
_LIMITS_BY_KEY = {
    **{kind: (0, KINDS_BY_LABEL[kind].max_level) for kind in MONITOR_KINDS},
    **{
        name: (0, MAX_ESTIMATE_BY_ROLE[role] + _ROUNDING_TOLERANCE)
        for role, name in ESTIMATE_NAME_BY_ROLE.items()
    },
    **{name: (SIGNAL_SPECS[name].low, SIGNAL_SPECS[name].high) for name in COMMANDS},
}
_LIMITS = np.array([_LIMITS_BY_KEY.get(name, (-np.inf, np.inf)) for name in OUTPUT_NAMES], np.float64)
_NO_VALUES: dict[str, Any] = {}


class PluginRunner:
    """Runs `plugin` for one batch, and resets it first.

    Args:
        name: The plug-in's name in errors.
        plugin: The instance.
        observation: The argument of its `step`.
        outputs: Of shape (runs, OUTPUT_NAMES), shared by the batch's plug-ins.
        owners: By key, the name of the plug-in that returns it. Shared likewise.

    Attributes:
        estimates: By column of the estimates table, the latest value for each run.

    Raises:
        InputError: `period_ticks` is invalid.
        PluginError: `reset` raised an exception.
    """

    def __init__(
        self,
        name: str,
        plugin: Plugin,
        observation: Observation,
        outputs: NDArray[np.float64],
        owners: dict[str, str],
    ) -> None:
        self._name, self._step, self._observation = name, plugin.step, observation
        self._outputs, self._owners, self._shape = outputs, owners, (len(outputs),)
        self.estimates: dict[str, NDArray[np.float64]] = {}
        self._destinations: dict[str, NDArray[np.float64]] = {}
        self._further_estimates: dict[str, NDArray[np.float64]] = {}
        self._checked_columns = np.empty(0, np.int64)
        self._keys: set[str] | None = None
        try:
            if hasattr(plugin, "reset"):
                plugin.reset(len(outputs))
        except (Exception, SystemExit) as error:
            raise PluginError(f"plug-in {name} failed in reset: {describe_exception(error)}") from error
        period_ticks = getattr(plugin, "period_ticks", 1)
        if not isinstance(period_ticks, numbers.Integral) or period_ticks < 1:
            raise InputError(f"plug-in {name}: period_ticks must be an integer from 1, got {period_ticks!r}")
        self.period_ticks = int(period_ticks)

    def call_step(self) -> None:
        """Call `step` with the current observation. Raise PluginError if it fails or returns a bad value."""
        try:
            result = self._step(self._observation)
        except BackendError:
            raise  # The connection to a remote monitor failed.
        except (Exception, SystemExit) as error:
            raise self._create_error(describe_exception(error)) from error
        if type(result) is not dict:
            result = self._convert_to_dict(result, "step must return")
        further_estimates = result.get("estimates", _NO_VALUES)
        if type(further_estimates) is not dict:
            further_estimates = self._convert_to_dict(further_estimates, "'estimates' must be")
        if result.keys() != self._keys or further_estimates.keys() != self._further_estimates.keys():
            self._bind_keys(result, further_estimates)
        self._store_values(result, self._destinations)
        if further_estimates:
            self._store_values(further_estimates, self._further_estimates)
        run_index, column = find_invalid_output(self._outputs, self._checked_columns, _LIMITS, 0)
        while run_index >= 0:
            if self._observation["is_running"][run_index]:
                self._reject_value(run_index, column)
            run_index, column = find_invalid_output(
                self._outputs, self._checked_columns, _LIMITS, run_index + 1
            )

    def _convert_to_dict(self, value: object, requirement: str) -> dict[str, Any]:
        if not isinstance(value, Mapping | None):
            self._reject_output(f"{requirement} a dict, got {type(value).__name__}")
        return dict(value or {})

    def _bind_keys(self, result: Mapping[str, object], further_estimates: Mapping[str, object]) -> None:
        """Assign each key its array. After the first call, only commands may be added or omitted."""
        keys = [key for key in result if key != "estimates"]
        for key in keys:
            if key not in _LIMITS_BY_KEY:
                suggestion = format_suggestion(str(key), (*_LIMITS_BY_KEY, "estimates"))
                self._reject_output(f"unknown key '{key}'; {suggestion}")
        if self._keys is None:
            self.estimates = {name: self._get_column(name) for name in ESTIMATES if name in result}
            self._further_estimates = {name: self._create_estimate(name) for name in further_estimates}
            self.estimates |= self._further_estimates
        elif changed_keys := (
            (self._destinations.keys() ^ keys).difference(COMMANDS)
            | (self._further_estimates.keys() ^ further_estimates.keys())
        ):
            # Otherwise one run's condition could decide whether another run's alert is replaced.
            self._reject_output(f"'{min(map(str, changed_keys))}' must be returned on every call or on none")
        for key in (*keys, *further_estimates):
            if (owner := self._owners.setdefault(key, self._name)) != self._name:
                self._reject_output(f"'{key}' is already returned by {owner}")
        for command in self._destinations.keys() - keys:
            self._destinations[command].fill(np.nan)
        self._keys, self._destinations = set(result), {key: self._get_column(key) for key in keys}
        self._checked_columns = np.array([OUTPUT_NAMES.index(key) for key in keys], np.int64)

    def _get_column(self, name: str) -> NDArray[np.float64]:
        return self._outputs[:, OUTPUT_NAMES.index(name)]

    def _create_estimate(self, name: object) -> NDArray[np.float64]:
        if not isinstance(name, str) or name in self._observation:
            self._reject_output(f"each name in 'estimates' must be a string that is not in use, got {name!r}")
        return self._get_column(name) if name in OUTPUT_NAMES else np.full(self._shape, np.nan)

    def _store_values(self, values: Mapping[str, Any], destinations: dict[str, NDArray[np.float64]]) -> None:
        for key, destination in destinations.items():
            value = values[key]
            if type(value) is not np.ndarray or value.shape != self._shape or value.dtype.kind not in "bfiu":
                value = self._convert_to_array(key, value)
            destination[...] = value

    def _convert_to_array(self, key: str, value: object) -> NDArray[Any]:
        try:
            array = np.asarray(value)
        except Exception as error:  # A tensor's own conversion can raise anything.
            self._reject_output(f"'{key}' cannot be converted to an array: {describe_exception(error)}")
        if array.dtype.kind not in "bfiu":
            self._reject_output(f"'{key}' must hold real numbers, got {' '.join(repr(value).split()):.60}")
        if array.shape not in ((), self._shape):
            self._reject_output(f"'{key}' must have shape {self._shape} or be a scalar, got {array.shape}")
        return array

    def _reject_value(self, run_index: int, column: int) -> NoReturn:
        key, (low, high) = OUTPUT_NAMES[column], _LIMITS[column].round()
        expected = "an integer" if key in MONITOR_KINDS else "NaN or"
        value = self._outputs[run_index, column]
        self._outputs[:, column] = np.nan  # The rejected value must not reach the recording.
        self._reject_output(f"'{key}' must be {expected} from {low:g} to {high:g}, got {value:g}")

    def _reject_output(self, problem: str) -> NoReturn:
        raise self._create_error(f"{locate_return(self._step)}: {problem}")

    def _create_error(self, cause: str) -> PluginError:
        time_s = self._observation.tick / TICKS_PER_S
        return PluginError(f"plug-in {self._name} failed at {time_s:.2f} s: {cause}")
