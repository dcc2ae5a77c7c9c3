"""`simbridge train`: trains a model and exports it as ONNX."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from simbridge.cli import options
from simbridge.core.files import validate_paths_absent, write_new_file


def command(
    model: Annotated[str, Argument(help="adaptive, ffnn, evidence, fatigue-dbn, propensity-dbn, or all.")],
    out: Annotated[Path, Option(help="Output directory for NAME.onnx and its model card.")] = Path("trained"),
    data: options.Data = None,
    mapping: options.Map = None,
    drivers: Annotated[
        int | None, Option(min=10, max=2000, help="Number of virtual drivers [default: 600].")
    ] = None,
    seed: Annotated[
        int, Option(min=0, max=99_999, help="Random seed of the virtual drivers and the training.")
    ] = 0,
    workers: options.Workers = None,
) -> None:
    """Train a model on simulated or recorded drives. The result is an ONNX file and its model card."""
    from simbridge.core.executors import count_usable_cores
    from simbridge.core.formatting import format_count
    from simbridge.training.datasets.recorded import find_recordings
    from simbridge.training.datasets.simulated import DEFAULT_TRAINING_DRIVER_COUNT, create_training_drives
    from simbridge.training.model_card import format_model_card
    from simbridge.training.trainer import TRAINABLE_MODELS, train_models, validate_model_names

    model_names = TRAINABLE_MODELS if model == "all" else (model,)
    validate_model_names(model_names)
    if data:
        options.reject_unused_options("with --data", drivers=drivers)
    else:
        options.reject_unused_options("without --data", map=mapping)
    validate_paths_absent(*(out / f"{name}{suffix}" for name in model_names for suffix in (".onnx", ".md")))
    sources = (
        find_recordings(data, mapping)
        if data
        else create_training_drives(drivers or DEFAULT_TRAINING_DRIVER_COUNT, seed)
    )
    drives_text = format_count(len(sources), "recorded drive" if data else "simulated drive")
    drivers_text = format_count(len({source.driver for source in sources}), "driver")
    trained_on = f"{drives_text} by {drivers_text}, seed {seed}"
    for result in train_models(model_names, sources, trained_on, seed, workers or count_usable_cores()):
        model_path = out / f"{result.model.name}.onnx"
        fit_notes = "\n".join(f"- {note}" for note in result.fit_notes)
        card = (
            f"{format_model_card(result.model)}\n\n## Training results\n\n{fit_notes}\n\n"
            f"`simbridge list {model_path.stem}` describes the method and its limits. "
            f"For metrics on held-out drivers, run `simbridge evaluate {model_path.name}`.\n"
        )
        write_new_file(model_path, result.model.content)
        write_new_file(model_path.with_suffix(".md"), card.encode())
        echo(f"Wrote {model_path} and its model card\n{fit_notes}")
