import numpy as np
import pytest

from simbridge.training.models.dempster_shafer import (
    VACUOUS_MASSES,
    combine_masses,
    compute_conflict,
    select_class,
)

NF, MF, SF = 0, 1, 2  # Non-fatigue, moderate fatigue and severe fatigue.
# Sun et al. 2015: two inputs, K, the result and the decision. Three misprinted rows are recomputed.
TABLE_7 = [
    ((0.810, 0.087, 0.103), (0.670, 0.266, 0.064), 0.427, (0.948, 0.040, 0.011), NF),  # Corrected.
    ((0.199, 0.750, 0.051), (0.386, 0.415, 0.199), 0.603, (0.193, 0.784, 0.026), MF),
    ((0.228, 0.601, 0.171), (0.359, 0.516, 0.125), 0.587, (0.198, 0.751, 0.052), MF),
    ((0.410, 0.485, 0.105), (0.703, 0.228, 0.069), 0.593, (0.708, 0.272, 0.018), NF),
    ((0.126, 0.072, 0.802), (0.402, 0.501, 0.097), 0.835, (0.307, 0.219, 0.471), SF),
    ((0.256, 0.400, 0.344), (0.115, 0.487, 0.398), 0.640, (0.082, 0.541, 0.380), MF),
]
TABLE_8 = [
    ((0.793, 0.102, 0.105), (0.665, 0.326, 0.009), 0.440, (0.942, 0.059, 0.002), NF),
    ((0.192, 0.713, 0.095), (0.192, 0.782, 0.026), 0.403, (0.062, 0.934, 0.004), MF),  # Corrected.
    ((0.179, 0.599, 0.222), (0.198, 0.750, 0.052), 0.503, (0.071, 0.904, 0.023), MF),
    ((0.647, 0.285, 0.068), (0.709, 0.273, 0.018), 0.463, (0.854, 0.145, 0.002), NF),
    ((0.186, 0.127, 0.687), (0.308, 0.220, 0.472), 0.591, (0.140, 0.068, 0.793), SF),
    ((0.135, 0.079, 0.786), (0.082, 0.539, 0.379), 0.648, (0.031, 0.121, 0.847), SF),  # Corrected.
]


@pytest.mark.parametrize(("first", "second", "conflict", "fused", "decision"), TABLE_7 + TABLE_8)
def test_graph_reproduces_tables_7_and_8(run_in_onnx, first, second, conflict, fused, decision):
    sources = (*first, 0), (*second, 0)
    masses = run_in_onnx(combine_masses, *sources)
    assert masses[0] == pytest.approx((*fused, 0), abs=0.005)
    assert run_in_onnx(compute_conflict, *sources).item() == pytest.approx(conflict, abs=0.005)
    assert run_in_onnx(select_class, masses, [-1]).item() == decision


def test_high_conflict_is_corrected_by_equations_4_and_5(run_in_onnx):
    # Zadeh's example: uncorrected, all mass goes to the one class that both sources rate as unlikely.
    first, second = np.array([0.99, 0.01, 0]), np.array([0, 0.01, 0.99])
    confidence = np.sqrt(0.9999 * 0.99) / 2
    eta = (1 - confidence) * np.exp(confidence)
    expected = np.append(eta**2 * first * second + eta * (1 - eta) * (first + second), (1 - eta) ** 2)
    masses = run_in_onnx(combine_masses, [*first, 0], [*second, 0])[0]
    assert masses == pytest.approx(expected / expected.sum(), abs=1e-5)
    assert masses[MF] < 0.02


def test_total_conflict_gives_valid_masses(run_in_onnx):
    masses = run_in_onnx(combine_masses, [1, 0, 0, 0], [0, 0, 1, 0])[0]
    assert masses[NF] == pytest.approx(masses[SF])
    assert masses.sum() == pytest.approx(1)


def test_vacuous_masses_are_the_identity(run_in_onnx):
    masses = [0.5, 0.2, 0.1, 0.2]
    assert run_in_onnx(combine_masses, masses, VACUOUS_MASSES)[0] == pytest.approx(masses)


@pytest.mark.parametrize("masses", [(0.5, 0.45, 0.05, 0), (0.4, 0.1, 0.1, 0.4)])
def test_previous_class_is_kept_without_a_dominant_class(run_in_onnx, masses):
    assert run_in_onnx(select_class, masses, [SF]).item() == SF
