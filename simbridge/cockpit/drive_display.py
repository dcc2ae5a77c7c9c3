"""The visual and audio presentation of a running drive, from the driver's seat."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import pygame

from simbridge.carla.config import CameraSpec
from simbridge.cockpit.alerts.alert_styles import AlertStyle
from simbridge.cockpit.alerts.audio import BLINKER_SOUND, COLLISION_SOUND, AudioPlayer
from simbridge.cockpit.alerts.presenter import AlertPresenter
from simbridge.cockpit.kss_prompt import KssPrompt
from simbridge.cockpit.pose_interpolation import PoseInterpolator
from simbridge.cockpit.ui.dashboard import InstrumentState, compute_viewport_rects
from simbridge.cockpit.ui.driver_view import (
    DEFAULT_FOV_DEG,
    CameraImages,
    DriverView,
    HudState,
    create_camera_mounts,
)
from simbridge.cockpit.ui.theme import REFERENCE_SIZE
from simbridge.core.events import ALERT_KINDS
from simbridge.core.units import KPH_PER_MPS
from simbridge.rendering.scene import Scene, is_blinker_on
from simbridge.rendering.sky import select_sky_lighting
from simbridge.scenario.schema import Scenario
from simbridge.simulation.backend import Backend
from simbridge.simulation.results import StepResult
from simbridge.world.road.corridor import Corridor

_INTERVENTION_LABELS = {
    "emergency_braking": "Emergency braking",
    "lane_keeping": "Lane keeping",
    "safe_stop": "Stopping the car",
    "throttle": "Speed control",
    "brake": "Automatic braking",
    "steering_wheel_deg": "Steering assistance",
}
_SAFE_STOP_MESSAGE = "The car is stopping. Press a pedal or steer firmly to take over."
_COLLISION_MESSAGE_DURATION_S = 3.0


def create_camera_specs(
    size: tuple[int, int] = REFERENCE_SIZE, fov_deg: float = DEFAULT_FOV_DEG
) -> dict[str, CameraSpec]:
    """Return the CARLA camera of each viewport, for a window of `size` and a windscreen of `fov_deg`."""
    mounts = create_camera_mounts(fov_deg, is_truck=False)
    return {
        name: CameraSpec(*rect.size, mounts[name].fov_deg)
        for name, rect in compute_viewport_rects(size).items()
    }


def create_driver_view(
    scenario: Scenario, corridor: Corridor, fov_deg: float = DEFAULT_FOV_DEG
) -> DriverView:
    """Return a view of `corridor` for the vehicle and lighting of `scenario`, `fov_deg` wide."""
    lighting = select_sky_lighting(scenario.environment.time_of_day_h, scenario.environment.weather)
    mounts = create_camera_mounts(
        fov_deg, is_truck=scenario.vehicle.kind == "truck", is_left_hand_traffic=corridor.is_left_hand_traffic
    )
    return DriverView(Scene(corridor, lighting), mounts)


@runtime_checkable
class CameraSource(Protocol):
    """A backend whose camera images replace the rendered scene."""

    @property
    def images(self) -> CameraImages:
        """The images of the latest tick."""


@dataclass(frozen=True)
class HudText:
    """The part of a frame's text that does not follow from the simulation."""

    status: str = ""  # Left of the speedometer.
    message: str = ""  # A collision or a safe stop replaces it.
    prompt: KssPrompt | None = None


class DriveDisplay:
    """Presents the step results of a drive.

    Args:
        initial_step: The state before the first tick.
        view: Draws the frames.
        audio: Plays the alerts and the vehicle's noise.
        backend: The session's backend, which is used only if it is a `CameraSource`.
        rumble_callback: Called whenever an alert's sound starts.
    """

    def __init__(
        self,
        initial_step: StepResult,
        view: DriverView,
        audio: AudioPlayer,
        backend: Backend | None = None,
        rumble_callback: Callable[[AlertStyle], None] = lambda _: None,
    ) -> None:
        self._step, self._view, self._audio = initial_step, view, audio
        self._camera_source = backend if isinstance(backend, CameraSource) else None
        self._rumble_callback = rumble_callback
        self._interpolator = PoseInterpolator(initial_step)
        self._collision_until_s, self._is_blinker_lit = -1.0, False
        self.presenter = AlertPresenter(self._play_alert)

    def add_step(self, step: StepResult, start_wall_time_s: float) -> None:
        """Present `step`, whose tick started at `start_wall_time_s` (time.perf_counter). Call every tick."""
        self._step = step
        self._interpolator.add_step(step)
        for event in step.events:
            if event.kind in ALERT_KINDS and event.presented:
                self.presenter.add_monitor_alert(event.kind, event.level, event.time_s, start_wall_time_s)
            elif event.kind == "collision":
                self._collision_until_s = event.time_s + _COLLISION_MESSAGE_DURATION_S
                self._audio.play_effect(COLLISION_SOUND)
        self.presenter.update_current_alert(step.time_s, step.foreground_alert)

    def draw_frame(self, surface: pygame.Surface, fraction: float, text: HudText | None) -> None:
        """Draw one frame, and click the turn signal's relay.

        Args:
            surface: The frame buffer.
            fraction: The frame's time from the previous tick (0) to the latest (1).
            text: The caller's texts. None hides them and all cards, for the background of a dialog.
        """
        step = self._step
        ego, vehicles = self._interpolator.interpolate_poses(fraction)
        self._view.scene.update_poses(ego, vehicles, step.time_s)
        is_left_lit, is_right_lit = (
            (step.controls.turn_signal == side or step.controls.hazard_lights) and is_blinker_on(step.time_s)
            for side in (1, -1)
        )
        instruments = InstrumentState(
            speed_kph=KPH_PER_MPS * abs(ego.speed_mps),
            is_left_lamp_on=is_left_lit,
            is_right_lamp_on=is_right_lit,
            status_text=text.status if text else "",
            intervention_text=next(
                (_INTERVENTION_LABELS[name] for name in (*step.interventions, *step.commands)), ""
            ),
        )
        hud = self._create_hud_state(instruments, text) if text else HudState(instruments)
        self._view.draw_frame(surface, hud, self._camera_source.images if self._camera_source else None)
        if self._is_blinker_lit != (is_left_lit or is_right_lit):
            self._is_blinker_lit = is_left_lit or is_right_lit
            self._audio.play_effect(BLINKER_SOUND)

    def update_vehicle_noise(self) -> None:
        """Update the engine and road noise. Call on every frame that is not paused."""
        step = self._step
        self._audio.update_vehicle_noise(step.ego.speed_mps, step.controls.throttle, step.is_off_road)

    def _create_hud_state(self, instruments: InstrumentState, text: HudText) -> HudState:
        time_s, alert, message = self._step.time_s, self.presenter.current, text.message
        if "safe_stop" in self._step.interventions:
            message = _SAFE_STOP_MESSAGE
        elif time_s < self._collision_until_s:
            message = "Collision"
        return HudState(instruments, time_s, alert.style if alert else None, text.prompt, message)

    def _play_alert(self, style: AlertStyle) -> None:
        self._audio.play_alert(style)
        self._rumble_callback(style)
