"""Compute a driver's baseline from a rested drive, for the models that normalise their features by one."""

from pathlib import Path

from simbridge.core.errors import InputError
from simbridge.core.signals import AWAKE_BELOW_KSS
from simbridge.monitor.context import Context
from simbridge.monitor.model_set import ModelSet
from simbridge.monitor.offline_features import compute_baseline_means
from simbridge.recording.labelled_run import LabelledRun, read_labelled_run


def apply_rested_baseline(context: Context, rested_path: str | Path | None, model_set: ModelSet) -> Context:
    """Return `context` with the baseline means of the features that `model_set` needs.

    Args:
        context: Returned unchanged if `rested_path` is None.
        rested_path: A run directory, or a log with simbridge's column names.
        model_set: The models that will use the context.

    Raises:
        InputError: No model uses a baseline, or the drive cannot serve as one.
    """
    if rested_path is None:
        return context
    features = [feature for model in model_set for feature in model.contract.features if feature.baseline]
    if not features:
        raise InputError("monitor.baseline would have no effect: none of the models takes a rested baseline")
    baseline = compute_baseline_means(features, *read_rested_run(Path(rested_path), default_context=context))
    if not baseline:
        raise InputError(f"{rested_path}: too short for a baseline, or lacks the signals that the models use")
    return context.model_copy(update={"baseline": baseline})


def read_rested_run(
    path: Path, mapping_path: Path | None = None, default_context: Context | None = None
) -> LabelledRun:
    """Call `read_labelled_run`, and raise InputError if the driver was sleepy at any time.

    Against a sleepy baseline, a sleepy driver's features look normal and no warning is raised.
    """
    run = read_labelled_run(path, mapping_path, default_context)
    max_kss = run.signals["kss"].max()
    if isinstance(max_kss, int | float) and max_kss >= AWAKE_BELOW_KSS:
        raise InputError(
            f"{path}: the driver was not rested: a baseline needs KSS below {AWAKE_BELOW_KSS:g}, "
            f"got up to {max_kss:.2g}"
        )
    return run
