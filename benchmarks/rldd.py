"""The feed-forward and Takagi-Sugeno trainers on real people: python benchmarks/rldd.py [DIRECTORY]

UTA-RLDD (Ghoddoosian, Galib and Athitsos 2019) has a video of each person alert, low in vigilance and
drowsy, cut into sequences of 30 blinks. Each of the authors' five folds is scored by models whose training,
early stopping and tuning use only the other four.
"""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.stats import binomtest

from simbridge.training.models.feed_forward_network import fit_feed_forward
from simbridge.training.models.takagi_sugeno_network import fit_takagi_sugeno

DATA_DIRECTORY = Path(os.environ.get("SIMBRIDGE_DATA", Path(__file__).parents[2] / "shared" / "data"))
REFERENCE_ACCURACIES = {"logistic regression (reference)": 0.569, "the data set's paper (second-hand)": 0.652}
CLASS_COUNT, FOLD_COUNT, CLUSTER_RADII = 3, 5, (0.3, 0.5, 0.8)


@dataclass(frozen=True)
class BlinkSequences:
    """One row for each sequence of 30 blinks."""

    features: np.ndarray
    labels: np.ndarray
    video_indices: np.ndarray
    fold_indices: np.ndarray

    def __getitem__(self, rows):
        return BlinkSequences(*(column[rows] for column in vars(self).values()))


def read_sequences(directory):
    fold_numbers = range(1, FOLD_COUNT + 1)
    blinks = [np.load(directory / f"BlinksTest_30_Fold{number}.npy") for number in fold_numbers]
    ratings = np.concatenate(
        [np.load(directory / f"LabelsTest_30_Fold{number}.npy").ravel() for number in fold_numbers]
    )
    fold_indices = np.repeat(range(FOLD_COUNT), list(map(len, blinks)))
    starts_video = (np.diff(ratings, prepend=-1) != 0) | (np.diff(fold_indices, prepend=-1) != 0)
    compressed_blinks = np.arcsinh(np.concatenate(blinks))  # Outliers reach 700 SD.
    is_real_blink = compressed_blinks.any(axis=2, keepdims=True)  # Short videos are padded with zeros.
    features = compressed_blinks.sum(axis=1) / np.maximum(is_real_blink.sum(axis=1), 1)
    return BlinkSequences(features, (ratings // 5).astype(int), np.cumsum(starts_video), fold_indices)


def score_videos(model, sequences):
    """Return whether `model` classifies each video correctly, from the mean output of its `sequences`."""
    outputs = model(sequences.features)
    masks = (sequences.video_indices == video for video in np.unique(sequences.video_indices))
    return [outputs[mask].mean(axis=0).argmax() == sequences.labels[mask][0] for mask in masks]


def train_feed_forward(sequences, seed):
    """Return an ensemble of four networks, each with a different training fold for early stopping."""
    weights = 1 / np.bincount(sequences.video_indices)[sequences.video_indices]
    targets = np.eye(CLASS_COUNT)[sequences.labels]
    networks = [
        fit_feed_forward(sequences.features, targets, weights, sequences.fold_indices == fold, seed)
        for fold in np.unique(sequences.fold_indices)
    ]
    return lambda features: np.mean([network(features) for network in networks], axis=0)


def train_takagi_sugeno(sequences, seed):
    """Return a network whose clustering radius is selected on the last training fold."""
    is_validation = sequences.fold_indices == sequences.fold_indices.max()

    def fit_network(subset, radius):
        return fit_takagi_sugeno(subset.features, subset.labels, CLASS_COUNT, seed, radius)

    def compute_validation_accuracy(radius):
        return np.mean(score_videos(fit_network(sequences[~is_validation], radius), sequences[is_validation]))

    return fit_network(sequences, max(CLUSTER_RADII, key=compute_validation_accuracy))


def main():
    sequences = read_sequences(Path(sys.argv[1]) if len(sys.argv) > 1 else DATA_DIRECTORY / "rldd")
    video_count = len(np.unique(sequences.video_indices))
    print(f"Accuracy per video over {video_count} videos of real people, three classes")
    test_masks = [sequences.fold_indices == fold for fold in range(FOLD_COUNT)]
    for name, train_model in {
        "feed-forward": train_feed_forward,
        "Takagi-Sugeno": train_takagi_sugeno,
    }.items():
        fold_results = [
            score_videos(train_model(sequences[~mask], 0), sequences[mask]) for mask in test_masks
        ]
        is_correct = np.concatenate(fold_results)
        low, high = binomtest(int(is_correct.sum()), len(is_correct)).proportion_ci()
        by_fold = " ".join(f"{np.mean(results):.0%}" for results in fold_results)
        print(f"{name:<36}{is_correct.mean():.1%}  (95 %: {low:.0%} to {high:.0%}; folds {by_fold})")
    for name, accuracy in REFERENCE_ACCURACIES.items():
        print(f"{name:<36}{accuracy:.1%}")


if __name__ == "__main__":
    main()
