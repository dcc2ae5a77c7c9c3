"""Describe a model or the feature catalogue as Markdown that is also readable in a terminal."""

import math
from collections.abc import Iterable, Sequence

from simbridge.monitor.channels import CHANNEL_NAMES
from simbridge.monitor.indicators import CONTEXT_FEATURE_UNITS, INDICATORS, Feature, Indicator
from simbridge.monitor.onnx_model import Model
from simbridge.monitor.rolling_statistics import STATISTICS

_CONTEXT_DEFINITION = "from the context"


def format_markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Format `header` and `rows` with aligned columns, collapsing whitespace and escaping `|` in cells."""
    cells = [[" ".join(str(cell).split()).replace("|", r"\|") for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths, strict=False))} |" for row in cells)


def format_model_card(model: Model) -> str:
    """Describe the contract and the input features of `model`."""
    contract = model.contract
    classes = (
        f"{name} = {value:g}" for name, value in zip(contract.classes, contract.class_values, strict=True)
    )
    properties = {
        "Role": f"{contract.role}, every {contract.period_s} s",
        "Classes": ", ".join(classes),
        "State": f"{model.state_size} values" if model.state_size else "none",
        "Other outputs": ", ".join(model.extra_outputs) or "none",
        "Trained on": contract.trained_on,
        "SHA-256": model.sha256,
    }
    property_list = "\n".join(f"- {name}: {value}" for name, value in properties.items())
    rows = [(feature.name, _describe_feature(feature), feature.unit) for feature in contract.features]
    input_table = format_markdown_table(("Input", "Definition", "Unit"), rows)
    return f"# {model.name}\n\n{property_list}\n\n{input_table}"


def format_feature_catalogue() -> str:
    """List the indicators, context values, channels and statistics that a model can request."""
    rows = [(name, _format_formula(indicator), indicator.unit) for name, indicator in INDICATORS.items()]
    rows += [(name, _CONTEXT_DEFINITION, unit) for name, unit in CONTEXT_FEATURE_UNITS.items()]
    return (
        f"{format_markdown_table(('Feature', 'Definition', 'Unit'), rows)}\n\nOr any CHANNEL.STATISTIC.\n"
        f"Channels: {', '.join(CHANNEL_NAMES)}\nStatistics: {', '.join(STATISTICS)}"
    )


def _describe_feature(feature: Feature) -> str:
    if feature.indicator in CONTEXT_FEATURE_UNITS:
        return _CONTEXT_DEFINITION
    formula = _format_formula(feature.resolve_indicator())
    if feature.baseline:
        return f"{formula}, in a rested drive"
    return f"{formula}, {feature.lag_s} s ago" if feature.lag_s else formula


def _format_formula(indicator: Indicator) -> str:
    bounds = {"low": indicator.low, "high": indicator.high}
    parameters = [f"{name} {value:.3g}" for name, value in bounds.items() if math.isfinite(value)]
    if indicator.about:
        parameters.append(f"about {indicator.about:g}")
    scale = f"{indicator.scale:g} x " if indicator.scale != 1 else ""
    arguments = f" ({', '.join(parameters)})" if parameters else ""
    return f"{scale}{indicator.channel}.{indicator.statistic}{arguments} over {indicator.window_s} s"
