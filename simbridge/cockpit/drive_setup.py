"""Setup and teardown of one drive with a human driver, from the pre-flight check to the run directory."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import pygame

from simbridge.cockpit.check_result import CheckResult
from simbridge.cockpit.drive_config import DriveConfig
from simbridge.cockpit.drive_display import DriveDisplay, create_camera_specs, create_driver_view
from simbridge.cockpit.frame_loop import FrameLoop
from simbridge.cockpit.hardware import CockpitHardware
from simbridge.cockpit.input.input_mapper import InputMapper
from simbridge.cockpit.operator_console import OperatorConsole
from simbridge.cockpit.preflight import run_preflight_check
from simbridge.cockpit.ui.dashboard import InstrumentState
from simbridge.cockpit.ui.dialogs import Dialog, draw_dialog
from simbridge.cockpit.ui.driver_view import DriverView, HudState
from simbridge.cockpit.window import WindowClosedError
from simbridge.messaging.publisher import Publisher
from simbridge.recording.run_directory import Run
from simbridge.simulation.backend import Backend
from simbridge.simulation.config import OutputConfig, SimulationConfig
from simbridge.simulation.initialization import load_corridor
from simbridge.simulation.session import SimulationSession


def run_drive(hardware: CockpitHardware, config: DriveConfig, output_directory: Path) -> Run:
    """Run the drive `config` on `hardware`, and record it in `output_directory`.

    Closing the window during the drive ends it, and sets `window_closed` in the run's metadata.

    Raises:
        WindowClosedError: The user cancelled before the start. No directory is created.
    """
    with open_drive(hardware, config, output_directory) as (session, frame_loop):
        session.add_final_metadata(window_closed=True)
        with contextlib.suppress(WindowClosedError):
            frame_loop.run_to_end()
            session.add_final_metadata(window_closed=False)
    return session.result


@contextlib.contextmanager
def open_drive(
    hardware: CockpitHardware, config: DriveConfig, output_directory: Path
) -> Iterator[tuple[SimulationSession, FrameLoop]]:
    """Run the pre-flight check, and yield the session and its frame loop. The arguments are `run_drive`'s."""
    cockpit, scenario, eye_source = hardware.config, config.scenario, hardware.eye_source
    with contextlib.ExitStack() as stack:
        publishers = []
        if cockpit.publish_address:
            publishers.append(stack.enter_context(Publisher(cockpit.publish_address, cockpit.key_directory)))
        _show_progress(hardware, config, "Getting the road ready")
        view = None
        if not cockpit.carla:
            view = create_driver_view(scenario, load_corridor(scenario.road), cockpit.fov_deg)
        background = _render_preview(hardware, view) if view else None
        checks = run_preflight_check(hardware, config, output_directory, background)
        # A new mapper, so that keys pressed during the check do not affect the drive.
        mapper = InputMapper(hardware.window.devices, scenario.vehicle.kind)
        backend = _create_backend(hardware, config)
        simulation_config = SimulationConfig(
            model_set=config.model_set,
            plugins=config.plugins,
            context=config.create_context(
                has_wheel=mapper.steering_source == "wheel", has_eye_source=eye_source is not None
            ),
            has_virtual_driver=False,
        )
        output = OutputConfig(
            directory=output_directory,
            metadata=_describe_drive(hardware, config, mapper, checks),
            chunk_callbacks=[publisher.publish_chunk for publisher in publishers],
            step_callbacks=[publisher.publish_tick for publisher in publishers],
            added_event_callbacks=[publisher.publish_event for publisher in publishers],
        )
        session = SimulationSession(scenario, config.seed, simulation_config, output, backend)
        stack.enter_context(session)
        view = view or create_driver_view(scenario, session.corridor, cockpit.fov_deg)
        view.has_wheel_buttons = mapper.has_all_buttons
        mapper.keyboard_pedals.set_trim_throttle(session.latest_step.controls.throttle)
        display = DriveDisplay(session.latest_step, view, hardware.audio, backend, mapper.play_rumble)
        console = None
        if _should_show_operator_panel(hardware):
            console = OperatorConsole(hardware, config, session)
            stack.callback(console.panel.close)
        frame_loop = FrameLoop(hardware, config, session, display, mapper, console)
        initial_counts = dict(eye_source.sample_counts) if eye_source else {}
        try:
            yield session, frame_loop
        finally:
            session.add_final_metadata(timing=frame_loop.clock.compute_statistics())
            if eye_source:
                counts = {
                    name: count - initial_counts[name] for name, count in eye_source.sample_counts.items()
                }
                session.add_final_metadata(eyes={"source": eye_source.address, **counts})
        _show_progress(hardware, config, "Saving the drive")


def _should_show_operator_panel(hardware: CockpitHardware) -> bool:
    requested = hardware.config.show_operator_panel
    return pygame.display.get_num_displays() > 1 if requested is None else requested


def _describe_drive(
    hardware: CockpitHardware, config: DriveConfig, mapper: InputMapper, checks: list[CheckResult]
) -> dict[str, object]:
    """Return the entries of run.json that are known at the start."""
    return {
        "controls": mapper.describe_controls(),
        "preflight": [check.to_json() for check in checks],
        "view": {"field_deg": hardware.config.fov_deg, "size_px": hardware.window.surface.size},
        **({"study": dict(config.study_label)} if config.study_label else {}),
    }


def _show_progress(hardware: CockpitHardware, config: DriveConfig, text: str) -> None:
    draw_dialog(hardware.window.surface, Dialog(config.title, text))
    pygame.display.flip()


def _render_preview(hardware: CockpitHardware, view: DriverView) -> pygame.Surface:
    image = hardware.window.surface.copy()
    view.draw_frame(image, HudState(InstrumentState(0.0)))
    return image


def _create_backend(hardware: CockpitHardware, config: DriveConfig) -> Backend | None:
    if not hardware.config.carla:
        return None
    from simbridge.carla.backend.carla_backend import CarlaBackend

    _show_progress(hardware, config, "Loading the road in CARLA")
    camera_specs = create_camera_specs(hardware.window.surface.size, hardware.config.fov_deg)
    return CarlaBackend(hardware.config.carla, camera_specs)
