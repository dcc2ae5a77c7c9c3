"""The virtual driver's per-tick updates: internal state, steering and pedals."""

import math

from simbridge.core.events import EventBuffer, EventKind, append_event
from simbridge.core.signals import RATING_PERIOD_S, TICK_S, TICKS_PER_S, Signals
from simbridge.driver.attention import (
    JOLT_STIMULUS,
    NO_STIMULUS,
    AttentionState,
    poll_stimulus,
    start_lapse_if_due,
    update_lapse_rate,
)
from simbridge.driver.episodes import compute_envelope, interrupt_episode, is_episode_active
from simbridge.driver.face import (
    FaceState,
    has_eyes_on_road,
    start_due_gestures,
    start_glance,
    update_gesture_rates,
    write_face_signals,
)
from simbridge.driver.lane_change import (
    LanePlan,
    compute_relevant_lane_mask,
    get_turn_signal,
    measure_path_error,
    update_lane_plan,
)
from simbridge.driver.lateral_control import (
    PathError,
    SteeringState,
    advance_steering_wheel,
    apply_lapse_drift,
    cancel_path_error,
    start_steering_adjustment,
    update_steering_parameters,
    update_steering_trim,
)
from simbridge.driver.longitudinal_control import (
    BRAKING_THRESHOLD,
    MAX_LOOMING_EVIDENCE,
    PedalState,
    follow_leader,
    release_pedals,
    update_pedals,
)
from simbridge.driver.propensity import DrivingStyle, compute_pedal_noise_sd_mps2, update_driving_style
from simbridge.driver.secondary_task import (
    SecondaryTask,
    is_looking_at_device,
    start_task_glance_if_due,
    start_task_if_due,
)
from simbridge.driver.sleepiness import SleepinessState, apply_arousal, sample_kss_rating, update_sleepiness
from simbridge.driver.traits import DriverTraits
from simbridge.jit.compiler import jit_inline
from simbridge.jit.numeric import compute_smoothstep
from simbridge.jit.records import Array, Record
from simbridge.monitor.vehicle_groups import classify_vehicle_group
from simbridge.world.actors import EGO_INDEX, NO_ACTOR, Actor, find_neighbour
from simbridge.world.idm_mobil import compute_road_acceleration
from simbridge.world.road.corridor import Route, Station
from simbridge.world.sensors import LanePosition
from simbridge.world.vehicle_dynamics import Chassis, Controls, EgoState, compute_wheel_deg_per_curvature

_STARTLE_DURATION_S = 1.8
_JOLT_AROUSAL_STRENGTH = 0.6
_LEADER_PREDICTION_S = 3


class VirtualDriver(Record):
    """The complete state of one virtual driver."""

    traits: DriverTraits
    sleepiness: SleepinessState
    attention: AttentionState
    face: FaceState
    secondary_task: SecondaryTask
    style: DrivingStyle
    lane_plan: LanePlan
    path_error: PathError
    steering: SteeringState
    pedals: PedalState


@jit_inline
def update_driver_state(
    driver: VirtualDriver, truth: Signals, ego_actor: Actor, station: Station, events: EventBuffer, tick: int
) -> None:
    """Advance the driver's sleepiness, attention and face by one tick.

    Args:
        driver: Updated in place.
        truth: The true signals of this tick. The face signals are written here.
        ego_actor: Receives the driver's IDM and MOBIL parameters.
        station: The road station at the ego.
        events: Receives lapses, secondary tasks and KSS ratings.
        tick: The current tick.
    """
    traits, sleepiness, face, lapse = driver.traits, driver.sleepiness, driver.face, driver.attention.lapse
    time_s = tick * TICK_S
    if tick % TICKS_PER_S == 0:
        update_sleepiness(sleepiness, traits, time_s / 3600)
        update_gesture_rates(face, traits, sleepiness.ocular_kss)
        update_lapse_rate(driver.attention, sleepiness.ocular_kss, sleepiness.motor_kss)
        update_steering_parameters(driver.steering, traits, sleepiness.motor_kss)
        vehicle_group = classify_vehicle_group(truth, station.passing_side < 0)
        update_driving_style(driver.style, ego_actor, traits, vehicle_group, sleepiness.motor_kss)
        driver.pedals.accel_noise_sd_mps2 = compute_pedal_noise_sd_mps2(driver.style, traits)
        if (tick + TICKS_PER_S) % (RATING_PERIOD_S * TICKS_PER_S) == 0:
            rating = sample_kss_rating(sleepiness, traits)
            append_event(events, tick, EventKind.KSS_RATING, rating, float(rating))
    _apply_due_reaction(driver, time_s)
    is_keeping_lane = driver.lane_plan.lane_index == driver.lane_plan.from_lane_index
    if is_keeping_lane:  # No lapse or secondary task starts in a lane change.
        start_lapse_if_due(driver.attention, events, tick)
        start_task_if_due(driver.secondary_task, events, tick)
    suppress_glance = (
        driver.pedals.looming_evidence > 0.2 * BRAKING_THRESHOLD
        or is_episode_active(lapse, time_s)
        or is_episode_active(face.glance, time_s)
    )
    has_task = is_episode_active(driver.secondary_task.episode, time_s)
    if has_task and is_keeping_lane and not suppress_glance:
        start_task_glance_if_due(driver.secondary_task, face, driver.path_error, time_s)
    start_due_gestures(face, traits, time_s, suppress_glance or has_task)
    closure = compute_envelope(lapse, time_s)
    head_drop = closure * compute_smoothstep((time_s - lapse.start_s - 1.5) / 3) if closure > 0 else 0.0
    write_face_signals(truth, face, traits, time_s, closure, head_drop)


@jit_inline
def _apply_due_reaction(driver: VirtualDriver, time_s: float) -> None:
    attention = driver.attention
    stimulus = poll_stimulus(attention, time_s)
    if stimulus != NO_STIMULUS:
        if stimulus != JOLT_STIMULUS:
            apply_arousal(driver.sleepiness, attention.alerting_strength)
        elif is_episode_active(attention.lapse, time_s):
            apply_arousal(driver.sleepiness, _JOLT_AROUSAL_STRENGTH)
        interrupt_episode(attention.lapse, time_s)
        interrupt_episode(driver.secondary_task.episode, time_s)
        interrupt_episode(driver.face.glance, time_s)
        interrupt_episode(driver.face.slow_closure, time_s)
        attention.ignore_traffic_until_s = driver.lane_plan.drift_until_s = 0.0
        driver.steering.next_observation_s = 0.0
        # A collision warning shortens the reaction time, not the braking (Lee 2002).
        if stimulus == EventKind.FORWARD_COLLISION:
            driver.pedals.looming_evidence = MAX_LOOMING_EVIDENCE
    is_in_lapse = is_episode_active(attention.lapse, time_s)
    if attention.was_in_lapse and not is_in_lapse:
        driver.steering.startled_until_s = time_s + _STARTLE_DURATION_S
    attention.was_in_lapse = is_in_lapse


@jit_inline
def update_steering(
    driver: VirtualDriver,
    controls: Controls,
    ego: EgoState,
    chassis: Chassis,
    ego_actor: Actor,
    position: LanePosition,
    stations: Array[Station],
    route: Route,
    time_s: float,
) -> None:
    """Write the steering wheel angle and turn signal of `driver` at `time_s` into `controls`."""
    steering, error = driver.steering, driver.path_error
    deg_per_curvature = compute_wheel_deg_per_curvature(chassis, ego.speed_mps)
    update_steering_trim(steering, ego, chassis, deg_per_curvature)
    if is_episode_active(driver.attention.lapse, time_s):
        apply_lapse_drift(steering, ego.speed_mps, deg_per_curvature)
    elif time_s >= steering.next_observation_s and ego.speed_mps > 0.2:
        if has_eyes_on_road(driver.face, time_s):
            measure_path_error(error, driver.lane_plan, ego_actor, chassis, position, stations, route, time_s)
            error.offset_m -= driver.traits.preferred_offset_m * min(error.margin_m, 1.0)
            if time_s < driver.lane_plan.drift_until_s:  # Cancel the perception error in a scripted drift.
                error.offset_m = -steering.position_noise_sd_m * steering.position_noise
            start_steering_adjustment(steering, error, chassis, ego.speed_mps, time_s)
        elif is_looking_at_device(driver.secondary_task, driver.face, time_s):
            # A glance at the device outlasts a correction, so the driver ends the correction without looking.
            cancel_path_error(error, steering)
            start_steering_adjustment(steering, error, chassis, ego.speed_mps, time_s)
            steering.next_observation_s = driver.face.glance.release_s
    controls.steering_wheel_deg = advance_steering_wheel(steering)
    controls.turn_signal = get_turn_signal(driver.lane_plan, position)


@jit_inline
def update_lane_and_speed(
    driver: VirtualDriver,
    controls: Controls,
    ego: EgoState,
    chassis: Chassis,
    actors: Array[Actor],
    order: Array[int],
    station: Station,
    time_s: float,
) -> None:
    """Update the lane plan of `driver` and the pedals in `controls`. Call it once per decision period."""
    ego_actor, plan, pedals = actors[EGO_INDEX], driver.lane_plan, driver.pedals
    if is_episode_active(driver.attention.lapse, time_s):
        release_pedals(pedals, controls, chassis, ego)
        return
    if not has_eyes_on_road(driver.face, time_s) and pedals.looming_evidence < BRAKING_THRESHOLD:
        return
    accel_mps2 = compute_road_acceleration(ego_actor, station, ego_actor.target_speed_mps)
    if time_s >= driver.attention.ignore_traffic_until_s:
        if update_lane_plan(plan, actors, order, station, time_s, driver.style.aggressiveness):
            mirror_yaw_deg = 42.0 if plan.lane_index > plan.from_lane_index else -55.0
            start_glance(driver.face, time_s, 0.4, mirror_yaw_deg, -8.0)
        leader_index = _find_critical_leader(
            actors, order, compute_relevant_lane_mask(plan, ego_actor, time_s)
        )
        if leader_index == NO_ACTOR:
            pedals.looming_evidence = pedals.perceived_closing_mps = 0.0
        else:
            accel_mps2 = min(
                accel_mps2, follow_leader(pedals, driver.traits, ego_actor, actors[leader_index])
            )
    update_pedals(pedals, controls, driver.traits, chassis, ego, accel_mps2)


@jit_inline
def _find_critical_leader(actors: Array[Actor], order: Array[int], lane_mask: int) -> int:
    """Return the index of the leader in `lane_mask` that is predicted to be nearest, or NO_ACTOR."""
    ego_actor, critical_index, min_predicted_s_m = actors[EGO_INDEX], NO_ACTOR, math.inf
    for lane_index in range(max(ego_actor.lane_index - 1, 0), ego_actor.lane_index + 2):
        lane_bit = lane_mask & (1 << lane_index)
        leader_index = find_neighbour(actors, order, ego_actor, lane_bit, 1) if lane_bit else NO_ACTOR
        if leader_index != NO_ACTOR:
            leader = actors[leader_index]
            predicted_s_m = leader.s_m - 0.5 * leader.length_m + _LEADER_PREDICTION_S * leader.speed_mps
            if predicted_s_m < min_predicted_s_m:
                critical_index, min_predicted_s_m = leader_index, predicted_s_m
    return critical_index
