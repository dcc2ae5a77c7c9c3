"""Steering and pedal models for keys and sticks, which have no physical wheel angle or pedal travel."""

from simbridge.core.signals import TICK_S
from simbridge.world.vehicle_dynamics import compute_wheel_deg_per_curvature, get_chassis

# The lateral acceleration at full deflection, as a fraction of the tyres' grip.
_KEY_GRIP_FRACTION, _STICK_GRIP_FRACTION = 0.2, 0.5
_SWERVE_DELAY_S, _SWERVE_GAIN = 0.8, 2.5  # The gain applies once a key has been held for the delay.
_PRESS_TIME_CONSTANT_S, _RELEASE_TIME_CONSTANT_S = 0.25, 0.2
_MAX_WHEEL_DEG = 400.0
_BRAKE_RAMP_S, _THROTTLE_RAMP_S = 0.9, 0.6
_MIN_CRUISE_SPEED_MPS, _MAX_CRUISE_THROTTLE = 2.0, 0.8
_PROPORTIONAL_GAIN, _INTEGRAL_GAIN = 0.6, 0.15  # Throttle per m/s and per m of error.


class SteeringFilter:
    """Smoothed, speed-sensitive steering: a tap displaces a `vehicle_kind` about equally at any speed."""

    def __init__(self, vehicle_kind: str) -> None:
        self._chassis = get_chassis(vehicle_kind)
        self._deflection = self._hold_duration_s = 0.0

    def update_from_keys(self, direction: int, speed_mps: float) -> float:
        """Advance one tick with `direction` (1 left, -1 right, 0 none), and return the wheel angle."""
        self._hold_duration_s = self._hold_duration_s + TICK_S if direction * self._deflection > 0 else 0.0
        target = direction * (_SWERVE_GAIN if self._hold_duration_s > _SWERVE_DELAY_S else 1.0)
        time_constant_s = _PRESS_TIME_CONSTANT_S if direction else _RELEASE_TIME_CONSTANT_S
        self._deflection += (target - self._deflection) * TICK_S / time_constant_s
        return self._deflection * self._compute_full_scale_deg(_KEY_GRIP_FRACTION, speed_mps)

    def update_from_stick(self, position: float, speed_mps: float) -> float:
        """Advance one tick with `position` (1 left to -1 right), and return the wheel angle."""
        self._deflection += (position * (0.3 + 0.7 * abs(position)) - self._deflection) * 0.4
        return self._deflection * self._compute_full_scale_deg(_STICK_GRIP_FRACTION, speed_mps)

    def _compute_full_scale_deg(self, grip_fraction: float, speed_mps: float) -> float:
        curvature_per_m = grip_fraction * self._chassis.grip_mps2 / max(speed_mps**2, 1.0)
        return min(
            curvature_per_m * compute_wheel_deg_per_curvature(self._chassis, speed_mps), _MAX_WHEEL_DEG
        )


class KeyboardPedals:
    """Ramps the pedals while a key is down. Otherwise a PI cruise control holds the speed."""

    def __init__(self) -> None:
        self._throttle = self._brake = self._integral = 0.0
        self._target_speed_mps: float | None = None
        self._is_cruise_enabled = True

    def set_trim_throttle(self, throttle: float) -> None:
        """Initialize the integrator with the `throttle` that holds the initial speed."""
        self._integral = throttle

    def cancel_cruise(self) -> None:
        """Disable the cruise control until the next key press, so that it cannot override an intervention."""
        self._is_cruise_enabled = False

    def update_pedals(self, is_accelerating: bool, is_braking: bool, speed_mps: float) -> tuple[float, float]:
        """Advance one tick with the keys `is_accelerating` and `is_braking`. Return (throttle, brake)."""
        self._brake = min(self._brake + TICK_S / _BRAKE_RAMP_S, 1.0) if is_braking else 0.0
        if is_accelerating or is_braking:
            self._is_cruise_enabled, self._target_speed_mps = True, None
            self._throttle = 0.0 if is_braking else min(self._throttle + TICK_S / _THROTTLE_RAMP_S, 1.0)
        elif not self._is_cruise_enabled or speed_mps < _MIN_CRUISE_SPEED_MPS:
            self._throttle, self._target_speed_mps = 0.0, None
        else:
            self._target_speed_mps = self._target_speed_mps or speed_mps
            error_mps = self._target_speed_mps - speed_mps
            self._integral = _clamp_throttle(self._integral + _INTEGRAL_GAIN * error_mps * TICK_S)
            self._throttle = _clamp_throttle(self._integral + _PROPORTIONAL_GAIN * error_mps)
        return self._throttle, self._brake


def _clamp_throttle(throttle: float) -> float:
    return min(max(throttle, 0.0), _MAX_CRUISE_THROTTLE)
