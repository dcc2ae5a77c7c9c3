"""`simbridge model`: inspects, checks and wraps ONNX models."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer, echo

from simbridge.core.errors import InputError
from simbridge.core.files import validate_paths_absent, write_new_file

command = Typer(help="Show, check, try or wrap an ONNX model.", no_args_is_help=True)
ModelName = Annotated[str, Argument(metavar="MODEL", help="Name of a shipped model, or an ONNX file.")]


@command.command("show")
def show_model(name: ModelName) -> None:
    """Print a model's input features and the meaning of its output."""
    from simbridge.monitor.onnx_model import load_model
    from simbridge.training.model_card import format_model_card

    echo(format_model_card(load_model(name)))


@command.command("check")
def check_contract(name: ModelName) -> None:
    """Check a model against the contract. It runs on synthetic features, some of them missing."""
    from simbridge.monitor.onnx_model import load_model
    from simbridge.training.model_check import check_model

    echo("\n".join(check_model(load_model(name))))


@command.command("features")
def list_features() -> None:
    """List the features that a model can request."""
    from simbridge.training.model_card import format_feature_catalogue

    echo(format_feature_catalogue())


@command.command("try")
def try_model(
    name: ModelName,
    evidence: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="FEATURE=V1,V2,...",
            help="The feature's value at each step. The last value repeats; an empty one is unobserved.",
        ),
    ] = None,
    steps: Annotated[int, Option(min=1, max=10_000, help="Minimum number of steps to run.")] = 10,
) -> None:
    """Run a model on the given feature values. Prints its estimate at each step."""
    from simbridge.monitor.onnx_model import load_model
    from simbridge.training.model_card import format_markdown_table
    from simbridge.training.model_check import predict_from_evidence

    text_by_feature = dict(_parse_assignment(assignment, "--set") for assignment in evidence or ())
    values_by_feature = {
        feature: [_parse_feature_value(item, feature) for item in text.split(",")]
        for feature, text in text_by_feature.items()
    }
    step_count = max([steps, *map(len, values_by_feature.values())])
    table = predict_from_evidence(load_model(name), values_by_feature, step_count)
    rows = [[time_s, *(f"{value:.3f}" for value in values)] for time_s, *values in table.rows()]
    echo(format_markdown_table(table.columns, rows))


@command.command("wrap")
def wrap_model(
    classifier: Annotated[
        Path, Argument(help="An ONNX file with one input and one output of probabilities.")
    ],
    feature: Annotated[
        list[str],
        Option(
            metavar="NAME[:KEY=VALUE,...]",
            help="Once for each input column, in order. Keys: window_s, lag_s, baseline, low, high, about.",
        ),
    ],
    out: Annotated[Path, Option(help="Output file.")],
    role: Annotated[
        str, Option(metavar="drowsiness|propensity", help="The quantity that the model estimates.")
    ] = "drowsiness",
    classes: Annotated[str, Option(metavar="A,B,...", help="Class names, in ascending order.")] = "",
    period: Annotated[int, Option(metavar="SECONDS", help="Interval between inferences.")] = 5,
    trained_on: Annotated[str, Option(help="One-line description of the training data.")] = "not stated",
    handles_missing: Annotated[
        bool, Option("--handles-missing", help="Use the model's output even when a feature is NaN.")
    ] = False,
) -> None:
    """Convert a plain ONNX classifier into a simbridge model. The options declare its features."""
    from simbridge.training.onnx_wrapper import wrap_classifier

    validate_paths_absent(out)
    content = wrap_classifier(
        classifier,
        [_parse_feature(text) for text in feature],
        role=role,
        classes=[name.strip() for name in classes.split(",")] if classes else (),
        period_s=period,
        trained_on=trained_on,
        handles_missing=handles_missing,
    )
    write_new_file(out, content)
    echo(f"Wrote {out}. Try it with: simbridge run monotone-highway --model {out}")


def _parse_feature(text: str) -> dict[str, object]:
    """Parse a `--feature` value into the fields of a feature in the model contract."""
    indicator, _, assignments = text.partition(":")
    fields = dict(_parse_assignment(item, "--feature") for item in assignments.split(",") if item)
    parameters = {key: fields.pop(key) for key in ("low", "high", "about") if key in fields}
    return {"name": text, "indicator": indicator, "parameters": parameters, **fields}


def _parse_assignment(text: str, option: str) -> tuple[str, str]:
    key, separator, value = text.rpartition("=")
    if not separator:
        raise InputError(f"{option}: '{text}' is not of the form key=value")
    return key.strip(), value.strip()


def _parse_feature_value(text: str, feature: str) -> float:
    """Parse one value of `feature`. Empty `text` is NaN, which means unobserved."""
    try:
        return float(text or "nan")
    except ValueError:
        raise InputError(f"--set {feature}: '{text}' is not a number") from None
