"""The dataset that models are trained and evaluated on, and the interface of its drive sources."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from simbridge.core.errors import InputError
from simbridge.core.signals import AWAKE_BELOW_KSS, DROWSY_FROM_KSS
from simbridge.monitor.indicators import Feature
from simbridge.recording.labelled_run import LabelledRun
from simbridge.training.array_types import BoolArray, FloatArray, IntArray

STEP_S = 5
LABEL_COLUMNS = ("kss", "true_propensity")


class DriveSource(Protocol):
    """One labelled drive that is loaded or simulated on demand. It must be picklable."""

    @property
    def driver(self) -> str:
        """The driver's identifier, by which data is split and resampled."""

    @property
    def fingerprints(self) -> tuple[str, ...]:
        """The strings that a trained model stores to recognize this driver or drive during evaluation."""

    def load_run(self) -> LabelledRun:
        """Return the drive's signals, with at least one of `LABEL_COLUMNS`."""

    def load_baseline_run(self) -> LabelledRun | None:
        """Return the same driver's rested drive, or None if there is none."""


def get_column_key(feature: Feature) -> str:
    """Return the key of `feature` in `Dataset.columns`. Features that differ only in name share a key."""
    return f"{feature.key} lag {feature.lag_s}{' rested' if feature.baseline else ''}"


@dataclass(frozen=True)
class Dataset:
    """Features and labels of several drives, sampled every `STEP_S` seconds.

    Float arrays have shape (steps, drives). NaN marks a missing value, or a step after the drive's end.

    Attributes:
        columns: Feature values by `get_column_key`, and model estimates by model name.
        kss: The Karolinska Sleepiness Scale rating, 1 to 9.
        propensity: The true propensity, 0 to 4.
        driver_indices: The driver of each drive, with shape (drives,).
    """

    columns: dict[str, FloatArray]
    kss: FloatArray
    propensity: FloatArray
    driver_indices: IntArray

    @property
    def drowsy_labels(self) -> FloatArray:
        """Daza's labels: 0 up to KSS 6, 1 from KSS 8, and NaN in between or without a rating."""
        return np.where(self.kss < AWAKE_BELOW_KSS, 0.0, np.where(self.kss >= DROWSY_FROM_KSS, 1.0, np.nan))

    @property
    def driver_indices_by_step(self) -> IntArray:
        """`driver_indices`, broadcast to (steps, drives)."""
        return np.broadcast_to(self.driver_indices, self.kss.shape)

    def stack_features(self, features: Sequence[Feature]) -> FloatArray:
        """Return the values of `features` as float64, with shape (steps, drives, features)."""
        return np.stack([self.columns[get_column_key(feature)] for feature in features], axis=-1, dtype=float)

    def resample_steps(self, period_s: int) -> Dataset:
        """Keep the last step of every `period_s`, which must be a multiple of `STEP_S`."""
        stride = period_s // STEP_S
        return self._apply_index(np.s_[stride - 1 :: stride])

    def select_drives(self, drive_mask: BoolArray) -> Dataset:
        """Keep the drives for which `drive_mask` is true."""
        selection = self._apply_index(np.s_[:, drive_mask])
        return replace(selection, driver_indices=self.driver_indices[drive_mask])

    def sample_validation_mask(self, seed: int) -> BoolArray:
        """Return a mask of the drives of a fifth of the drivers, drawn with `seed`."""
        drivers = np.random.default_rng(seed).permutation(np.unique(self.driver_indices))
        return np.isin(self.driver_indices, drivers[: round(len(drivers) / 5)])

    def require_both_classes(self) -> None:
        """Raise InputError unless the dataset has both alert and drowsy steps."""
        descriptions = "alert (KSS 6 or less, or label 0)", "drowsy (KSS 8 or more, or label 1)"
        for label, description in enumerate(descriptions):
            if not (self.drowsy_labels == label).any():
                raise InputError(f"the training drives have no samples labelled {description}")

    def _apply_index(self, index: slice | tuple[slice, BoolArray]) -> Dataset:
        columns = {key: column[index] for key, column in self.columns.items()}
        return Dataset(columns, self.kss[index], self.propensity[index], self.driver_indices)


def concatenate_padded(arrays: Sequence[FloatArray]) -> FloatArray:
    """Concatenate `arrays` of shape (steps, columns) along axis 1, padding the shorter ones with NaN."""
    step_count = max(map(len, arrays))
    return np.hstack(
        [np.pad(array, ((0, step_count - len(array)), (0, 0)), constant_values=np.nan) for array in arrays]
    )


def concatenate_datasets(datasets: Sequence[Dataset]) -> Dataset:
    """Concatenate the drives of `datasets`, which must have the same columns and no driver in common."""
    offsets = np.cumsum([0, *(part.driver_indices.max() + 1 for part in datasets[:-1])])
    return Dataset(
        {key: concatenate_padded([part.columns[key] for part in datasets]) for key in datasets[0].columns},
        concatenate_padded([part.kss for part in datasets]),
        concatenate_padded([part.propensity for part in datasets]),
        np.concatenate(
            [part.driver_indices + offset for part, offset in zip(datasets, offsets, strict=True)]
        ),
    )
