from pathlib import Path
from typing import Annotated

import typer

from simbridge.cli import options
from simbridge.core.errors import InputError


def command(
    video: Annotated[Path | None, typer.Argument(help="A video file to read instead of a camera.")] = None,
    camera: Annotated[int | None, typer.Option(min=0, help="The webcam's index, from 0.")] = None,
    publish: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Where to publish.  [default: tcp://127.0.0.1:5560]")
    ] = None,
    keys: options.Keys = None,
    out: Annotated[
        Path | None,
        typer.Option(help="Write a CSV log. A video is then read at full speed, unless --publish is given."),
    ] = None,
    calibration: Annotated[
        float, typer.Option(min=1, metavar="SECONDS", help="Duration of the initial calibration.")
    ] = 8.0,
    install: Annotated[
        bool, typer.Option("--install", help="Download the face models (36 MB) and exit. Needed once.")
    ] = False,
) -> None:
    """Track the eyes in a webcam or a video.

    Publishes eye openness, mouth opening and head pose. No picture is stored.
    """
    if install:
        if video or camera is not None or publish or keys or out:
            raise InputError("--install takes no source or output; run it alone, then track")
        from simbridge.eye_tracking.face_models import install_face_models

        typer.echo(f"Installed the face models in {install_face_models()}")
        return
    from simbridge.eye_tracking.eye_source import DEFAULT_ADDRESS
    from simbridge.eye_tracking.video_capture import stream_face_signals

    source = video if camera is None else camera
    if source is None or (video and camera is not None):
        raise InputError("specify exactly one source: a video file, or --camera N")
    address = publish or (None if video and out else DEFAULT_ADDRESS)
    if not address:
        options.reject_unused_options("without --publish", keys=keys)
    stream_face_signals(source, address, out, calibration, keys)
