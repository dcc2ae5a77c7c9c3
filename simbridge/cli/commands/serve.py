"""`simbridge serve`: the monitor as a ZeroMQ server."""

import contextlib
from typing import Annotated

from typer import Option, echo

from simbridge.cli import options
from simbridge.core.errors import BackendError, InputError


def command(
    bind: Annotated[
        str, Option(metavar="ADDRESS", help="Address to listen on. Port * selects a free port.")
    ] = "tcp://127.0.0.1:5555",
    publish: options.Publish = None,
    keys: options.Keys = None,
    models: options.Models = None,
    compare: options.Compare = None,
    idle: Annotated[
        float, Option(metavar="SECONDS", help="Idle timeout: end a drive after this long without a message.")
    ] = 300,
    out: options.OutputDirectory = None,
    no_record: Annotated[bool, Option("--no-record", help="Do not write run directories.")] = False,
) -> None:
    """Serve the monitor to other simulators over ZeroMQ, until Ctrl-C."""
    import zmq

    from simbridge.core.config import validate_config
    from simbridge.core.process import capture_interrupts
    from simbridge.messaging import sockets
    from simbridge.messaging.publisher import Publisher
    from simbridge.messaging.recording import prepare_output_directory
    from simbridge.messaging.server import MonitorServer
    from simbridge.monitor.model_set import resolve_model_set
    from simbridge.recording.run_directory import choose_output_directory
    from simbridge.scenario.monitor_config import MonitorConfig

    if no_record:
        options.reject_unused_options("with --no-record", out=out)
    if not idle > 0:
        raise InputError(f"--idle must be greater than 0 seconds, got {idle:g}")
    output_directory = (
        None if no_record else prepare_output_directory(out or choose_output_directory("served"))
    )
    monitor_config = validate_config(MonitorConfig, {"compare": compare or ()}, "--compare")
    model_set = resolve_model_set(monitor_config, models)
    with contextlib.ExitStack() as stack:
        socket = stack.enter_context(sockets.bind_socket(zmq.ROUTER, bind, keys))
        publisher = stack.enter_context(Publisher(publish, keys)) if publish else None
        server = MonitorServer(socket, model_set, idle, output_directory, publisher)
        stop_event = stack.enter_context(capture_interrupts())
        echo(f"Serving {', '.join(model.name for model in model_set)} at {sockets.get_endpoint(socket)}")
        if publisher:
            echo(f"Publishing at {publisher.address}")
        if output_directory:
            echo(f"Recording in {output_directory}")
        server.serve_requests(stop_event)
    if server.failed_run_names:
        raise BackendError(f"these recordings are incomplete: {', '.join(server.failed_run_names):.500}")
