"""The spectator view of a virtual driver's run. It does not affect the run's results."""

import contextlib
import time

import pygame

from simbridge.cockpit.alerts.audio import AudioPlayer
from simbridge.cockpit.drive_display import DriveDisplay, HudText, create_driver_view
from simbridge.cockpit.frame_clock import FrameClock
from simbridge.cockpit.window import Window, WindowClosedError, get_pressed_key
from simbridge.core.formatting import format_clock_time
from simbridge.monitor.channels import EYE_CLOSED_THRESHOLD
from simbridge.simulation.backend import Backend
from simbridge.simulation.session import SimulationSession

_TIME_SCALES = (0.25, 0.5, 1, 2, 4, 8, 16, 32)
_HINT = "Up and down change the pace.   Space pauses.   Esc ends."
_HINT_FRAME_COUNT = 300


def run_spectator_view(session: SimulationSession, backend: Backend | None = None) -> None:
    """Run `session` in a window, instead of `run_to_end`. Escape or closing the window ends it early.

    `backend` is the session's backend. If it has cameras, their images replace the rendered scene.
    """
    with Window() as window, contextlib.suppress(WindowClosedError):
        audio = AudioPlayer()
        view = create_driver_view(session.scenario, session.corridor)
        display = DriveDisplay(session.latest_step, view, audio, backend)
        display.draw_frame(window.surface, 1.0, HudText())
        clock, scale_index, is_paused, frame_count = FrameClock(), _TIME_SCALES.index(1), False, 0
        while session.is_running:
            keys = [get_pressed_key(event) for event in window.poll_events()]
            if pygame.K_ESCAPE in keys:
                return
            if pygame.K_SPACE in keys:
                is_paused = not is_paused
            scale_index += keys.count(pygame.K_UP) - keys.count(pygame.K_DOWN)
            scale_index = min(max(scale_index, 0), len(_TIME_SCALES) - 1)
            clock.time_scale = _TIME_SCALES[scale_index]
            if is_paused:
                audio.stop_sounds()
                clock.discard_elapsed_time()
            else:
                for _ in clock.iter_due_ticks():
                    if session.is_running:
                        start_s = time.perf_counter()
                        display.add_step(session.advance_tick(), start_s)
                display.update_vehicle_noise()
            frame_count += 1
            message = "Paused" if is_paused else _HINT if frame_count < _HINT_FRAME_COUNT else ""
            text = HudText(_format_status(session, clock.time_scale), message)
            display.draw_frame(window.surface, clock.interpolation_fraction, text)
            pygame.display.flip()
            clock.wait_for_next_frame()


def _format_status(session: SimulationSession, time_scale: float) -> str:
    step, p_drowsy = session.latest_step, session.get_latest_estimates().get("p_drowsy")
    return (
        f"{format_clock_time(session.time_s)} at {time_scale:g}x\n"
        f"KSS {step.kss:.1f}\n"
        f"Eyes {'closed' if step.true_signals['eye_openness'] < EYE_CLOSED_THRESHOLD else 'open'}\n"
        f"p(drowsy) {'unknown' if p_drowsy is None else f'{p_drowsy:.2f}'}"
    )
