"""`simbridge evaluate`: scores models on held-out drivers."""

import json
from collections.abc import Sequence
from typing import Annotated

from typer import Argument, Option, echo

from simbridge.cli import options
from simbridge.core.errors import InputError, format_suggestion


def command(
    models: Annotated[
        list[str] | None, Argument(help="Model names or ONNX files [default: all shipped models].")
    ] = None,
    plugins: options.Plugins = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="plugin.CLASS.NAME=VALUE", help="Set a plug-in's parameter."),
    ] = None,
    data: options.Data = None,
    mapping: options.Map = None,
    folds: Annotated[
        int | None,
        Option(min=2, help="With --data: retrain the named models in this many folds, split by driver."),
    ] = None,
    drivers: Annotated[
        int | None, Option(min=2, max=2000, help="Number of virtual drivers [default: 100].")
    ] = None,
    sensors: Annotated[
        list[str] | None,
        Option(
            help="Sensor profile of the virtual drivers: clean, faults, lane-log, gap-log or eye-log "
            "[default: clean and faults]."
        ),
    ] = None,
    rested: Annotated[bool, Option("--rested", help="Give each virtual driver a rested baseline.")] = False,
    seed: Annotated[
        int, Option(min=0, max=99_999, help="Random seed of the virtual drivers, or of the folds.")
    ] = 0,
    workers: options.Workers = None,
    as_json: Annotated[bool, Option("--json", help="Print the scores as JSON.")] = False,
) -> None:
    """Score models on held-out drivers. A PERCLOS threshold and a timer serve as baselines."""
    from simbridge.core.executors import count_usable_cores
    from simbridge.core.resources import MODELS
    from simbridge.monitor.onnx_model import load_model
    from simbridge.monitor.plugins.loader import apply_plugin_parameters, load_plugins
    from simbridge.training.datasets.dataset import DriveSource
    from simbridge.training.datasets.recorded import find_recordings
    from simbridge.training.datasets.simulated import SENSOR_PROFILES, create_evaluation_drives
    from simbridge.training.evaluation.evaluator import cross_validate, evaluate_models
    from simbridge.training.evaluation.result_tables import format_scores, serialize_scores

    if data:
        options.reject_unused_options(
            "with --data", drivers=drivers, sensors=sensors, rested=rested, seed=seed and not folds
        )
    else:
        options.reject_unused_options("without --data", map=mapping, folds=folds)
    for profile in sensors or ():
        if profile not in SENSOR_PROFILES:
            suggestion = format_suggestion(profile, SENSOR_PROFILES)
            raise InputError(f"--sensors: unknown profile '{profile}'; {suggestion}")
    if folds:
        options.reject_unused_options("with --folds", plugin=plugins)
    specs, other_settings = apply_plugin_parameters(load_plugins(plugins), options.parse_settings(settings))
    if other_settings:
        raise InputError(f"--set takes only plugin.CLASS.NAME here, got '{min(other_settings)}'")
    model_names = models or MODELS.list_names()
    worker_count = workers or count_usable_cores()
    loaded_models = [] if folds else [load_model(name) for name in model_names]
    if rested and not any(feature.baseline for model in loaded_models for feature in model.contract.features):
        raise InputError("--rested would have no effect: none of the models uses a rested baseline")
    datasets: dict[str, Sequence[DriveSource]]
    if data:
        datasets = {"recorded": find_recordings(data, mapping)}
    else:
        datasets = {
            profile: create_evaluation_drives(drivers or 100, profile, seed, rested)
            for profile in sensors or SENSOR_PROFILES[:2]
        }
    serialized_scores = {}
    for dataset_name, sources in datasets.items():
        if folds:
            scores = cross_validate(model_names, sources, folds, seed, worker_count)
        else:
            scores = evaluate_models(loaded_models, sources, worker_count, specs)
        serialized_scores[dataset_name] = serialize_scores(scores)
        if not as_json:
            heading = (
                "Your recordings" if data else f"{len(sources)} virtual drivers, sensors: {dataset_name}"
            )
            echo(f"{heading}. Brackets show 95 % intervals over drivers.\n\n{format_scores(scores)}\n")
    if as_json:
        echo(json.dumps(serialized_scores, indent=2))
