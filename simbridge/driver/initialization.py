"""The initial state of the virtual drivers of a batch."""

import math
from collections.abc import Sequence

from simbridge.core.units import KPH_PER_MPS
from simbridge.driver.attention import NO_STIMULUS
from simbridge.driver.sleepiness import compute_waking_homeostat
from simbridge.driver.traits import sample_traits
from simbridge.jit.random_streams import create_generator, derive_stream_state
from simbridge.jit.records import RecordArray, set_fields
from simbridge.monitor.policy.arbitration import NO_ALERT
from simbridge.scenario.schema import Scenario, SecondaryTaskConfig
from simbridge.world.vehicle_dynamics import CHASSIS_PARAMETERS

# These field names are also the names of random streams, so renaming one changes every run.
_COMPONENT_NAMES = ("sleepiness", "attention", "face", "style", "steering", "pedals")
_GESTURE_NAMES = ("blink", "slow_closure", "yawn", "nod", "glance")
_HEAD_TURN_PROBABILITY = 0.35  # Most people move only their eyes.


def initialize_drivers(drivers: RecordArray, scenario: Scenario, seeds: Sequence[int]) -> None:
    """Fill `drivers`, a zeroed array of `VirtualDriver` with one record for each of `seeds`."""
    config, environment = scenario.driver, scenario.environment
    traits, face, attention = drivers["traits"], drivers["face"], drivers["attention"]
    samples = [sample_traits(seed, config.propensity) for seed in seeds]
    set_fields(traits, **{name: [sample[name] for sample in samples] for name in samples[0]})

    episodes = {name: face[name] for name in _GESTURE_NAMES} | {"lapse": attention["lapse"]}
    components = {name: drivers[name] for name in _COMPONENT_NAMES}
    for stream_name, component in (components | episodes).items():
        component["rng"]["state"] = [derive_stream_state(seed, stream_name) for seed in seeds]
    drivers["sleepiness"]["rating_rng"]["state"] = [derive_stream_state(seed, "rating") for seed in seeds]

    # The onset processes and the sleepiness fluctuation start in their stationary distributions.
    generators = [create_generator(seed, "start") for seed in seeds]
    for episode in episodes.values():
        episode["remaining_hazard"] = [rng.exponential() for rng in generators]
    set_fields(
        drivers["sleepiness"],
        fixed_kss=math.nan if config.kss is None else config.kss,
        waking_homeostat=compute_waking_homeostat(config.sleep.slept_h),
        start_awake_h=config.sleep.awake_h,
        start_time_of_day_h=environment.time_of_day_h,
        monotony=environment.monotony,
        fluctuation=[rng.normal() for rng in generators],
    )
    set_fields(
        attention,
        alerting_strength=config.alerting_strength,
        pending_stimulus=NO_STIMULUS,
        last_alert_kind=NO_ALERT,
    )
    set_fields(face, eyelid_openness=1.0)
    _initialize_secondary_tasks(drivers["secondary_task"], config.secondary_task, seeds)
    set_fields(
        drivers["style"],
        speed_limit_mps=scenario.road.speed_limit_kph / KPH_PER_MPS,
        max_cruise_speed_mps=CHASSIS_PARAMETERS[scenario.vehicle.kind]["top_cruise_mps"],
        fixed_speed_mps=math.nan if config.speed_kph is None else config.speed_kph / KPH_PER_MPS,
        aggressiveness=0.5 * (traits["propensity"] + traits["propensity_offset"]) - 1,
    )
    set_fields(
        drivers["lane_plan"], can_overtake=config.overtakes, next_decision_s=3.0, change_duration_s=1.0
    )


def _initialize_secondary_tasks(
    tasks: RecordArray, config: SecondaryTaskConfig, seeds: Sequence[int]
) -> None:
    """Fill `tasks` from random streams of their own, so that the other streams do not shift."""
    generators = [create_generator(seed, "secondary_task start") for seed in seeds]
    set_fields(
        tasks["episode"],
        rate_per_min=config.rate_per_h / 60,
        remaining_hazard=[rng.exponential() for rng in generators],
    )
    tasks["episode"]["rng"]["state"] = [derive_stream_state(seed, "secondary_task") for seed in seeds]
    sampled_turns_head = [rng.uniform() < _HEAD_TURN_PROBABILITY for rng in generators]
    set_fields(
        tasks,
        median_duration_s=config.duration_s,
        median_glance_s=config.glance_s,
        turns_head=sampled_turns_head if config.turns_head is None else config.turns_head,
    )
