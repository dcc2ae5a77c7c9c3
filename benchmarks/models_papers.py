"""Reproduce the papers' tables on virtual drivers: python benchmarks/models_papers.py [DRIVERS]

The sensors are clean, as in the papers. Unlike the papers' results, these are for held-out drivers.
"""

import os
import sys

import numpy as np

from simbridge.monitor.indicators import create_feature
from simbridge.monitor.onnx_model import parse_model
from simbridge.training.datasets.feature_extraction import extract_dataset
from simbridge.training.datasets.simulated import create_evaluation_drives
from simbridge.training.evaluation.classification import compute_balanced_weights
from simbridge.training.evaluation.evaluator import evaluate_models
from simbridge.training.evaluation.result_tables import format_scores
from simbridge.training.model_card import format_markdown_table
from simbridge.training.models import evidence_trainer, ffnn_trainer, propensity_dbn_trainer
from simbridge.training.models.ffnn_indicator_tuning import WINDOW_S
from simbridge.training.onnx_export import export_model
from simbridge.training.trainer import tune_ffnn_features

# Daza et al. 2014, all users: specificity, sensitivity and f.
TABLE_4 = {
    "lateral_offset_m.last": (0.89, 0.12, 0.50),
    "std_lp": (0.63, 0.58, 0.61),
    "mse_lp": (0.78, 0.50, 0.64),
    "lanex": (0.96, 0.08, 0.51),
    "tlc_below": (0.97, 0.23, 0.60),
    "tlc_avg": (0.76, 0.62, 0.69),
    "steering_wheel_deg.last": (0.09, 0.66, 0.37),
    "std_sw": (0.86, 0.01, 0.43),
    "rswm": (0.79, 0.03, 0.41),
    "heading_error_deg.last": (0.33, 0.47, 0.40),
    "std_he": (0.88, 0.53, 0.70),
    "mse_he": (0.94, 0.56, 0.75),
    "perclos": (0.90, 0.82, 0.86),
}
TABLE_5 = {
    "mse_lp_opti": (0.91, 0.47, 0.69),
    "lanex_opti": (0.90, 0.60, 0.75),
    "tlc_below_opti": (0.77, 0.58, 0.68),
    "mse_he_opti": (0.85, 0.74, 0.80),
    "rswm_opti": (0.81, 0.49, 0.65),
}
TABLE_6 = [
    *[(0.98, 0.88, 0.93), (0.98, 0.88, 0.93), (0.98, 0.82, 0.90), (0.98, 0.94, 0.96), (0.98, 0.54, 0.76)],
    *[(0.96, 0.44, 0.70), (0.98, 0.57, 0.77), (0.87, 0.76, 0.81), (0.94, 0.89, 0.91)],
]
# Sun et al. 2015: accuracy, miss and false-alarm rates in per cent.
TABLE_9 = {
    "BF alone": (88.7, 4.2, 3.9),
    "Vehicle network": (90.8, 3.6, 4.1),
    "Face network": (91.6, 3.4, 3.7),
    "Fused, all features": (92.1, 3.1, 3.5),
    "Fused, effective features": (93.8, 2.3, 2.8),
}
LITERATURE_PARAMETERS = {"rswm": {"low": -125, "high": 125}}
SEED, WORKER_COUNT = 0, os.cpu_count()


def print_daza_tables(features, training_set, test_set):
    test_set = test_set.resample_steps(WINDOW_S)

    def compute_row(indicators, published):
        classifier = ffnn_trainer.fit_classifier(indicators, features, training_set, SEED)
        values = test_set.stack_features(classifier.features)
        is_complete = ~np.isnan(test_set.drowsy_labels) & ~np.isnan(values).any(axis=-1)
        labels, predictions = test_set.drowsy_labels[is_complete], classifier(values[is_complete])[:, 0] > 0.5
        weights = compute_balanced_weights(labels, test_set.driver_indices_by_step[is_complete])
        recalls = 2 * np.bincount(labels.astype(int), weights * (predictions == labels))
        pairs = zip((*recalls, recalls.mean()), published, strict=True)
        return " + ".join(indicators), *(f"{value:.2f} ({reference:.2f})" for value, reference in pairs)

    tables = {
        "Table 4": [compute_row((name,), published) for name, published in TABLE_4.items()],
        "Table 5": [compute_row((name,), published) for name, published in TABLE_5.items()],
        "Table 6": [
            compute_row(*row) for row in zip(ffnn_trainer.TABLE_6_COMBINATIONS, TABLE_6, strict=True)
        ],
    }
    for title, rows in tables.items():
        header = f"{title}: ours (printed)", "Specificity", "Sensitivity", "f"
        print(format_markdown_table(header, rows), "\n")
    print({feature.name: feature.parameters for feature in features if "opti_0" in feature.name}, "\n")


def print_sun_table(training_set, test_set):
    values, labels = evidence_trainer.get_labelled_samples(
        training_set.resample_steps(evidence_trainer.PERIOD_S)
    )
    results, face_count = (
        evidence_trainer.screen_features(values, labels, SEED),
        len(evidence_trainer.FACE_FEATURES),
    )
    test_set = test_set.resample_steps(evidence_trainer.PERIOD_S)
    test_values, test_labels = evidence_trainer.get_labelled_samples(test_set)
    predictions = []
    for group in (results[:1], results[face_count:], results[:face_count]):
        inputs = [result for result in group if result.is_significant]
        source = evidence_trainer.fit_source(inputs, values, labels, SEED)
        predictions.append(source.compute_masses(test_values)[:, :3].argmax(axis=1))
    for select_features in (False, True):
        model = evidence_trainer.fit_model(training_set, SEED, select_features)
        decisions = model.predict_sequence(test_set.stack_features(evidence_trainer.FEATURES), "decision")
        predictions.append(decisions[~np.isnan(test_set.kss), 0])
    rows = []
    for (name, published), predicted in zip(TABLE_9.items(), predictions, strict=True):
        is_miss, is_false_alarm = (test_labels > 0) & (predicted == 0), (test_labels == 0) & (predicted > 0)
        pairs = zip((predicted == test_labels, is_miss, is_false_alarm), published, strict=True)
        rows.append((name, *(f"{100 * outcomes.mean():.1f} ({reference})" for outcomes, reference in pairs)))
    print(format_markdown_table(("Table 9, %: ours (printed)", "Accuracy", "Missed", "False alarms"), rows))
    print(*model.fit_notes, "", sep="\n")


def print_wang_stages(training_set, test_sources):
    stages = {
        "by judgement": propensity_dbn_trainer.build_model(
            propensity_dbn_trainer.fit_first_stage(training_set)
        ),
        "counted": propensity_dbn_trainer.fit_model(training_set, SEED),
    }
    models = [parse_model(export_model(model, "a benchmark"), name, name) for name, model in stages.items()]
    print(format_scores(evaluate_models(models, test_sources, WORKER_COUNT)))


def main(driver_count=300):
    sources = create_evaluation_drives(driver_count, "clean", seed=1)
    is_training = np.arange(driver_count) < driver_count * 0.6
    training_count = is_training.sum()
    tuned_features = tune_ffnn_features(sources[:training_count], SEED, WORKER_COUNT)
    untuned_features = ffnn_trainer.create_lagged_features(
        [create_feature(name, name=name, parameters=LITERATURE_PARAMETERS.get(name, {})) for name in TABLE_4]
    )
    ffnn_features = list({feature.name: feature for feature in (*tuned_features, *untuned_features)}.values())
    all_features = [*ffnn_features, *evidence_trainer.FEATURES, *propensity_dbn_trainer.FEATURES]
    dataset = extract_dataset(sources, all_features, worker_count=WORKER_COUNT)
    training_set, test_set = dataset.select_drives(is_training), dataset.select_drives(~is_training)
    print(f"{training_count} virtual drivers to fit and {driver_count - training_count} to test\n")
    print_daza_tables(ffnn_features, training_set, test_set)
    print_sun_table(training_set, test_set)
    print_wang_stages(training_set, sources[training_count:])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
