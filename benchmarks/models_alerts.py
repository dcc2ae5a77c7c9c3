"""False alerts of `adaptive` against the paper models: python benchmarks/models_alerts.py [DRIVERS] [SEED]

All models run on the same held-out virtual drivers, with sensor faults and the default alert policy. Each
model's log-odds are shifted to reach the same sensitivity, and a model that cannot reach it is omitted.
`fatigue-dbn` has no estimate without a face camera, so the drives that have one are also compared separately.
"""

import os
import sys

import numpy as np

from simbridge.monitor.onnx_model import load_model
from simbridge.training.datasets.feature_extraction import extract_dataset
from simbridge.training.datasets.simulated import create_evaluation_drives
from simbridge.training.evaluation.alert_simulation import simulate_alerts_at_sensitivity
from simbridge.training.evaluation.bootstrap import compute_confidence_intervals
from simbridge.training.evaluation.metrics import (
    create_false_alert_rate_statistic,
    create_warned_fraction_statistic,
)
from simbridge.training.evaluation.result_tables import format_metric
from simbridge.training.model_card import format_markdown_table

PAPER_MODELS = ("ffnn", "evidence", "fatigue-dbn")
MODEL_NAMES = ("adaptive", *PAPER_MODELS)


def print_comparison(dataset, sensitivity):
    labels = dataset.drowsy_labels
    rates, warned_fractions = {}, {}
    for name in MODEL_NAMES:
        if alerts := simulate_alerts_at_sensitivity(dataset.columns[name], labels, sensitivity):
            rates[name] = create_false_alert_rate_statistic(alerts, labels == 0)
            warned_fractions[name] = create_warned_fraction_statistic(alerts, labels == 0)

    def compute_rate_ratio(resample):
        best_paper_rate = min(rates[name](resample) for name in PAPER_MODELS if name in rates)
        return np.divide(rates["adaptive"](resample), best_paper_rate)  # The divisor can be 0.

    rate_metrics = compute_confidence_intervals(
        {**rates, "ratio": compute_rate_ratio}, dataset.driver_indices
    )
    fraction_metrics = compute_confidence_intervals(warned_fractions, dataset.driver_indices)
    header = f"At {sensitivity:.0%} sensitivity", "False alerts / alert h", "Alert time warned"
    rows = [
        (name, format_metric(rate_metrics[name], ".2f"), format_metric(fraction_metrics[name], ".1%"))
        for name in rates
    ]
    print(format_markdown_table(header, rows))
    print(f"adaptive / the best paper model: {format_metric(rate_metrics['ratio'], '.2f')}\n")


def main(driver_count=400, seed=0):
    models = [load_model(name) for name in MODEL_NAMES]
    dataset = extract_dataset(
        create_evaluation_drives(driver_count, "faults", seed), (), models, os.cpu_count()
    )
    has_face_camera = ~np.isnan(dataset.columns["fatigue-dbn"]).all(axis=0)
    for title, subset in {
        "All": dataset,
        "With a face camera": dataset.select_drives(has_face_camera),
    }.items():
        print(f"{title}: {len(subset.driver_indices)} held-out virtual drivers with faults; 95 % intervals\n")
        for sensitivity in (0.7, 0.8, 0.9):
            print_comparison(subset, sensitivity)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
