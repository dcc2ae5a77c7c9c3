"""`simbridge drive`: an interactive drive in the cockpit."""

from typing import Annotated

from typer import Option, echo

from simbridge.cli import options


def command(
    scenario: Annotated[str, options.SCENARIO_ARGUMENT],
    seed: options.Seed = 0,
    duration: options.Duration = None,
    warnings: options.Warnings = "live",
    models: options.Models = None,
    compare: options.Compare = None,
    plugins: options.Plugins = None,
    road: options.Road = None,
    settings: options.Settings = None,
    backend: options.BackendName = "embedded",
    carla: options.Carla = None,
    carla_python: options.CarlaPython = None,
    slept: Annotated[float | None, Option(metavar="HOURS", help="Duration of your last sleep.")] = None,
    awake: Annotated[float | None, Option(metavar="HOURS", help="Time since you woke up.")] = None,
    kss_every: Annotated[
        float | None, Option(metavar="SECONDS", help="Prompt for a sleepiness rating (KSS) at this interval.")
    ] = None,
    eyes: options.Eyes = None,
    lsl: options.Lsl = False,
    lsl_network: options.LslNetwork = False,
    publish: options.Publish = None,
    keys: options.Keys = None,
    operator: options.Operator = False,
    size: options.WindowSize = "1280x720",
    full_screen: options.FullScreen = False,
    display: options.Display = 1,
    fov: options.Fov = 65.0,
    autostart: options.Autostart = False,
    out: options.OutputDirectory = None,
    no_report: options.NoReport = False,
    as_json: options.Json = False,
) -> None:
    """Drive a scenario interactively. Input is the keyboard, a gamepad or a steering wheel."""
    from simbridge.api import finalize_run
    from simbridge.carla.config import resolve_carla_config
    from simbridge.cli.run_output import print_run, warn_about_overruns
    from simbridge.cockpit.drive_config import DriveConfig, validate_human_drive_overrides
    from simbridge.cockpit.drive_setup import run_drive
    from simbridge.cockpit.hardware import CockpitConfig, open_hardware
    from simbridge.cockpit.kss_prompt import create_kss_schedule
    from simbridge.cockpit.window import WindowClosedError
    from simbridge.core.config import validate_config
    from simbridge.monitor.context import Context
    from simbridge.monitor.model_set import resolve_model_set
    from simbridge.monitor.plugins.loader import apply_plugin_parameters, load_plugins
    from simbridge.recording.run_directory import choose_output_directory, validate_output_directory
    from simbridge.scenario.loader import is_muted, resolve_scenario, validate_seed

    specs, overrides = apply_plugin_parameters(
        load_plugins(plugins), options.parse_settings(settings, compare)
    )
    validate_human_drive_overrides(overrides, "--set")
    resolved = resolve_scenario(scenario, overrides, duration=duration, road=road)
    sleep_history = {"slept_h": slept, "awake_h": awake}
    validate_config(Context, sleep_history, "--slept and --awake")
    drive_config = DriveConfig(
        resolved,
        resolve_model_set(resolved.monitor, models),
        resolved.name,
        validate_seed(seed),
        is_muted(warnings),
        "Space pauses. F11 toggles full screen.",
        None if kss_every is None else create_kss_schedule(kss_every, resolved.duration_s),
        context_overrides=sleep_history,
        plugins=specs,
    )
    cockpit_config = CockpitConfig(
        window_size=options.parse_window_size(size),
        full_screen=full_screen,
        display_index=display - 1,
        fov_deg=fov,
        show_operator_panel=operator,
        autostart=autostart,
        eye_source_address=eyes,
        lsl=lsl,
        lsl_network=lsl_network,
        publish_address=publish,
        key_directory=keys,
        carla=resolve_carla_config(backend, carla, carla_python),
    )
    output_directory = out or choose_output_directory(resolved.name)
    validate_output_directory(output_directory)
    drive_config.execute_dry_run()
    try:
        with open_hardware(cockpit_config) as hardware:
            run = run_drive(hardware, drive_config, output_directory)
    except WindowClosedError:
        echo("The drive was cancelled before it started. Nothing was recorded.", err=True)
        return
    warn_about_overruns(run)
    print_run(finalize_run(run, write_report=not no_report), as_json)
