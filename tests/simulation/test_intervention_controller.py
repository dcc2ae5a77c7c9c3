"""Interventions on a vehicle outside the simulation."""

import math

import pytest

from simbridge.simulation.intervention_controller import InterventionController, VehicleMeasurement
from simbridge.simulation.results import ControlState
from simbridge.world.vehicle_dynamics import get_chassis

CRUISING = ControlState(steering_wheel_deg=0.0, throttle=0.3, brake=0.0)
LEFT_OF_CENTRE = VehicleMeasurement(25.0, 0.0, 0.8, 0.0, 0.0, 0.8)


@pytest.fixture
def controller():
    return InterventionController(get_chassis("car"))


def test_emergency_braking_is_full_until_its_request_ends_and_then_cuts_the_throttle(controller):
    braking = controller.apply_requests({"emergency_braking": 0}, CRUISING, LEFT_OF_CENTRE, 0)
    assert (braking.controls, braking.interventions) == (ControlState(0, 0, 1), ("emergency_braking",))
    holding = controller.apply_requests({}, CRUISING, LEFT_OF_CENTRE, 1)
    assert holding == (ControlState(0, 0, 0), ("emergency_braking",), 0, [])


@pytest.mark.parametrize("action", [{"throttle": 0.7}, {"brake": 0.2}, {"steering_wheel_deg": 60.0}])
def test_stopped_vehicle_is_held_until_the_driver_acts(controller, action):
    stopped, pressed = LEFT_OF_CENTRE._replace(speed_mps=0.0), CRUISING._replace(throttle=0.5)
    controller.apply_requests({"emergency_braking": 0}, CRUISING, LEFT_OF_CENTRE, 0)
    held = controller.apply_requests({}, pressed, stopped, 900, tick_count=900)
    assert held.controls.throttle == 0 < held.controls.brake
    acting = pressed._replace(**action)
    assert controller.apply_requests({}, acting, stopped, 901) == (acting, (), 0, [])


def test_lane_keeping_steers_towards_centre_only_with_sensed_offset(controller):
    assert (
        controller.apply_requests(
            {"lane_keeping": 3}, CRUISING, LEFT_OF_CENTRE, 3
        ).controls.steering_wheel_deg
        < -1
    )
    unsensed = LEFT_OF_CENTRE._replace(sensed_lane_offset_m=math.nan)
    assert controller.apply_requests({"lane_keeping": 3}, CRUISING, unsensed, 4).controls == CRUISING


def test_safe_stop_ramps_up_outlasts_its_request_and_ends_on_override(controller):
    first = controller.apply_requests({"safe_stop": 0}, CRUISING, LEFT_OF_CENTRE, 14, tick_count=15)
    later = controller.apply_requests({}, CRUISING, LEFT_OF_CENTRE, 74, tick_count=60)
    assert (first.safe_stop_decel_mps2, later.safe_stop_decel_mps2) == pytest.approx((1.0, 2.5))
    assert later.controls.hazard_lights and later.controls.brake > first.controls.brake > 0
    accelerating = CRUISING._replace(throttle=0.6)
    overridden = controller.apply_requests({}, accelerating, LEFT_OF_CENTRE, 90)
    assert (overridden.controls, overridden.interventions) == (accelerating, ())
    assert [(event.time_s, event.kind, event.detail) for event in overridden.events] == [
        (3, "override", "safe_stop")
    ]
