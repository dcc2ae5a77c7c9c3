"""Detect keyboard input, with which steering and lane features do not indicate drowsiness."""

from collections.abc import Iterator, Sequence

from simbridge.carla.client_program.protocol import Snapshot, VehicleControl

_MAX_DETECTION_S = 10.0
_FLOAT32_TOLERANCE = 1e-6


def read_until_first_steer(snapshots: Iterator[Snapshot]) -> list[Snapshot]:
    """Consume `snapshots` up to the first steering input, or for 10 s, and return them."""
    consumed: list[Snapshot] = []
    for snapshot in snapshots:
        consumed.append(snapshot)
        if snapshot.control.steer or snapshot.time_s > consumed[0].time_s + _MAX_DETECTION_S:
            break
    return consumed


def is_keyboard(controls: Sequence[VehicleControl]) -> bool:
    """Return whether `controls` are quantised as in CARLA's examples for the keyboard.

    These round the steering to tenths. If there is no steering input, which an untouched wheel gives too, the
    pedals decide: keys move them in hundredths or tenths, and real pedals continuously.
    """
    if steers := [control.steer for control in controls if control.steer]:
        return all(_is_rounded(steer, 1) for steer in steers)
    return all(_is_rounded(control.throttle, 2) and _is_rounded(control.brake, 2) for control in controls)


def _is_rounded(value: float, digit_count: int) -> bool:
    return abs(value - round(value, digit_count)) <= _FLOAT32_TOLERANCE * abs(value)
