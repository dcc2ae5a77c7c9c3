"""The default models on logs with few signals: python benchmarks/models_logs.py [DRIVERS] [SEED]

Virtual drives with sensor faults are reduced to the signals that public recordings have, and scored once a
minute. The reference is the best single five-minute statistic, selected with its sign on the same drives.
"""

import os
import sys

import numpy as np

from simbridge.monitor.indicators import create_feature
from simbridge.monitor.onnx_model import load_model
from simbridge.training.datasets.dataset import STEP_S, get_column_key
from simbridge.training.datasets.feature_extraction import extract_dataset
from simbridge.training.datasets.simulated import create_evaluation_drives
from simbridge.training.evaluation.bootstrap import Resample, compute_confidence_intervals
from simbridge.training.evaluation.classification import compute_auc
from simbridge.training.evaluation.metrics import compute_radical_labels, create_per_minute_statistic
from simbridge.training.evaluation.result_tables import format_metric
from simbridge.training.model_card import format_markdown_table


def create_reference(indicator, **bounds):
    name = f"{indicator} {bounds}" if bounds else indicator
    return create_feature(indicator, name=name, window_s=300, parameters=bounds)


DRIVING_REFERENCES = [
    *map(create_reference, ("std_lp", "mse_lp", "lanex", "tlc_avg", "tlc_below", "lateral_speed_mps.sd")),
    *map(create_reference, ("mean_speed", "speed_mps.sd", "std_accel", "accel_rate", "decel_rate")),
    *map(create_reference, ("headway", "log_headway.mean")),
    *(create_reference("headway_s.outside", low=headway_s) for headway_s in (0.8, 1.0, 1.3)),
    create_reference("lateral_offset_m.outside", low=-0.5, high=0.5),
]
EYE_REFERENCES = [
    *map(create_reference, ("perclos", "eyes_closed", "closure_rate", "long_closure_rate")),
    *map(create_reference, ("eye_openness.mean", "eye_openness.sd")),
    create_reference("eye_openness.outside", low=0.5),
    create_reference("eye_openness.episode", low=0.5),
]


def compute_mild_sleepiness_labels(dataset):
    return np.select([dataset.kss < 4.5, (dataset.kss >= 5.5) & (dataset.kss < 7.5)], [0.0, 1.0], np.nan)


# Each classification task's model and label function.
TASKS = {
    "drowsy": ("adaptive", lambda dataset: dataset.drowsy_labels),
    "mildly sleepy": ("adaptive", compute_mild_sleepiness_labels),
    "radical": ("propensity-dbn", lambda dataset: compute_radical_labels(dataset.propensity)),
}
# Each sensor profile's reference features, scored duration in minutes, and tasks.
PROFILES = {
    "lane-log": (DRIVING_REFERENCES, 40, ["drowsy", "mildly sleepy", "radical"]),
    "gap-log": (DRIVING_REFERENCES, 40, ["radical"]),
    "eye-log": (EYE_REFERENCES, 10, ["drowsy", "mildly sleepy"]),
}


def create_auc_statistic(scores, labels):
    """Impute missing `scores` with their median, so that every minute is scored."""
    observed = scores[~np.isnan(scores)]
    imputed_scores = np.nan_to_num(scores, nan=np.median(observed) if observed.size else 0)
    return create_per_minute_statistic(compute_auc, imputed_scores, labels)


def compare_with_references(dataset, references, duration_min, task):
    model_name, compute_labels = TASKS[task]
    labels = compute_labels(dataset)
    labels[duration_min * 60 // STEP_S :] = np.nan
    all_drives = Resample(np.arange(len(dataset.driver_indices)), dataset.driver_indices)
    candidates = [
        (feature.name, create_auc_statistic(sign * dataset.columns[get_column_key(feature)], labels))
        for feature in references
        for sign in (1, -1)
    ]
    reference_name, reference_auc = max(candidates, key=lambda candidate: candidate[1](all_drives))
    model_auc = create_auc_statistic(dataset.columns[model_name], labels)
    statistics = {"gain": lambda resample: model_auc(resample) - reference_auc(resample)}
    gain = compute_confidence_intervals(statistics, dataset.driver_indices)["gain"]
    aucs = f"{model_auc(all_drives):.3f}", f"{reference_auc(all_drives):.3f} {reference_name}"
    return task, model_name, *aucs, format_metric(gain, "+.3f")


def main(driver_count=300, seed=0):
    models, rows = [load_model("adaptive"), load_model("propensity-dbn")], []
    for profile, (references, duration_min, tasks) in PROFILES.items():
        sources = create_evaluation_drives(driver_count, profile, seed)
        dataset = extract_dataset(sources, references, models, os.cpu_count())
        rows += [
            (profile, *compare_with_references(dataset, references, duration_min, task)) for task in tasks
        ]
    print(f"AUC by the minute, {driver_count} held-out virtual drivers; 95 % intervals over drivers\n")
    print(format_markdown_table(("Log", "Task", "Model", "AUC", "Best single statistic", "Gain"), rows))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
