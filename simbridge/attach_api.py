"""The public function `simbridge.attach`, which `simbridge run --attach` also uses."""

import contextlib
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from simbridge.api import finalize_run, merge_overrides
from simbridge.carla.attach.attach_session import attach_to_vehicle
from simbridge.carla.attach.config import MAX_DURATION_S, AttachConfig, AttachStep, resolve_monitor_setup
from simbridge.carla.config import DEFAULT_ADDRESS, CarlaConfig
from simbridge.core.errors import InputError, Parameter
from simbridge.core.process import capture_interrupts
from simbridge.monitor.model_set import ModelSelection, resolve_model_set
from simbridge.recording.rested_baseline import apply_rested_baseline
from simbridge.recording.run_directory import Run
from simbridge.scenario.loader import ScenarioSource, is_muted, resolve_scenario
from simbridge.scenario.monitor_config import MonitorConfig


def attach(
    role: str,
    *,
    carla: str | None = None,
    carla_python: str | Path | None = None,
    scenario: ScenarioSource | None = None,
    duration: float | None = None,
    warnings: str = "live",
    intervene: bool = False,
    model: ModelSelection = None,
    compare: Sequence[str | Path] = (),
    overrides: Mapping[str, object] | None = None,
    eyes: str | Callable[[], Mapping[str, float]] | None = None,
    publish: str | None = None,
    keys: str | Path | None = None,
    out: str | Path | None = None,
    report: bool = True,
    on_step: Callable[[AttachStep], None] | None = None,
    stop: threading.Event | None = None,
) -> Run:
    """Monitor a vehicle in a CARLA simulation that another client runs.

    The drive begins when the vehicle first moves. It ends after `duration`, when the vehicle or the map is
    removed, when `stop` is set, or, in the main thread, on Ctrl-C.

    Args:
        role: The vehicle's `role_name`, such as "hero".
        carla: HOST:PORT of the server; the default is 127.0.0.1:2000.
        carla_python: Interpreter that has CARLA's client. None selects one that matches the server.
        scenario: A scenario whose `monitor` table configures the monitor. Nothing else of it is used.
        duration: Duration in simulated seconds. None sets no limit.
        warnings: "live" draws alerts in the simulation. "muted" only records them.
        intervene: Whether to brake and steer the vehicle when the monitor requests it.
        model: Name or ONNX file of a model, or a list of them. Each replaces the model of its role.
        compare: Names or ONNX files of comparison models, which are recorded but raise no alerts.
        overrides: Values by dotted key, under `monitor.` or `context.`.
        eyes: Address of an eye source, or a function that returns the current face signals by name.
        publish: ZeroMQ address at which to publish signals and alerts.
        keys: Directory of the CURVE keys for `publish`.
        out: Run directory to write. With None, nothing is written.
        report: Whether to write report.html into `out`.
        on_step: Called after each frame with its time, signals, new events and foreground alert.
        stop: Ends the drive when another thread sets it.

    Returns:
        The drive's signals, estimates, events and summary.

    Raises:
        SimbridgeError: An argument is invalid, the vehicle never appeared or moved, or the server, its
            client or the disk failed.
    """
    if keys and not publish:
        raise InputError(t"{Parameter('keys')} would have no effect without {Parameter('publish')}")
    server = CarlaConfig(carla or DEFAULT_ADDRESS, carla_python)
    setup = resolve_monitor_setup(
        resolve_scenario(scenario, {}).monitor if scenario else MonitorConfig(),
        merge_overrides(overrides, compare),
        muted=is_muted(warnings),
        intervene=intervene,
        has_eyes=bool(eyes),
    )
    model_set = resolve_model_set(setup.monitor, model)
    config = AttachConfig(
        role=role,
        settings=setup.monitor,
        context=apply_rested_baseline(setup.context, setup.monitor.baseline, model_set),
        model_set=model_set,
        duration_s=MAX_DURATION_S if duration is None else duration,
        output_directory=Path(out) if out else None,
        step_callbacks=[on_step] if on_step else [],
    )
    with contextlib.ExitStack() as stack:
        if eyes:
            config = replace(
                config, read_face_signals=eyes if callable(eyes) else _open_eye_source(eyes, stack)
            )
        if publish:
            config = _add_publisher(config, publish, Path(keys) if keys else None, stack)
        stop_events = [stop] if stop else []
        if threading.current_thread() is threading.main_thread():
            stop_events.append(stack.enter_context(capture_interrupts()))
        result = attach_to_vehicle(server, config, lambda: any(event.is_set() for event in stop_events))
    return finalize_run(result, report)


def _open_eye_source(address: str, stack: contextlib.ExitStack) -> Callable[[], Mapping[str, float]]:
    from simbridge.eye_tracking.eye_source import EyeSource

    return stack.enter_context(EyeSource(address)).read_signals


def _add_publisher(
    config: AttachConfig, address: str, key_directory: Path | None, stack: contextlib.ExitStack
) -> AttachConfig:
    """Return `config` with callbacks that publish events at once, and everything else each second."""
    from simbridge.messaging.publisher import Publisher

    publisher = stack.enter_context(Publisher(address, key_directory=key_directory))

    def publish_events(step: AttachStep) -> None:
        for event in step.events:
            publisher.publish_event(event)

    step_callbacks = [publish_events, *config.step_callbacks]
    return replace(config, step_callbacks=step_callbacks, chunk_callbacks=[publisher.publish_chunk])
