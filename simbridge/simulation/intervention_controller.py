"""The simulation's interventions, for a vehicle that is driven outside the simulation."""

import itertools
from collections.abc import Mapping
from typing import NamedTuple

from simbridge.core.events import INTERVENTION_KINDS, KINDS_BY_LABEL, Event, EventBuffer, drain_events
from simbridge.core.signals import Signals
from simbridge.jit.records import create_record, create_records, set_fields
from simbridge.monitor.policy.arbitration import AlertState
from simbridge.simulation.interventions import InterventionSystem, apply_interventions
from simbridge.simulation.results import ControlState
from simbridge.world.road.corridor import Station
from simbridge.world.sensors import LanePosition
from simbridge.world.vehicle_dynamics import Chassis, Controls, EgoState


class VehicleMeasurement(NamedTuple):
    """The vehicle's motion relative to its lane. Left is positive."""

    speed_mps: float
    lateral_speed_mps: float  # Across the vehicle.
    lane_offset_m: float
    heading_error_rad: float
    curvature_per_m: float
    sensed_lane_offset_m: float  # As the monitor receives it. NaN disables lane centring.


class InterventionOutput(NamedTuple):
    """The result of `InterventionController.apply_requests`."""

    controls: ControlState  # The driver's own if no intervention is active.
    interventions: tuple[str, ...]  # The active kinds, in the order of INTERVENTION_KINDS.
    safe_stop_decel_mps2: float
    events: list[Event]  # The driver's overrides.


class InterventionController:
    """Applies a monitor's intervention requests to the controls of a vehicle with this `chassis`."""

    def __init__(self, chassis: Chassis) -> None:
        self._chassis = chassis
        self._system = create_record(InterventionSystem)
        set_fields(self._system.states, request_tick=-1)
        self._alerts, self._events = create_record(AlertState), create_record(EventBuffer)
        self._controls = create_records(Controls, 1)
        self._ego, self._position = create_record(EgoState), create_record(LanePosition)
        self._station, self._sensed = create_record(Station), create_record(Signals)

    def apply_requests(
        self,
        requests: Mapping[str, int],
        driver_controls: ControlState,
        vehicle: VehicleMeasurement,
        tick: int,
        tick_count: int = 1,
    ) -> InterventionOutput:
        """Advance the interventions, and return the controls for the vehicle.

        Args:
            requests: By intervention kind, the tick at which its current request was raised.
            driver_controls: The driver's inputs, which may override an intervention.
            vehicle: The vehicle's current motion.
            tick: The time stamp for override events.
            tick_count: The ticks since the previous call, over which a safe stop's braking builds up. At
                least one tick is applied.
        """
        for kind in INTERVENTION_KINDS:
            request = self._alerts.by_kind[KINDS_BY_LABEL[kind]]
            set_fields(request, level=kind in requests, since_tick=requests.get(kind, 0))
        ego, position, station, sensed = self._ego, self._position, self._station, self._sensed
        set_fields(ego, speed_mps=vehicle.speed_mps, lateral_speed_mps=vehicle.lateral_speed_mps)
        set_fields(position, offset_m=vehicle.lane_offset_m, heading_error_rad=vehicle.heading_error_rad)
        set_fields(station, curvature_per_m=vehicle.curvature_per_m)
        set_fields(sensed, lateral_offset_m=vehicle.sensed_lane_offset_m)
        system, controls = self._system, self._controls[0]
        for _ in range(max(tick_count, 1)):
            set_fields(controls, **driver_controls._asdict())
            apply_interventions(
                system,
                self._alerts,
                self._events,
                controls,
                ego,
                self._chassis,
                position,
                station,
                sensed,
                tick,
            )
        return InterventionOutput(
            ControlState(*(controls[name].item() for name in ControlState._fields)),
            tuple(itertools.compress(INTERVENTION_KINDS, (state.is_active for state in system.states))),
            float(system.stopping_mps2),
            drain_events(self._events),
        )
