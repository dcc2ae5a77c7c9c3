"""Interactive driving: the driver's view, input devices, alert presentation and the operator's panel."""

import simbridge.rendering  # noqa: F401  Suppresses pygame's banner before any module here imports pygame.
