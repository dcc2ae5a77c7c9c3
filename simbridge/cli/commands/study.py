"""`simbridge study`: creates, checks and runs participant studies."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer, echo

from simbridge.cli import options
from simbridge.core.errors import InputError, format_suggestion
from simbridge.core.files import write_new_file

command = Typer(help="Create, check or run a participant study.", no_args_is_help=True, rich_markup_mode=None)
StudyFile = Annotated[Path, Argument(metavar="FILE", help="A study file (TOML).")]


@command.command("new")
def create_study_file(file: StudyFile) -> None:
    """Write a study file from the template."""
    from importlib.resources import files

    write_new_file(file, (files("simbridge.studies") / "template.toml").read_bytes())
    echo(f"Wrote {file}. Edit it, then check it with: simbridge study plan {file}")


@command.command("plan")
def print_study_plan(file: StudyFile) -> None:
    """Validate a study file, and print the order of drives for each participant number."""
    from simbridge.core.formatting import format_duration
    from simbridge.studies.counterbalancing import compute_block_size
    from simbridge.studies.study_config import create_drive_configs, load_study

    study = load_study(file)
    total_duration_s = sum(
        config.scenario.duration_s for config in create_drive_configs(study, file, "P1", 1)
    )
    block_size = compute_block_size(len(study.condition))
    for number in range(1, block_size + 1):
        echo(f"{number:>3}  {', '.join(name for name, _, _ in study.list_drives(number))}")
    summary = f"{format_duration(total_duration_s)} of driving per participant."
    if block_size > 1:
        summary += f" The orders repeat, so recruit a multiple of {block_size}."
    echo(summary)


@command.command("run")
def run_study(
    file: StudyFile,
    participant: Annotated[
        str | None, Option(metavar="CODE", help="Participant code, such as P07. Do not use a name.")
    ] = None,
    number: Annotated[
        int | None,
        Option(
            min=1, help="Participant number, which sets the order of drives [default: the code's digits]."
        ),
    ] = None,
    only: Annotated[
        list[str] | None, Option(metavar="DRIVE", help="Run only this drive, even if it is complete.")
    ] = None,
    backend: options.BackendName = "embedded",
    carla: options.Carla = None,
    carla_python: options.CarlaPython = None,
    eyes: options.Eyes = None,
    lsl: options.Lsl = False,
    lsl_network: options.LslNetwork = False,
    publish: options.Publish = None,
    keys: options.Keys = None,
    operator: options.Operator = None,
    size: options.WindowSize = "1280x720",
    full_screen: options.FullScreen = False,
    display: options.Display = 1,
    fov: options.Fov = 65.0,
    autostart: options.Autostart = False,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Output directory of all participants [default: runs/STUDY].")
    ] = None,
    no_report: options.NoReport = False,
) -> None:
    """Run one participant's remaining drives."""
    from simbridge.api import finalize_run
    from simbridge.carla.config import resolve_carla_config
    from simbridge.cli.run_output import warn_about_overruns
    from simbridge.cockpit.hardware import CockpitConfig, open_hardware
    from simbridge.cockpit.window import WindowClosedError
    from simbridge.studies.participant_session import (
        load_completed_runs,
        resolve_participant,
        run_participant_session,
        validate_design,
    )
    from simbridge.studies.study_config import create_drive_configs, load_study

    study = load_study(file)
    study_directory = out or Path("runs", study.name)
    code, number = resolve_participant(participant or study.participant, number, study_directory)
    participant_directory = study_directory / code
    validate_design(study, number, participant_directory)
    drive_names = [name for name, _, _ in study.list_drives(number)]
    for name in only or ():
        if name not in drive_names:
            raise InputError(f"--only: unknown drive '{name}'; {format_suggestion(name, drive_names)}")
    pending_names = only or set(drive_names) - load_completed_runs(participant_directory).keys()
    if not pending_names:
        raise InputError(
            f"{code} has completed every drive, in {participant_directory}; --only DRIVE repeats one"
        )
    drive_configs = [
        config
        for name, config in zip(drive_names, create_drive_configs(study, file, code, number), strict=True)
        if name in pending_names
    ]
    cockpit_config = CockpitConfig(
        window_size=options.parse_window_size(size),
        full_screen=full_screen,
        display_index=display - 1,
        fov_deg=fov,
        show_operator_panel=operator,
        autostart=autostart,
        eye_source_address=eyes or study.eyes,
        lsl=lsl or study.lsl,
        lsl_network=lsl_network,
        publish_address=publish,
        key_directory=keys,
        carla=resolve_carla_config(backend, carla, carla_python),
    )
    try:
        with open_hardware(cockpit_config, f"{study.name}-{code}") as hardware:
            for run in run_participant_session(
                hardware, drive_configs, study.questions, participant_directory
            ):
                warn_about_overruns(run)
                finalize_run(run, write_report=not no_report)
                echo(f"Saved {run.folder}")
    except WindowClosedError:
        echo("The session was interrupted. Repeat the command to run the remaining drives.", err=True)
