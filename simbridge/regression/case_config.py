"""Resolves and validates each case before any run starts, and bundles its files for the workers."""

import functools
import hashlib
import json
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from simbridge.carla.config import CarlaConfig
from simbridge.core.errors import InputError, format_suggestion
from simbridge.core.resources import MODELS
from simbridge.monitor.model_set import ModelSet, resolve_model_set
from simbridge.monitor.onnx_model import load_model
from simbridge.monitor.plugins.loader import PluginSpec, apply_plugin_parameters
from simbridge.recording.run_summary import SUMMARY_KEYS
from simbridge.regression import parameters
from simbridge.regression.cases import Case, Suite
from simbridge.regression.file_bundle import FileBundle, FileContents, compute_code_digest, read_input_files
from simbridge.regression.metric_criteria import resolve_criterion
from simbridge.scenario.loader import list_scenario_files, map_scenario_files, resolve_scenario
from simbridge.scenario.schema import Scenario
from simbridge.simulation.batch import Batch
from simbridge.simulation.config import SimulationConfig


@dataclass(frozen=True, kw_only=True)
class Endpoints:
    """External services that every run of a suite connects to.

    Attributes:
        carla: The CARLA server and client, or None for the embedded backend.
        monitor_address: ZeroMQ address of a remote monitor, or None for the built-in monitor.
        key_directory: Directory of the CURVE keys for `monitor_address`.
    """

    carla: CarlaConfig | None = None
    monitor_address: str | None = None
    key_directory: str | None = None

    def __post_init__(self) -> None:
        if self.key_directory and not self.monitor_address:
            raise InputError(
                t"{parameters.KEY_DIRECTORY} would have no effect without {parameters.MONITOR_ADDRESS}"
            )

    @property
    def backend_name(self) -> str:
        """The backend's name, "carla" or "embedded"."""
        return "carla" if self.carla else "embedded"

    @property
    def is_remote(self) -> bool:
        """Whether every tick needs a round trip to another process."""
        return bool(self.carla or self.monitor_address)

    def to_command_arguments(self) -> list[str]:
        """Return the `simbridge run` arguments that select these endpoints."""
        values = {
            "--backend": "carla" if self.carla else None,
            "--carla": self.carla.address if self.carla else None,
            "--carla-python": str(self.carla.python) if self.carla and self.carla.python else None,
            "--monitor": self.monitor_address,
            "--keys": self.key_directory,
        }
        return [argument for option, value in values.items() if value for argument in (option, value)]


@dataclass(frozen=True, kw_only=True)
class CaseConfig:
    """The picklable inputs with which a worker runs any seed of a case.

    Attributes:
        scenario: The resolved scenario, with the user's own paths.
        muted: Whether alerts and interventions are withheld from the driver.
        models: Names or paths of the models that replace the scenario's.
        plugins: The plug-ins, with this case's parameters. Each carries its own file.
        endpoints: External services to connect to.
        write_report: Whether a traced run gets a report.html.
        file_bundle: The contents of every user file that the other fields name.
        code_digest: The client's `compute_code_digest()`, which the worker compares with its own.
    """

    scenario: Scenario
    muted: bool
    models: tuple[str, ...]
    plugins: tuple[PluginSpec, ...]
    endpoints: Endpoints
    write_report: bool
    file_bundle: FileBundle
    code_digest: str

    def to_command_arguments(self) -> list[str]:
        """Return the `simbridge run` arguments that select the plug-ins and the endpoints."""
        plugin_arguments = [argument for spec in self.plugins for argument in ("--plugin", spec.reference)]
        return [*plugin_arguments, *self.endpoints.to_command_arguments()]

    def compute_fingerprint(self, seeds: tuple[int, ...]) -> str:
        """Hash the inputs that determine the results of `seeds`, except simbridge's own code."""
        to_address = self.file_bundle.compute_content_address
        scenario = map_scenario_files(self.scenario, to_address).model_dump(mode="json")
        models = [to_address(model) if model in self.file_bundle.contents else model for model in self.models]
        plugins = [spec.compute_fingerprint() for spec in self.plugins]
        serialized = json.dumps([scenario, self.muted, models, sorted(seeds), *plugins])
        return hashlib.sha256(serialized.encode()).hexdigest()[:16]


def create_case_configs(suite: Suite, endpoints: Endpoints, write_report: bool) -> dict[str, CaseConfig]:
    """Return the configuration of each case of `suite` by name, with `endpoints` and `write_report` set.

    Raises:
        InputError: A case has an invalid scenario, model, file or metric name.
    """
    _validate_metric_names(suite)
    read_cached = functools.cache(read_input_files)
    configs = {}
    for case in suite.cases:
        try:
            configs[case.name] = _create_case_config(case, endpoints, write_report, read_cached)
        except InputError as error:
            raise InputError(t"{suite.path}: case '{case.name}': {error}") from error
    return configs


def _create_case_config(
    case: Case, endpoints: Endpoints, write_report: bool, read_contents: Callable[[Path], FileContents]
) -> CaseConfig:
    table = case.table
    plugins, settings = apply_plugin_parameters(case.plugins, table.set)
    for spec in plugins:
        spec.create_instance()  # The constructor validates the parameters.
    scenario = resolve_scenario(str(table.scenario), settings, duration=table.duration_s, road=table.road)
    if endpoints.monitor_address and (table.model or case.model_overrides or scenario.monitor.compare):
        raise InputError(
            t"its models would have no effect with {parameters.MONITOR_ADDRESS}: "
            t"a remote monitor runs its own"
        )
    models = _merge_models(case)
    model_set = ModelSet() if endpoints.monitor_address else resolve_model_set(scenario.monitor, models)
    if not (endpoints.carla and scenario.road.town):
        # The constructor validates the road, the trace and the rested baseline. Only the last needs models.
        config = SimulationConfig(model_set=model_set if scenario.monitor.baseline else ModelSet())
        Batch(scenario, table.seeds[:1], config)
    paths = [model for model in models if model not in MODELS.list_names()]
    if endpoints.key_directory:
        paths.append(endpoints.key_directory)
    paths += list_scenario_files(scenario)
    return CaseConfig(
        scenario=scenario,
        muted=table.warnings == "muted",
        models=models,
        plugins=plugins,
        endpoints=endpoints,
        write_report=write_report,
        file_bundle=FileBundle({path: read_contents(Path(path).absolute()) for path in paths}),
        code_digest=compute_code_digest(),
    )


def _merge_models(case: Case) -> tuple[str, ...]:
    """Return the case's models whose roles are not overridden, followed by the overrides."""
    overridden_roles = {load_model(model).contract.role for model in case.model_overrides}
    retained = [
        model for model in case.table.model if load_model(model).contract.role not in overridden_roles
    ]
    if "model" in case.sweep_point and len(retained) < len(case.table.model):
        raise InputError(t"{parameters.MODELS} would replace the model that this case sweeps")
    return (*retained, *case.model_overrides)


def _validate_metric_names(suite: Suite) -> None:
    numeric_metrics = [name for name in SUMMARY_KEYS if name != "ended_by"]

    def validate_names(names: Collection[str], location: str, needs_direction: bool = False) -> None:
        for name in names:
            if name not in numeric_metrics:
                suggestion = format_suggestion(name, numeric_metrics)
                raise InputError(f"{suite.path}: {location}: unknown metric '{name}'; {suggestion}")
            if needs_direction and resolve_criterion(name, suite.gate).worse is None:
                raise InputError(
                    f"{suite.path}: {location}: metric '{name}' has no default direction; "
                    f'set gate.metrics.{name}.worse to "higher" or "lower"'
                )

    validate_names(suite.gate.metrics or (), "gate.metrics", needs_direction=True)
    for case in suite.cases:
        prefix = f"case '{case.table_name}'"
        validate_names(case.table.expect, f"{prefix}: expect")
        if comparison := case.table.compare:
            validate_names(comparison.metrics, f"{prefix}: compare.metrics")
            validate_names(comparison.expect, f"{prefix}: compare.expect", needs_direction=True)
