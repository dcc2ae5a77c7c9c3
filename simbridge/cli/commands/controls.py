"""`simbridge controls`: calibrates an input device."""

import contextlib

import typer


def command() -> None:
    """Calibrate a steering wheel, pedals or a gamepad. The keyboard needs no calibration."""
    from simbridge.cockpit.input.calibration_ui import run_calibration_wizard
    from simbridge.cockpit.window import Window, WindowClosedError

    profile_paths = []
    with Window() as window, contextlib.suppress(WindowClosedError):
        profile_paths = run_calibration_wizard(window)
    typer.echo("\n".join(f"Saved {path}" for path in profile_paths) or "No device profile was saved.")
