import numpy as np
import pytest
from scipy.special import softmax

import simbridge
from simbridge.core.errors import InputError
from simbridge.monitor.model_set import resolve_model_set
from simbridge.scenario.loader import load_scenario
from simbridge.simulation.batch import Batch
from simbridge.simulation.config import SimulationConfig
from tests.monitor.model_fixtures import LOGISTIC_GRAPH, STATEFUL_GRAPH, save_model
from tests.monitor.signal_fixtures import create_times_s, run_monitor


def test_model_runs_at_its_period_and_estimate_is_held_between_inferences(tmp_path):
    time_s = create_times_s(9)
    is_closed = time_s % 1 < time_s / 100
    estimates = run_monitor(time_s, save_model(tmp_path), eye_openness=1.0 - is_closed).estimates
    expected = [
        softmax([0, 20 * is_closed[max(30 * (end_s - 4), 0) : 30 * end_s].mean()])[1]
        for end_s in (2, 4, 6, 8)
    ]
    assert estimates["p_drowsy"][0] is None
    assert estimates["p_drowsy"][1:].to_list() == pytest.approx(np.repeat(expected, 2), rel=1e-5)


def test_model_state_persists_and_is_separate_for_each_run(tmp_path):
    path = save_model(tmp_path, STATEFUL_GRAPH)
    options = {"context": {"eyes_verified": True}}
    estimates = run_monitor(create_times_s(10), path, options=options, eye_openness=0).estimates
    assert estimates["p_drowsy"][-1] == pytest.approx(softmax([0, 0.5])[1])
    scenario = load_scenario("monotone-highway", {"duration_s": 60})
    batch = Batch(scenario, [1, 2, 3], SimulationConfig(model_set=resolve_model_set(scenario.monitor, path)))
    batch.run_headless()
    assert batch.get_results()[2].summary == simbridge.run(scenario, seed=3, model=path).summary


def test_comparison_model_is_recorded_and_raises_no_alert(tmp_path):
    options = {"duration": 60, "overrides": {"driver.kss": 2}}
    reference = simbridge.run("monotone-highway", **options)
    options["overrides"]["monitor.compare"] = [
        str(save_model(tmp_path, STATEFUL_GRAPH.replace("0.1", "999")))
    ]
    compared = simbridge.run("monotone-highway", **options)
    assert compared.estimates["p_drowsy_custom"][-1] > 0.99
    assert compared.summary == reference.summary


@pytest.mark.parametrize("operator", ["Identity", "Log"])
def test_invalid_probabilities_raise_at_first_inference(tmp_path, operator):
    path = save_model(tmp_path, LOGISTIC_GRAPH.replace("Softmax", operator))
    with pytest.raises(InputError, match=r"custom returned .* at 2 s"):
        run_monitor(create_times_s(9), path, eye_openness=1)
