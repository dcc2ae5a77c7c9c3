"""Composition of the driver's frame: scene, interior and overlays. It never shows a model's estimate."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pygame
from numpy.typing import NDArray

from simbridge.cockpit.alerts.alert_styles import ALERT_STYLES, AlertStyle, Urgency
from simbridge.cockpit.kss_prompt import KssPrompt
from simbridge.cockpit.ui import overlays
from simbridge.cockpit.ui.dashboard import Dashboard, InstrumentState, compute_viewport_rects
from simbridge.cockpit.ui.theme import compute_scale, draw_anchored
from simbridge.rendering.scene import CameraMount, Scene, Viewport

DEFAULT_FOV_DEG = 65.0
_MIN_WINDOW_PX = 200

type CameraImages = Mapping[str, NDArray[np.uint8]]  # BGRA of shape (rows, columns, 4), by viewport name.


@dataclass(frozen=True)
class HudState:
    """The content that is drawn over the scene. A `prompt` hides the `message`."""

    instruments: InstrumentState
    time_s: float = 0.0
    alert_style: AlertStyle | None = None
    prompt: KssPrompt | None = None
    message: str = ""


def create_camera_mounts(
    fov_deg: float, *, is_truck: bool, is_left_hand_traffic: bool = False
) -> dict[str, CameraMount]:
    """Return the camera of each viewport, by name. `fov_deg` is the windscreen's horizontal field of view."""
    ahead_m, height_m, half_width_m = (4.6, 2.4, 1.25) if is_truck else (0.0, 1.2, 0.9)
    seat_left_m = (-0.4 if is_left_hand_traffic else 0.4) * half_width_m
    mirror_ahead_m, mirror_left_m = ahead_m + 0.7, half_width_m + 0.15
    return {
        "ahead": CameraMount(ahead_m, seat_left_m, height_m, fov_deg, 0.5),
        "rear": CameraMount(-ahead_m, 0.0, height_m, 34.0, 0.46, 180.0),
        "left": CameraMount(mirror_ahead_m, mirror_left_m, 0.85 * height_m, 40.0, 0.44, 164.0),
        "right": CameraMount(mirror_ahead_m, -mirror_left_m, 0.85 * height_m, 40.0, 0.44, -164.0),
    }


class DriverView:
    """Draws `scene` through the cameras in `mounts`, and adapts its layout to the target surface."""

    def __init__(self, scene: Scene, mounts: Mapping[str, CameraMount]) -> None:
        self.scene, self._mounts = scene, mounts
        self.has_wheel_buttons = False  # Selects the KSS prompt's hint.
        self._size = (0, 0)

    def draw_frame(
        self, surface: pygame.Surface, hud: HudState, camera_images: CameraImages | None = None
    ) -> None:
        """Draw the scene and `hud` onto `surface`. `camera_images` replace the viewports that they name."""
        if min(surface.size) < _MIN_WINDOW_PX:
            surface.fill("black")
            return
        if surface.size != self._size:
            self._update_layout(surface.size)
        for name, rect in self._rects.items():
            if camera_images and name in camera_images:
                surface.blit(_fit_camera_image(camera_images[name], rect.size), rect)
            else:
                surface.blit(self._viewports[name].render_frame(), rect)
            if name == "ahead":
                self._dashboard.draw_instruments(surface, hud.instruments)
        self._dashboard.draw_mirror_housings(surface)
        self._draw_overlays(surface, hud)

    def _update_layout(self, size: tuple[int, int]) -> None:
        is_left_hand_traffic = self._mounts["ahead"].left_m < 0
        self._size, self._scale = size, compute_scale(size)
        self._rects = compute_viewport_rects(size, is_left_hand_traffic)
        self._viewports = {
            name: Viewport(self.scene, self._mounts[name], rect.size) for name, rect in self._rects.items()
        }
        daylight = min(self.scene.lighting.ambient[1] / 0.55 + 0.15, 1.0)
        self._dashboard = Dashboard(size, daylight, is_left_hand_traffic)
        # Warm the caches, so that rendering a card never delays an alert.
        for style in ALERT_STYLES.values():
            overlays.render_alert_card(style, self._scale)
        for has_wheel_buttons in (False, True):
            overlays.render_kss_card(None, has_wheel_buttons, self._scale)

    def _draw_overlays(self, surface: pygame.Surface, hud: HudState) -> None:
        scale, centre_x = self._scale, surface.width / 2
        if hud.prompt:
            card = overlays.render_kss_card(hud.prompt.selection, self.has_wheel_buttons, scale)
            draw_anchored(surface, card, midtop=(centre_x, 142 * scale))
        elif hud.message:
            card = overlays.render_message_card(hud.message, scale)
            draw_anchored(surface, card, midtop=(centre_x, 150 * scale))
        if hud.alert_style:
            card = overlays.render_alert_card(hud.alert_style, scale)
            draw_anchored(surface, card, center=(centre_x, 76 * scale))
            if hud.alert_style.urgency == Urgency.DANGER:
                overlays.draw_flashing_border(surface, scale, hud.time_s)


def _fit_camera_image(pixels: NDArray[np.uint8], size: tuple[int, int]) -> pygame.Surface:
    """Crop `pixels` to the aspect ratio of `size` and scale it, so that resizing causes no distortion."""
    image = pygame.image.frombuffer(pixels.data, (pixels.shape[1], pixels.shape[0]), "BGRA")
    if image.size != size:
        crop = pygame.Rect((0, 0), size).fit(image.get_rect()).clip(image.get_rect())
        image = pygame.transform.smoothscale(image.subsurface(crop), size)
    image.set_alpha(None)
    return image
