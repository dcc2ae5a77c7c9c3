"""The behaviour of the driver population by sleepiness and propensity."""

from tests.driver.helpers import simulate_population


def test_sdlp_eye_closure_and_lane_departures_increase_with_kss():
    rested, sleepy, sleepiest = (
        simulate_population("monotone-highway", {"driver.kss": kss, "duration_s": 900}) for kss in (3, 7, 9)
    )
    assert 0.16 < rested["sdlp_m"].median() < 0.25 < sleepy["sdlp_m"].median() < sleepiest["sdlp_m"].median()
    assert 0.007 < rested["eyes_closed_s"].median() / 900 < 0.025
    assert 0.06 < sleepiest["eyes_closed_s"].median() / 900 < 0.2
    assert sleepiest["lane_departures"].sum() > 4 * sleepy["lane_departures"].sum() > 0
    assert rested["lapses"].sum() == rested["collisions"].sum() == 0


def test_higher_propensity_shortens_headway_and_raises_acceleration_sd():
    by_propensity = [
        simulate_population("group-right-following", {"driver.propensity": name})
        for name in ("conservative", "common", "radical")
    ]
    headways_s = [summaries["mean_headway_s"].median() for summaries in by_propensity]
    assert 3 > headways_s[0] > 2 > 1.8 > headways_s[1] > 1.3 > 1 > headways_s[2] > 0.6
    assert by_propensity[0]["sd_accel_mps2"].median() < by_propensity[2]["sd_accel_mps2"].median()
