"""Tune the parameters of the `ffnn` indicators with a genetic algorithm (Daza et al. 2014, Section 6).

The objective is the balanced accuracy at the best threshold. Each indicator is extracted once on a grid of
parameter values and interpolated between them, so the search never recomputes it from the signals.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.optimize import minimize
from pymoo.problems.functional import FunctionalProblem

from simbridge.monitor.indicators import Feature, create_feature
from simbridge.training.array_types import FloatArray
from simbridge.training.datasets.dataset import Dataset
from simbridge.training.evaluation.classification import find_best_threshold

WINDOW_S = 30
_POPULATION_SIZE, _GENERATION_COUNT = 16, 15
_BLINK_GRID_S = np.array([0.01, 0.05, 0.11, 0.21, 0.35, 0.51])
_LANE_FRACTION_GRID = np.linspace(0.1, 1, 7)
_TLC_GRID_S = np.array([1, 2.5, 4, 6, 9, 13, 18])
_STEERING_RATE_GRID_DPS = np.geomspace(1, 128, 8)


@dataclass(frozen=True)
class SearchSpace:
    """The tunable parameters of one indicator.

    Attributes:
        bounds: The search range of each parameter, by name.
        grid_features: The features from which the indicator can be computed for any parameter values.
        compute_indicator: Takes the values of `grid_features`, (samples, features), and then the parameters.
        is_symmetric: The parameter `low` is set to minus `high`.
    """

    indicator: str
    bounds: dict[str, tuple[float, float]]
    grid_features: Sequence[Feature]
    compute_indicator: Callable[..., FloatArray]
    is_symmetric: bool = False


def _create_grid_feature(indicator: str, **parameters: float) -> Feature:
    return create_feature(indicator, parameters={name: float(value) for name, value in parameters.items()})


def _interpolate_columns(columns: FloatArray, grid: FloatArray, parameter: float) -> FloatArray:
    """Interpolate linearly at `parameter` between `columns`, which has one column for each `grid` point."""
    return columns @ np.array([np.interp(parameter, grid, basis) for basis in np.eye(len(grid))])


def _create_rms_search_space(indicator: str, channel: str, max_offset: float) -> SearchSpace:
    """The RMS about any offset follows from the channel's mean and standard deviation."""
    return SearchSpace(
        indicator,
        {"about": (-max_offset, max_offset)},
        [create_feature(f"{channel}.mean"), create_feature(f"{channel}.sd")],
        lambda columns, about: np.hypot(columns[:, 0] - about, columns[:, 1]),
    )


def _compute_lanex(columns: FloatArray, low: float, high: float) -> FloatArray:
    right_columns, left_columns = np.split(columns, 2, axis=1)
    right_fraction = _interpolate_columns(right_columns, _LANE_FRACTION_GRID, -low)
    return right_fraction + _interpolate_columns(left_columns, _LANE_FRACTION_GRID, high)


SEARCH_SPACES = (
    # Not tuned in the paper, which excludes blinks from PERCLOS without giving their maximum duration.
    SearchSpace(
        "perclos",
        {"high": (_BLINK_GRID_S[0], _BLINK_GRID_S[-1])},
        [_create_grid_feature("perclos", high=blink_s) for blink_s in _BLINK_GRID_S],
        lambda columns, high: _interpolate_columns(columns, _BLINK_GRID_S, high),
    ),
    _create_rms_search_space("mse_lp", "lateral_offset_m", 0.5),
    SearchSpace(
        "lanex",
        {"low": (-1, -0.1), "high": (0.1, 1)},
        [_create_grid_feature("lane_use.outside", low=-fraction) for fraction in _LANE_FRACTION_GRID]
        + [_create_grid_feature("lane_use.outside", high=fraction) for fraction in _LANE_FRACTION_GRID],
        _compute_lanex,
    ),
    SearchSpace(
        "tlc_below",
        {"low": (_TLC_GRID_S[0], _TLC_GRID_S[-1])},
        [_create_grid_feature("tlc_below", low=tlc_s) for tlc_s in _TLC_GRID_S],
        lambda columns, low: _interpolate_columns(columns, _TLC_GRID_S, low),
    ),
    _create_rms_search_space("mse_he", "heading_error_deg", 2),
    SearchSpace(
        "rswm",
        {"high": (_STEERING_RATE_GRID_DPS[0], _STEERING_RATE_GRID_DPS[-1])},
        [_create_grid_feature("rswm", low=-rate_dps, high=rate_dps) for rate_dps in _STEERING_RATE_GRID_DPS],
        lambda columns, high: _interpolate_columns(columns, _STEERING_RATE_GRID_DPS, high),
        is_symmetric=True,
    ),
)
GRID_FEATURES = tuple(feature for space in SEARCH_SPACES for feature in space.grid_features)


def tune_indicator(space: SearchSpace, dataset: Dataset, seed: int) -> Feature:
    """Return the indicator of `space` with its best parameters, named "<indicator>_opti" as in the paper.

    Args:
        space: The indicator to tune.
        dataset: Holds `space.grid_features`. If it lacks the signal, the default parameters are kept.
        seed: Seeds the genetic algorithm.
    """
    dataset = dataset.resample_steps(WINDOW_S)
    columns, labels = dataset.stack_features(space.grid_features), dataset.drowsy_labels
    is_complete = ~np.isnan(labels) & ~np.isnan(columns).any(axis=-1)
    columns, labels = columns[is_complete], labels[is_complete]
    driver_indices = dataset.driver_indices_by_step[is_complete]
    name = f"{space.indicator}_opti"
    if len(np.unique(labels)) < 2:
        return create_feature(space.indicator, name=name)

    def compute_loss(candidate: FloatArray) -> float:
        return -find_best_threshold(space.compute_indicator(columns, *candidate), labels, driver_indices)[1]

    lower_bounds, upper_bounds = np.transpose(list(space.bounds.values()))
    problem = FunctionalProblem(len(lower_bounds), compute_loss, xl=lower_bounds, xu=upper_bounds)
    result = minimize(problem, GA(pop_size=_POPULATION_SIZE), ("n_gen", _GENERATION_COUNT), seed=seed)
    parameters = {key: round(float(value), 3) for key, value in zip(space.bounds, result.X, strict=True)}
    if space.is_symmetric:
        parameters["low"] = -parameters["high"]
    return create_feature(space.indicator, name=name, parameters=parameters)
