"""Random scenarios for virtual drives: each seed draws a road, traffic, a driver state and sensor faults."""

import numpy as np

from simbridge.core.signals import FACE_SIGNALS, PROPENSITIES, SIGNAL_NAMES
from simbridge.scenario.schema import Scenario

DURATION_S, BASELINE_DURATION_S = 2400, 600
# The sensor profiles that imitate public recordings, each with the only signals that it has.
SIGNALS_BY_LOG_PROFILE = {
    "lane-log": ("lateral_offset_m", "speed_mps", "gap_front_m"),
    "gap-log": ("speed_mps", "gap_front_m"),
    "eye-log": ("eye_openness",),
}

type _ConfigTable = dict[str, object]  # One table of a scenario file.


def sample_scenario(seed: int, sensor_profile: str, *, is_baseline: bool = False) -> Scenario:
    """Draw the scenario of one virtual drive.

    Args:
        seed: Determines everything, independently of `sensor_profile`.
        sensor_profile: "clean", "faults" or a key of `SIGNALS_BY_LOG_PROFILE`. It affects only the faults.
        is_baseline: Return the same driver's rested drive, which is shorter and on another road.
    """
    rng = np.random.default_rng([seed, 1])
    is_truck = rng.random() < 0.2
    road = {
        "seed": int(rng.integers(4)) + (4 if is_baseline else 0),
        "length_m": 12_000,
        "min_radius_m": int(rng.choice([600, 1200])),
        "lane_width_m": float(rng.choice([3.5, 3.75] if is_truck else [3.25, 3.5, 3.75])),
        "speed_limit_kph": int(rng.choice([80, 100, 120, 120, 130])),
    }
    traffic = {
        "vehicles": 12,
        "spacing_m": float(np.exp(rng.uniform(np.log(45), np.log(250)))),
        "unsteadiness": rng.uniform(0.02, 0.1),
    }
    driver, environment, events = _sample_driver_state(rng)
    if is_baseline:
        driver, events = {"kss": rng.uniform(2, 4.5), "propensity": driver["propensity"]}, []
    return Scenario.model_validate(
        {
            "duration_s": BASELINE_DURATION_S if is_baseline else DURATION_S,
            "road": road,
            "vehicle": {"kind": "truck" if is_truck else "car"},
            "traffic": traffic,
            "driver": driver,
            "environment": environment,
            "event": events,
            "fault": _sample_faults(sensor_profile, np.random.default_rng([seed, 2])),
        }
    )


def _sample_driver_state(rng: np.random.Generator) -> tuple[_ConfigTable, _ConfigTable, list[_ConfigTable]]:
    """Return the driver, environment and event tables.

    For half of the drivers, KSS follows from a sleep history. For the rest it is constant or has one step.
    """
    propensity_index = int(rng.integers(len(PROPENSITIES)))
    driver: _ConfigTable = {"propensity": PROPENSITIES[propensity_index]}
    events: list[_ConfigTable] = []
    awake_h = rng.uniform(1, 24)
    clock_h = (rng.normal(7, 1.5) + awake_h) % 24
    environment = {"time_of_day": f"{int(clock_h)}:{int(clock_h % 1 * 60):02}", "monotony": rng.random()}
    if rng.random() < 0.5:
        driver["sleep"] = {"slept_h": rng.uniform(3, 9), "awake_h": awake_h}
    else:
        driver["kss"] = initial_kss = rng.uniform(*((7.5, 9) if rng.random() < 0.35 else (2, 7.5)))
        if rng.random() < 0.3:
            final_kss = rng.uniform(*((3, 6) if initial_kss > 7 else (7.5, 9)))
            events.append({"do": "set_kss", "kss": final_kss, "at_s": rng.uniform(0.3, 0.7) * DURATION_S})
    if rng.random() < 0.3:
        final_index = (propensity_index + rng.integers(1, len(PROPENSITIES))) % len(PROPENSITIES)
        at_s = rng.uniform(0.3, 0.7) * DURATION_S
        events.append({"do": "set_propensity", "propensity": PROPENSITIES[final_index], "at_s": at_s})
    return driver, environment, events


def _sample_faults(sensor_profile: str, rng: np.random.Generator) -> list[_ConfigTable]:
    """Return the fault tables. The log profiles have the camera models; other noise levels are guesses."""
    if sensor_profile == "clean":
        return []

    def sample_fault(kind: str, *signals: str, **ranges: tuple[float, float]) -> _ConfigTable:
        parameters = {key: rng.uniform(*bounds) for key, bounds in ranges.items()}
        return {"kind": kind, "signals": signals, **parameters}

    road_faults = [
        sample_fault("noise", "lateral_offset_m", sd=(0.01, 0.07)),
        sample_fault("wander", "lateral_offset_m", sd=(0.01, 0.07)),
        sample_fault("bias", "lateral_offset_m", offset=(-0.15, 0.15)),
        sample_fault("noise", "heading_error_deg", sd=(0.05, 0.3)),
        sample_fault("noise", "steering_wheel_deg", sd=(0.01, 0.2)),
        sample_fault("rate", "markings", rate_hz=(21, 26)),
        marking_dropouts := sample_fault("markings_lost", mean_on_s=(1, 3), mean_off_s=(9, 20)),
        sample_fault("noise", "gap_front_m", sd=(0.1, 1)),
        sample_fault("rate", "radar", rate_hz=(3, 8)),
        sample_fault("lost", "radar", mean_on_s=(0.5, 3), mean_off_s=(15, 60)),
    ]
    if sensor_profile in SIGNALS_BY_LOG_PROFILE:
        road_faults = [sample_fault("range_camera"), sample_fault("lane_camera"), marking_dropouts]
    faults = [
        *road_faults,
        sample_fault("noise", "speed_mps", sd=(0.02, 0.15)),
        sample_fault("rate", "speed_mps", rate_hz=(1, 1) if rng.random() < 0.7 else (10, 10)),
        sample_fault("wander", "eye_openness", sd=(0.03, 0.12)),
        sample_fault("noise", "eye_openness", "mouth_openness", sd=(0.02, 0.07)),
        sample_fault("noise", *FACE_SIGNALS[2:], sd=(0.5, 2)),
    ]
    if rng.random() < 0.15:
        faults.append(sample_fault("glasses"))
    face_rate_fault = sample_fault("rate", "face", rate_hz=(10, 25))  # Drawn even if unused.
    if rng.random() < 0.5:
        faults.append(face_rate_fault)
    faults.append(sample_fault("eyes_lost", mean_on_s=(0.5, 6), mean_off_s=(20, 90)))

    if sensor_profile in SIGNALS_BY_LOG_PROFILE:
        absent_signals = [name for name in SIGNAL_NAMES if name not in SIGNALS_BY_LOG_PROFILE[sensor_profile]]
    else:
        absent_camera_choices: list[list[str]] = [[], ["face"], ["markings"]]
        absent_signals = absent_camera_choices[rng.choice(3, p=[0.65, 0.2, 0.15])]
        if rng.random() < 0.4:
            absent_signals += ["steering_wheel_deg", "heading_error_deg", "turn_signal"]
    if absent_signals:
        faults.append(sample_fault("lost", *absent_signals))
    return faults
