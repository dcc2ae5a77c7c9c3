"""Measure the distraction alert on virtual drivers: false alerts, and detection of the secondary task.

python benchmarks/distraction.py
"""

import numpy as np

from simbridge.monitor.model_set import ModelSet
from simbridge.scenario.loader import load_scenario
from simbridge.simulation.batch import Batch
from simbridge.simulation.config import SimulationConfig

SEEDS = range(9100, 9164)  # Not used in tuning or in tests.
DURATION_S = 900
FACE_ANGLES = ["head_pitch_deg", "head_yaw_deg", "gaze_yaw_deg", "gaze_pitch_deg"]
NO_GAZE = [{"kind": "lost", "signals": ["gaze_yaw_deg", "gaze_pitch_deg"]}]
POOR_FACE_SENSOR = [
    *(fault.model_dump(exclude_unset=True) for fault in load_scenario("real-sensors").fault),
    {"kind": "glasses"},
    {"kind": "noise", "signals": FACE_ANGLES, "sd": 3},
    {"kind": "wander", "signals": FACE_ANGLES, "sd": 3},
]
FAULTS_BY_SENSOR = {
    "clean": [],
    "poor": POOR_FACE_SENSOR,
    "clean, head pose only": NO_GAZE,
    "poor, head pose only": POOR_FACE_SENSOR + NO_GAZE,
}


def simulate_muted(scenario, overrides):
    config = SimulationConfig(muted=True, model_set=ModelSet())
    batch = Batch(load_scenario(scenario, {"duration_s": DURATION_S, **overrides}), SEEDS, config)
    batch.run_headless()
    return batch.get_results()


def measure_false_alerts(faults):
    for scenario, kss in (("two-lane-groups", 3), ("nodding", 3), ("monotone-highway", 9)):
        results = simulate_muted(scenario, {"driver.kss": kss, "fault": faults})
        alert_count, duration_s = (
            sum(result.summary[key] for result in results) for key in ("distraction_alerts", "duration_s")
        )
        print(f"  {scenario} at KSS {kss}: {alert_count} alerts in {duration_s / 3600:.0f} h")


def measure_detection(faults):
    delays_s = []
    for result in simulate_muted("texting", {"fault": faults}):
        alert_times_s = np.array([event.time_s for event in result.events if event.kind == "distraction"])
        for event in result.events:
            if event.kind == "secondary_task" and event.time_s + event.value < DURATION_S:
                offsets_s = alert_times_s - event.time_s
                delays_s.append(offsets_s[(offsets_s > 0) & (offsets_s < event.value)].min(initial=np.inf))
    detected_s = [delay_s for delay_s in delays_s if delay_s < np.inf]
    print(
        f"  {len(detected_s)} of {len(delays_s)} tasks detected, median delay {np.median(detected_s):.0f} s"
    )


if __name__ == "__main__":
    for sensor, sensor_faults in FAULTS_BY_SENSOR.items():
        print(sensor)
        measure_false_alerts(sensor_faults)
        measure_detection(sensor_faults)
