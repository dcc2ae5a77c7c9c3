"""Draw an alert into another client's simulation."""

import math

from simbridge.carla.client_program.protocol import BoundingBox, Commands, DebugLine, DebugText, Vector
from simbridge.carla.transforms import CarlaFrame, Motion
from simbridge.core.events import ALERT_KINDS

_URGENT_KINDS = ALERT_KINDS[: ALERT_KINDS.index("sleep") + 1]
# A packaged server multiplies the colours of lines, but not of text, by 1000.
_URGENT_RGB, _ADVISORY_RGB, _TEXT_RGB = (4, 0, 0), (4, 2, 0), (255, 60, 0)
_BAR_HALF_WIDTH_M, _BAR_THICKNESS_M = 0.5, 0.06


def add_alert_shapes(commands: Commands, kind: str, motion: Motion, box: BoundingBox, step_s: float) -> None:
    """Extend `commands` with a bar above the bonnet, and with text, which only the server's window shows.

    Args:
        kind: The alert.
        step_s: The time between frames. The shapes last until the next frame's replace them.
    """
    lifetime_s = 1.5 * step_s
    ahead_m = 0.5 * box.length_m + 1.0 + motion.speed_mps * lifetime_s
    x_m, y_m, z_m, heading_rad, _ = motion.pose
    cos, sin = math.cos(heading_rad), math.sin(heading_rad)

    def compute_location(left_m: float) -> Vector:
        east_m, north_m = ahead_m * cos - left_m * sin, ahead_m * sin + left_m * cos
        return CarlaFrame().to_location(x_m + east_m, y_m + north_m, z_m + box.height_m)

    ends = compute_location(_BAR_HALF_WIDTH_M), compute_location(-_BAR_HALF_WIDTH_M)
    rgb = _URGENT_RGB if kind in _URGENT_KINDS else _ADVISORY_RGB
    commands.lines.append(DebugLine(*ends, _BAR_THICKNESS_M, rgb, lifetime_s))
    commands.texts.append(
        DebugText(compute_location(0.0), kind.replace("_", " ").upper(), _TEXT_RGB, lifetime_s)
    )
