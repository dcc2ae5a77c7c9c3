"""One participant's session: identification, resumption, and the remaining drives of a study."""

import dataclasses
import itertools
import logging
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pygame

from simbridge.cockpit.drive_config import DriveConfig, StudyLabel
from simbridge.cockpit.drive_setup import run_drive
from simbridge.cockpit.hardware import CockpitHardware
from simbridge.cockpit.ui.dialogs import Dialog, draw_dialog
from simbridge.cockpit.window import Window, WindowClosedError, get_pressed_key
from simbridge.core.errors import InputError, Parameter
from simbridge.monitor.context import Context
from simbridge.recording.rested_baseline import apply_rested_baseline
from simbridge.recording.run_directory import Run, load
from simbridge.simulation.initialization import load_corridor
from simbridge.studies.questionnaire import MAX_HOURS_BY_QUESTION, run_questionnaire
from simbridge.studies.study_config import Study, validate_identifier


def resolve_participant(code: str | None, number: int | None, results_directory: Path) -> tuple[str, int]:
    """Validate a participant against the study's existing results.

    Args:
        code: The participant's code.
        number: Selects the order of conditions. By default it is the number of the participant's recorded
            runs, or else the trailing digits of `code`.
        results_directory: The study's results, with a subdirectory for each participant.

    Returns:
        The code and the number.

    Raises:
        InputError: The code is missing, invalid or a variant spelling of an existing one, or the number is
            missing or conflicts with the recorded runs.
    """
    code_parameter = Parameter("code", option="--participant")
    if code is None:
        raise InputError(t"{code_parameter} is required: a participant code such as P01")
    try:
        validate_identifier(code)
    except ValueError as error:
        raise InputError(t"{code_parameter}: {error}") from error
    for existing in (path.name for path in results_directory.glob("*/")):
        if existing != code and _normalize_code(existing) == _normalize_code(code):
            raise InputError(
                f"{results_directory} already has '{existing}'; use that spelling to resume, or another code"
            )
    runs = _load_runs(results_directory / code)
    recorded_number = runs[0].info["study"]["number"] if runs else None
    digits = re.search(r"\d+$", code)
    number = number or recorded_number or (int(digits[0]) if digits else None)
    if not number:
        raise InputError(
            t"'{code}' does not end in a positive number, which sets the order; add {Parameter('number')}"
        )
    if recorded_number and recorded_number != number:
        raise InputError(f"{code} began the study as number {recorded_number}, not {number}")
    return code, number


def _normalize_code(code: str) -> str:
    """Remove letter case and leading zeros from `code`, so that "P01" equals "p1"."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", code.casefold())


def _load_runs(participant_directory: Path) -> list[Run]:
    """Return the study runs that have signals, oldest first."""
    directories = (path.parent for path in participant_directory.glob("*/run.json"))
    runs = [load(directory) for directory in directories if any(directory.glob("signals.*"))]
    return sorted((run for run in runs if "study" in run.info), key=lambda run: run.info["created"])


def load_completed_runs(participant_directory: Path) -> dict[str, Run]:
    """Return the latest completed run of each drive in `participant_directory`, by drive name.

    A drive that was stopped deliberately is complete. One that was killed or closed is not.
    """
    return {
        run.info["study"]["drive"]: run
        for run in _load_runs(participant_directory)
        if run.info["finished"] and not run.info["window_closed"]
    }


def validate_design(study: Study, participant_number: int, participant_directory: Path) -> None:
    """Compare `study` with the completed runs in `participant_directory`, and warn if it has changed.

    Raises:
        InputError: A completed drive has another position in the order for `participant_number`, which would
            break the counterbalancing. Any other edit may be a correction, and is allowed.
    """
    names = [drive.name for drive in study.list_drives(participant_number)]
    names_by_position = dict(enumerate(names, 1))
    labels: list[StudyLabel] = [
        run.info["study"] for run in load_completed_runs(participant_directory).values()
    ]
    code = participant_directory.name
    for label in labels:
        if names_by_position.get(label["position"]) != label["drive"]:
            directory = Parameter("participant_directory", option="--out")
            raise InputError(
                t"{code} drove '{label['drive']}' as drive {label['position']}, but the order is now "
                t"{', '.join(names)}; revert that change to the study file, or use another {directory}"
            )
    if any(label["design"] != study.design_hash for label in labels):
        logging.getLogger("simbridge").warning(f"The study file has changed since {code} began.")


def run_participant_session(
    hardware: CockpitHardware,
    configs: Sequence[DriveConfig],
    questions: Sequence[str],
    participant_directory: Path,
) -> Iterator[Run]:
    """Ask the questionnaire, and then run the drives.

    Args:
        hardware: The cockpit.
        configs: The drives, in order. Each has a `study_label`.
        questions: Keys of `QUESTIONS`. Autostart skips them.
        participant_directory: Receives a new run directory for each drive.

    Yields:
        Each run, as soon as it ends.

    Raises:
        WindowClosedError: The user interrupted the session.
    """
    if not hardware.config.carla:
        for config in configs:
            load_corridor(config.scenario.road)  # Rejects a CARLA town before the first drive starts.
    answers = {} if hardware.config.autostart else run_questionnaire(hardware.window, questions)
    answer_time_s = time.time()
    for config in configs:
        label = config.study_label
        assert label
        overrides = _create_context_overrides(config, answers, (time.time() - answer_time_s) / 3600)
        baseline_note = ""
        if label["role"] == "condition" and (
            baseline_run := load_completed_runs(participant_directory).get("baseline")
        ):
            overrides["baseline"], baseline_note = _compute_baseline(baseline_run, config)
        run = run_drive(
            hardware,
            dataclasses.replace(config, context_overrides=overrides, baseline_note=baseline_note),
            _find_unused_directory(participant_directory, label),
        )
        yield run
        if run.info["window_closed"]:
            raise WindowClosedError
    if not hardware.config.autostart:
        _show_completion_dialog(hardware.window)


def _create_context_overrides(
    config: DriveConfig, answers: Mapping[str, float], elapsed_h: float
) -> dict[str, object]:
    """Convert `answers`, which are `elapsed_h` old, to fields of the monitor's Context."""
    hours = {name: value for name, value in answers.items() if name in MAX_HOURS_BY_QUESTION}
    yes_no_answers = {name: value for name, value in answers.items() if name not in hours}
    if "awake_h" in hours:
        hours["awake_h"] = round(hours["awake_h"] + elapsed_h, 2)
    return {**hours, "answers": config.scenario.monitor.answers.model_copy(update=yes_no_answers)}


def _compute_baseline(baseline_run: Run, config: DriveConfig) -> tuple[dict[str, float], str]:
    """Return the models' rested baseline, and a note that explains why it is empty if it was rejected."""
    if not any(feature.baseline for model in config.model_set for feature in model.contract.features):
        return {}, ""
    try:
        return apply_rested_baseline(Context(), baseline_run.folder, config.model_set).baseline, ""
    except InputError as error:
        return {}, f"not used: {str(error).removeprefix(f'{baseline_run.folder}: ')}"


def _find_unused_directory(participant_directory: Path, label: StudyLabel) -> Path:
    stem = f"{label['position']:02}-{label['drive']}"
    names = (stem if attempt == 1 else f"{stem}.try{attempt}" for attempt in itertools.count(1))
    return next(path for name in names if not (path := participant_directory / name).exists())


def _show_completion_dialog(window: Window) -> None:
    dialog = Dialog("All done", "Thank you for taking part", key_hints=[("Enter", "Close")])
    while True:
        draw_dialog(window.surface, dialog)
        if pygame.K_RETURN in map(get_pressed_key, window.wait_for_dialog_events()):
            return
