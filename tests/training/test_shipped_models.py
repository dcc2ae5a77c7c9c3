"""Behaviour of the shipped ONNX files in stock onnxruntime."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import simbridge
from simbridge.monitor.onnx_model import load_model
from simbridge.training.model_check import predict_from_evidence
from simbridge.training.models.adaptive_regression import INPUT_FEATURES

NAN = np.nan


def predict_series(model_name, column="p_drowsy", step_count=None, **evidence):
    series = {name: np.atleast_1d(values) for name, values in evidence.items()}
    table = predict_from_evidence(
        load_model(model_name), series, step_count or max(map(len, series.values()))
    )
    return table[column].to_numpy()


class TestFatigueDbn:
    HIGH_PERCLOS, NORMAL_PERCLOS = 0.2, 0.01

    def predict_dynamic_and_static(self, **evidence):
        return (predict_series("fatigue-dbn", column, **evidence) for column in ("p_drowsy", "static"))

    def test_response_to_one_cue_matches_figure_3(self):
        perclos = [NAN, self.HIGH_PERCLOS, *[NAN] * 9, *[self.HIGH_PERCLOS] * 10, *[NAN] * 10]
        dynamic, static = self.predict_dynamic_and_static(eyes_closed=perclos)
        unobserved = predict_series("fatigue-dbn", eyes_closed=[NAN] * 11)
        static_increase = static[1] - static[0]
        assert static_increase > 0.25
        assert 0 < dynamic[1] - unobserved[1] < static_increase / 2
        assert (np.diff(dynamic[10:21]) > 0).all()
        assert np.diff(dynamic[10:21]).max() < static_increase / 2
        assert dynamic[20] > static[20] == static[11]
        assert static[21] == static[0]
        assert (np.diff(dynamic[20:]) > -0.1).all()
        assert dynamic[30] < dynamic[25]

    def test_response_to_two_cues_matches_figure_4(self):
        def create_series(high, normal):
            return [NAN, high, normal, *[NAN] * 18, *[high] * 8, *[normal] * 7]

        dynamic, static = self.predict_dynamic_and_static(
            eyes_closed=create_series(self.HIGH_PERCLOS, self.NORMAL_PERCLOS), yawning=create_series(0.2, 0)
        )
        assert static[21] > predict_series("fatigue-dbn", "static", eyes_closed=self.HIGH_PERCLOS)[0]
        assert np.abs(np.diff(dynamic)).max() < np.abs(np.diff(static)).max() / 2
        assert (np.diff(dynamic[20:29]) > 0).all()
        assert (np.diff(dynamic[29:]) < 0).all()
        assert static[29] < static[0] < dynamic[29]

    @pytest.mark.parametrize(
        ("feature_name", "rested_value", "fatiguing_value"),
        [("slept_h", 8, 4), ("time_of_day_h", 10, 4), ("sleep_disorder", 0, 1), ("cab_hot", 0, 1),
         ("tedious_work", 0, 1), ("sleep_noise", 0, 1), ("napped", 1, 0)],
    )  # fmt: skip
    def test_forecast_with_unobserved_context_lies_between_the_extremes(
        self, feature_name, rested_value, fatiguing_value
    ):
        rested, unobserved, fatigued = (
            predict_series("fatigue-dbn", "forecast", **{feature_name: value})[0]
            for value in (rested_value, NAN, fatiguing_value)
        )
        assert rested < unobserved < fatigued


class TestEvidence:
    ALERT = {"BF": 0.01, "ECD": 0, "MEOL": 0.97, "YF": 0, "FALD": 0.01}  # noqa: RUF012
    DROWSY = {"BF": 0.12, "ECD": 0.01, "MEOL": 0.8, "YF": 0, "FALD": 0.3}  # noqa: RUF012

    def measure_delay_steps(self, alert_step_count):
        evidence = {
            name: [value] * alert_step_count + [self.DROWSY[name]] * 30 for name, value in self.ALERT.items()
        }
        decisions = predict_series("evidence", "decision", **evidence)
        assert (decisions[alert_step_count - 1], decisions[-1]) == (0, 2)
        return np.argmax(decisions[alert_step_count:] == 2)

    def test_detection_delay_is_equal_after_three_alert_hours_and_three_minutes(self):
        assert self.measure_delay_steps(3 * 360) == self.measure_delay_steps(3 * 6) < 12

    def test_estimate_persists_through_a_step_without_sensors(self):
        evidence = {name: [value] * 10 + [NAN] for name, value in self.DROWSY.items()}
        p_drowsy = predict_series("evidence", **evidence)
        assert p_drowsy[-1] > 0.9 * p_drowsy[-2] > 0.7


@pytest.mark.parametrize("model_name", ["ffnn", "evidence", "adaptive"])
def test_drowsiness_is_detected_without_eye_signals(model_name):
    def compute_mean_estimate(kss):
        overrides = {"driver.kss": kss, "fault": [{"kind": "eyes_lost"}]}
        run = simbridge.run(
            "monotone-highway", seed=2, duration=600, model=model_name, warnings="muted", overrides=overrides
        )
        return run.estimates["p_drowsy"].mean()

    assert compute_mean_estimate(9) > compute_mean_estimate(3) + 0.3


class TestAdaptive:
    def predict_steady_state(self, scale=1.0, **overrides):
        evidence = {item.feature.name: scale * item.typical_value for item in INPUT_FEATURES}
        return predict_series("adaptive", step_count=60, **(evidence | overrides))[-1]

    @given(st.sampled_from(INPUT_FEATURES), st.floats(0.3, 3))
    def test_estimate_increases_with_every_feature(self, item, scale):
        increase = {item.feature.name: 1.5 * scale * item.typical_value}
        assert self.predict_steady_state(scale, **increase) > self.predict_steady_state(scale)

    def test_estimate_does_not_saturate(self):
        estimates = np.array([self.predict_steady_state(scale) for scale in np.geomspace(0.05, 20, 12)])
        assert (np.diff(estimates) > 1e-5).all()
        assert 0.001 < estimates[0] < estimates[-1] < 0.999

    def test_weaving_is_relative_to_the_rested_baseline(self):
        weaving = {"weaving": 0.36, "quick_weaving": 0.28}
        high_baseline = self.predict_steady_state(**weaving, rested_weaving=0.33, rested_quick_weaving=0.26)
        low_baseline = self.predict_steady_state(**weaving, rested_weaving=0.13, rested_quick_weaving=0.1)
        assert high_baseline < self.predict_steady_state(**weaving) < low_baseline

    def test_initial_drowsiness_is_detected_within_one_minute(self):
        def estimate_after_one_minute(kss, seed):
            run = simbridge.run("monotone-highway", seed=seed, duration=60, overrides={"driver.kss": kss})
            return run.estimates["p_drowsy"][-1]

        alert, drowsy = ([estimate_after_one_minute(kss, seed) for seed in range(7)] for kss in (3, 9))
        assert np.median(alert) < 0.3
        assert np.median(drowsy) > 0.6
