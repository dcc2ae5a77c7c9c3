"""The monitor's state record, its initial values, and the update for one tick."""

import math

from simbridge.core.events import MONITOR_KINDS, SENSORS, EventKind
from simbridge.core.eye_validation import VERIFIED_BALANCE_S, is_sample_rejected, update_open_balance_s
from simbridge.core.signals import TICK_S, TICKS_PER_S, Signals
from simbridge.jit.compiler import jit_inline
from simbridge.jit.records import Array, Record, RecordArray, create_records, set_fields
from simbridge.monitor.channels import (
    Channels,
    ChannelState,
    derive_face_channels,
    derive_following_channels,
    derive_lane_change_channels,
    derive_lane_keeping_channels,
)
from simbridge.monitor.context import Context
from simbridge.monitor.lane_tracker import (
    LaneTracker,
    compute_lateral_margin_m,
    initialize_lane_trackers,
    update_lane_tracker,
)
from simbridge.monitor.lead_tracker import LeadTracker, initialize_lead_trackers, update_lead_tracker
from simbridge.monitor.policy.arbitration import NO_ALERT, AlertState, arbitrate_alerts
from simbridge.monitor.policy.distraction_alert import (
    DistractionPolicy,
    is_distracted,
    update_distraction_alert,
)
from simbridge.monitor.policy.driver_alerts import (
    DrowsinessPolicy,
    EyeClosurePolicy,
    SensorLossPolicy,
    are_eyes_lost,
    update_drowsiness_alert,
    update_eye_closure_alerts,
    update_sensor_loss_alert,
)
from simbridge.monitor.policy.road_alerts import (
    ForwardCollisionPolicy,
    LaneDeparturePolicy,
    compute_warning_ttc_s,
    update_forward_collision_alert,
    update_lane_departure_alert,
)
from simbridge.monitor.rolling_statistics import Accumulator, accumulate_channels, store_totals
from simbridge.scenario.monitor_config import MonitorConfig

# From these values, the driver counts as impaired and the forward collision warning is earlier.
_IMPAIRED_P_DROWSY = 0.5
_IMPAIRED_CLOSURE_TICKS = 15


class MonitorState(Record):
    """The state of one run's monitor, apart from its accumulators and ring buffer."""

    tick: int  # The number of ticks processed.
    p_drowsy: float  # The primary models' latest estimates; NaN if there is none.
    propensity: float
    eye_open_balance_s: float  # See core/eye_validation.py.
    lane: LaneTracker
    lead: LeadTracker
    channels: Channels
    eye_closure: EyeClosurePolicy
    distraction: DistractionPolicy
    drowsiness: DrowsinessPolicy
    sensor_loss: SensorLossPolicy
    forward_collision: ForwardCollisionPolicy
    lane_departure: LaneDeparturePolicy
    channel_state: ChannelState
    alerts: AlertState


@jit_inline
def step_monitor(
    state: MonitorState, signals: Signals, accumulators: Array[Accumulator], ring_buffer: RecordArray
) -> None:
    """Process one tick: update the trackers, the rolling statistics and the alerts.

    Args:
        state: The run's row of `MonitorBatch.states`.
        signals: The sensed signals of this tick.
        accumulators: The run's row of `MonitorBatch.accumulators`.
        ring_buffer: The run's row of `MonitorBatch.ring_buffers`.
    """
    tick, sensed_openness = state.tick, signals.eye_openness
    state.eye_open_balance_s = update_open_balance_s(state.eye_open_balance_s, sensed_openness, TICK_S)
    if is_sample_rejected(state.eye_open_balance_s, sensed_openness):
        signals.eye_openness = math.nan
    update_lane_tracker(state.lane, signals, tick)
    update_lead_tracker(state.lead, signals, tick)
    derive_lane_keeping_channels(state.channels, state.channel_state, state.lane, signals, tick)
    derive_lane_change_channels(state.channels, state.channel_state, state.lane, signals, tick)
    derive_face_channels(state.channels, state.channel_state, signals)
    derive_following_channels(state.channels, state.channel_state, state.lead, signals)
    accumulate_channels(accumulators, state.channels)

    alerts = state.alerts
    alerts.tick = tick
    first_new_event_index = alerts.events.count
    update_eye_closure_alerts(state.eye_closure, alerts, signals)
    update_distraction_alert(state.distraction, alerts, signals, state.eye_closure.closed_ticks > 0)
    update_drowsiness_alert(state.drowsiness, alerts, state.p_drowsy)
    update_sensor_loss_alert(state.sensor_loss, alerts, signals)
    is_drowsy = state.p_drowsy >= _IMPAIRED_P_DROWSY or alerts.by_kind[EventKind.DROWSINESS].level > 0
    are_eyes_closed = state.eye_closure.closed_ticks > _IMPAIRED_CLOSURE_TICKS
    is_impaired = is_drowsy or are_eyes_closed or is_distracted(state.distraction, alerts)
    warning_ttc_s = compute_warning_ttc_s(state.forward_collision, state.propensity, is_impaired)
    update_forward_collision_alert(state.forward_collision, alerts, state.lead, signals, warning_ttc_s)
    margin_m = compute_lateral_margin_m(state.lane.width_m, state.channel_state.vehicle_width_m)
    update_lane_departure_alert(state.lane_departure, alerts, state.lane, signals, margin_m, is_impaired)
    arbitrate_alerts(alerts, are_eyes_lost(state.sensor_loss), first_new_event_index)

    signals.eye_openness = sensed_openness  # The caller records it, so that a replay is exact.
    state.tick += 1
    if state.tick % TICKS_PER_S == 0:
        store_totals(accumulators, state.channels, ring_buffer, state.tick // TICKS_PER_S)


def create_monitor_states(settings: MonitorConfig, context: Context, run_count: int) -> RecordArray:
    """Return `run_count` initial `MonitorState` records, configured by `settings` and `context`."""
    states, alert_config, nan = create_records(MonitorState, run_count), settings.alerts, math.nan
    set_fields(states, p_drowsy=nan, propensity=nan)
    set_fields(states, eye_open_balance_s=VERIFIED_BALANCE_S if context.eyes_verified else 0)
    initialize_lane_trackers(states["lane"], context.lane_width_m)
    initialize_lead_trackers(states["lead"])
    set_fields(
        states["channel_state"],
        vehicle_width_m=context.vehicle_width_m,
        uses_keyboard=context.keyboard,
        keeps_left=context.keeps_left,
        steering_history_deg=nan,
    )
    set_fields(states["channel_state"]["delay_line"], values=nan)
    set_fields(
        states["drowsiness"],
        advisory_threshold=alert_config.warn_at,
        urgent_threshold=alert_config.urgent_at,
        hysteresis=alert_config.hysteresis,
        settle_ticks=round(alert_config.settle_s * TICKS_PER_S),
        confirm_ticks=round(alert_config.confirm_s * TICKS_PER_S),
        remind_ticks=round(alert_config.remind_s * TICKS_PER_S),
    )
    set_fields(states["sensor_loss"]["sensors"], is_required=[name in context.sensors for name in SENSORS])
    set_fields(
        states["forward_collision"],
        base_ttc_s=alert_config.collision_ttc_s,
        is_adaptive=alert_config.adapt_collision_timing,
    )
    is_enabled = dict.fromkeys(("microsleep", "sleep", "unresponsive"), alert_config.eye_closure)
    is_enabled |= dict(alert_config) | dict(settings.interventions)
    is_enabled["safe_stop"] &= alert_config.eye_closure
    set_fields(states["alerts"], foreground=NO_ALERT)
    set_fields(
        states["alerts"]["by_kind"],
        enabled=[is_enabled[kind] for kind in MONITOR_KINDS],
    )
    return states
