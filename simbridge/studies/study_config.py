"""The schema and loader of study files. docs/studies.md documents each key."""

import hashlib
import re
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field, model_validator

from simbridge.cockpit.alerts.alert_styles import ALERTS_BY_NAME
from simbridge.cockpit.drive_config import DriveConfig, DriveRole, StudyLabel, validate_human_drive_overrides
from simbridge.cockpit.kss_prompt import KssSchedule
from simbridge.core.config import ConfigModel, read_toml, validate_config
from simbridge.core.errors import InputError, format_suggestion
from simbridge.core.files import validate_format_version
from simbridge.core.resources import MODELS
from simbridge.monitor.model_set import resolve_model_set
from simbridge.scenario.loader import load_scenario
from simbridge.studies.counterbalancing import compute_williams_order
from simbridge.studies.questionnaire import QUESTIONS

STUDY_FORMAT_VERSION = 1
_DEFAULT_INSTRUCTIONS: dict[DriveRole, str] = {
    "practice": "Get used to the controls. Nothing in this drive is scored.",
    "baseline": "Drive as you normally would.",
    "condition": "Drive as you normally would.",
}


def validate_identifier(identifier: str) -> str:
    """Return `identifier` if it is safe as a directory name. Raises ValueError otherwise."""
    if not re.fullmatch(r"[^\W_][\w-]{0,39}", identifier):
        raise ValueError(
            f"{identifier!r:.50} must be up to 40 letters, digits, '-' and '_', with no leading '-' or '_'"
        )
    return identifier


def _create_choice_validator(choices: Collection[str], noun: str) -> AfterValidator:
    def validate_choice(name: str) -> str:
        if name not in choices:
            raise ValueError(f"unknown {noun} '{name}'; {format_suggestion(name, choices)}")
        return name

    return AfterValidator(validate_choice)


Identifier = Annotated[str, AfterValidator(validate_identifier)]
AlertName = Annotated[str, _create_choice_validator(ALERTS_BY_NAME, "alert")]
QuestionName = Annotated[str, _create_choice_validator(QUESTIONS, "question")]


class ShamAlert(ConfigModel):
    """An alert that is presented at `at_s`, independently of the monitor."""

    at_s: float = Field(ge=0)
    alert: AlertName = "drowsiness"


class StudyDrive(ConfigModel):
    """The `[practice]` or `[baseline]` table."""

    scenario: str | None = None
    duration_s: float | None = None
    seed: int = Field(0, ge=0)
    warnings: Literal["live", "muted"] = "muted"
    model: str | None = None
    set: dict[str, object] = Field(default_factory=dict)
    sham: tuple[ShamAlert, ...] = Field((), max_length=1000)
    instructions: str | None = Field(None, max_length=400)


class Condition(StudyDrive):
    """A `[[condition]]` table."""

    name: Identifier
    warnings: Literal["live", "muted"] = "live"


class ScheduledDrive(NamedTuple):
    """One drive in a participant's order."""

    name: str
    role: DriveRole
    settings: StudyDrive


class Study(ConfigModel):
    """A validated study file."""

    format: int = STUDY_FORMAT_VERSION
    name: Identifier
    participant: Identifier | None = None
    scenario: str = "monotone-highway"
    eyes: str | None = None
    lsl: bool = False
    questions: tuple[QuestionName, ...] = ("slept_h", "awake_h")
    ratings: KssSchedule = Field(default_factory=KssSchedule)
    practice: StudyDrive | None = None
    baseline: StudyDrive | None = None
    condition: tuple[Condition, ...] = Field(min_length=1, max_length=12)

    @model_validator(mode="after")
    def _validate_unique_names(self) -> Self:
        names = ["practice", "baseline", *(condition.name.casefold() for condition in self.condition)]
        if duplicates := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"condition: the name '{duplicates[0]}' is already in use")
        return self

    @property
    def design_hash(self) -> str:
        """A hash of the experimental design, without the study's name and this computer's settings.

        Recorded runs store it, so the order and the defaults of the existing fields must not change.
        """
        design = self.model_dump_json(exclude={"name", "participant", "eyes", "lsl"}, exclude_defaults=True)
        return hashlib.sha256(design.encode()).hexdigest()[:16]

    def list_drives(self, participant_number: int) -> list[ScheduledDrive]:
        """Return the practice, the baseline and the conditions in the order for `participant_number`."""
        drives = []
        if self.practice:
            drives.append(ScheduledDrive("practice", "practice", self.practice))
        if self.baseline:
            drives.append(ScheduledDrive("baseline", "baseline", self.baseline))
        for index in compute_williams_order(len(self.condition), participant_number):
            drives.append(ScheduledDrive(self.condition[index].name, "condition", self.condition[index]))
        return drives


def load_study(path: Path) -> Study:
    """Read the study file at `path`. Raises InputError if it is unreadable, invalid or of a newer format."""
    table = {"name": re.sub(r"\W+", "-", path.stem).strip("-_")[:40], **read_toml(path, "study")}
    validate_format_version(table, STUDY_FORMAT_VERSION, path)
    return validate_config(Study, table, path)


def create_drive_configs(
    study: Study, path: Path, participant: str, participant_number: int
) -> list[DriveConfig]:
    """Load and dry-run every drive of one participant, so that no error surfaces in mid-session.

    Args:
        study: The study.
        path: Its file, against which relative paths are resolved.
        participant: The participant's code.
        participant_number: Selects the order of conditions; from 1.

    Raises:
        InputError: A drive is invalid. The message names `path` and the drive.
    """
    drives, configs = study.list_drives(participant_number), []
    for position, (name, role, settings) in enumerate(drives, 1):
        label = StudyLabel(
            name=study.name,
            participant=participant,
            number=participant_number,
            drive=name,
            role=role,
            position=position,
            design=study.design_hash,
        )
        title = "Practice drive" if role == "practice" else f"Drive {position} of {len(drives)}"
        try:
            configs.append(_create_drive_config(study, settings, path.parent, title, label))
            configs[-1].execute_dry_run()
        except InputError as error:
            raise InputError(t"{path}: {name}: {error}") from error
    return configs


def _create_drive_config(
    study: Study, drive: StudyDrive, base_directory: Path, title: str, label: StudyLabel
) -> DriveConfig:
    validate_human_drive_overrides(drive.set, "set")
    overrides = drive.set if drive.duration_s is None else drive.set | {"duration_s": drive.duration_s}
    scenario = load_scenario(drive.scenario or study.scenario, overrides, base_directory=base_directory)
    for sham in drive.sham:
        if sham.at_s >= scenario.duration_s:
            raise InputError(
                f"a sham at {sham.at_s:g} s would have no effect: the drive ends at {scenario.duration_s:g} s"
            )
    model_path = MODELS.resolve_path(drive.model, base_directory) if drive.model else None
    return DriveConfig(
        scenario=scenario,
        model_set=resolve_model_set(scenario.monitor, model_path),
        title=title,
        seed=drive.seed,
        muted=drive.warnings == "muted",
        instructions=_DEFAULT_INSTRUCTIONS[label["role"]]
        if drive.instructions is None
        else drive.instructions,
        ratings=study.ratings,
        sham_alerts=[(sham.at_s, sham.alert) for sham in drive.sham],
        study_label=label,
    )
