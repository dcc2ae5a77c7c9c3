"""Score runs by participant: the drowsiness warning beside two naive baselines, and the driving metrics."""

import itertools
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import polars as pl

from simbridge.analysis import ddaw
from simbridge.analysis.driving_metrics import DEFAULT_INTERVAL_S, pool_interval_metrics
from simbridge.analysis.run_data import RunData
from simbridge.analysis.scored_logs import find_logs, iter_replays
from simbridge.core.errors import InputError, Parameter
from simbridge.core.formatting import format_count, format_duration
from simbridge.core.signals import MAX_DRIVE_DURATION_S, RATING_PERIOD_S
from simbridge.recording.suite_results import is_suite_directory, require_all_traces

_MIN_INTERVAL_S = 10
_RATING_PERIOD_TOLERANCE = 0.2  # As a fraction of the period.
_GROUP_COLUMNS = ["participant", "condition"]


@dataclass(frozen=True)
class Score:
    """The result of `score`. Each DataFrame is written as the CSV file of the same name.

    Attributes:
        results: By warning method: "monitor" first, then the baselines.
        notes: Caveats about the scored drives.
    """

    results: dict[str, ddaw.PopulationScore]
    notes: list[str]
    findings: pl.DataFrame
    ratings: pl.DataFrame
    warnings: pl.DataFrame
    participants: pl.DataFrame
    measures: pl.DataFrame
    intervals: pl.DataFrame
    reactions: pl.DataFrame

    @property
    def monitor(self) -> ddaw.PopulationScore:
        """The score of the monitor's warnings."""
        return self.results["monitor"]

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """Every table by name, `results` first."""
        results = pl.DataFrame([{"warning": name, **asdict(result)} for name, result in self.results.items()])
        frames = {name: value for name, value in vars(self).items() if isinstance(value, pl.DataFrame)}
        return {"results": results} | frames


class _DriveId(NamedTuple):
    """The first columns of each table that has rows by drive."""

    participant: str
    condition: str | None
    run: str


@dataclass(frozen=True)
class _DriveData:
    """The data that scoring keeps of a run, so that only one run's signals are in memory at a time."""

    drive_id: _DriveId
    fingerprint: Hashable  # Equal for a drive and its replays.
    model_name: str | None
    caveats: list[str]
    duration_s: float
    ratings: list[ddaw.Rating]
    warning_times_s: list[float]
    intervals: pl.DataFrame
    reactions: pl.DataFrame


def score(
    folders: str | Path | Iterable[str | Path],
    *,
    interval_s: float = DEFAULT_INTERVAL_S,
    timer_s: float | None = None,
    map: str | Path | None = None,
) -> Score:
    """Score the drowsiness warnings of recorded runs against their sleepiness ratings.

    Args:
        folders: Run directories, logs, or directories that are searched recursively for them.
        interval_s: The interval length for the driving metrics.
        timer_s: When the timer baseline starts to warn. The default is half of the median duration.
        map: The map file for logs that have other column names.

    Raises:
        InputError: No run is found, a drive occurs twice, or a suite kept only some of its traces.
    """
    if not _MIN_INTERVAL_S <= interval_s <= MAX_DRIVE_DURATION_S:
        raise InputError(
            t"{Parameter('interval_s', option='--interval')} must be between {_MIN_INTERVAL_S} and "
            t"{MAX_DRIVE_DURATION_S} seconds, got {interval_s:g}"
        )
    if timer_s is not None and not 0 <= timer_s <= MAX_DRIVE_DURATION_S:
        raise InputError(
            t"{Parameter('timer_s', option='--timer')} must be between 0 and {MAX_DRIVE_DURATION_S} seconds, "
            t"got {timer_s:g}"
        )
    roots = [Path(root) for root in ([folders] if isinstance(folders, str | Path) else folders)]
    map_path = Path(map) if map else None
    logs = find_logs(roots, map_path)
    run_directories = _find_run_directories(roots, allow_empty={log.root for log in logs})
    recordings = itertools.chain(
        ((directory, RunData(directory)) for directory in run_directories), iter_replays(logs, map_path)
    )
    drives: list[_DriveData] = []
    empty_count = practice_count = 0
    for path, data in recordings:
        if data.is_practice:
            practice_count += 1
        elif not data.tick_count:  # For example, it was killed before its first save.
            empty_count += 1
        else:
            drives.append(_read_drive(path, data, interval_s))
    if not drives:
        raise InputError("all runs are practice drives or have no samples, so none is scored")
    _validate_unique_drives(drives)
    start_s = statistics.median(drive.duration_s for drive in drives) / 2 if timer_s is None else timer_s
    warning_methods: dict[str, Callable[[_DriveData], list[float]]] = {
        "monitor": lambda drive: drive.warning_times_s,
        "always warn": lambda drive: ddaw.generate_timer_warnings(0, drive.duration_s),
        f"timer from {format_duration(start_s)}": (
            lambda drive: ddaw.generate_timer_warnings(start_s, drive.duration_s)
        ),
    }
    scores_by_method = {
        name: [ddaw.score_drive(drive.ratings, get_warnings(drive)) for drive in drives]
        for name, get_warnings in warning_methods.items()
    }
    outcomes = [drive_score.outcomes for drive_score in scores_by_method["monitor"]]
    intervals = pl.concat(_add_id_columns(drive, drive.intervals) for drive in drives)
    reactions = pl.concat(_add_id_columns(drive, drive.reactions) for drive in drives)
    return Score(
        results={
            name: ddaw.score_population(_group_by_participant(drives, scores))
            for name, scores in scores_by_method.items()
        },
        notes=list(_iter_notes(drives, practice_count, empty_count)),
        findings=_build_table(drives, outcomes, outcome=pl.String(), reason=pl.String()),
        ratings=_build_table(drives, [drive.ratings for drive in drives], kss=pl.Float64()).fill_nan(None),
        warnings=_build_table(drives, [list(zip(drive.warning_times_s)) for drive in drives]),
        participants=_build_participant_table(_group_by_participant(drives, scores_by_method["monitor"])),
        measures=_join_median_reactions(pool_interval_metrics(intervals, _GROUP_COLUMNS), reactions),
        intervals=intervals,
        reactions=reactions,
    )


def _find_run_directories(roots: Sequence[Path], allow_empty: Collection[Path]) -> list[Path]:
    runs: dict[Path, Path] = {}  # By resolved path, so that a run that is named twice counts once.
    for root in roots:
        directories = sorted((path.parent for path in root.rglob("run.json")), key=_get_natural_sort_key)
        if is_suite_directory(root):
            require_all_traces(root)
        if not directories and root not in allow_empty and not root.is_file():
            raise InputError(f"{root}: {'no run in or under it' if root.is_dir() else 'no such directory'}")
        runs |= {directory.resolve(): directory for directory in directories}
    trace_counts = Counter(run.parents[2] for run in runs if run.parent.parent.name == "traces")
    for suite_directory, trace_count in trace_counts.items():
        if trace_count > 1 and is_suite_directory(suite_directory):
            require_all_traces(suite_directory)
    return list(runs.values())


def _get_natural_sort_key(path: Path) -> str:
    """Return a key that sorts P2 before P10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))


def _validate_unique_drives(drives: Sequence[_DriveData]) -> None:
    """Reject duplicates, such as a drive and its replay, which would count the same ratings twice."""
    drives_by_fingerprint: dict[Hashable, _DriveData] = {}
    for drive in drives:
        if (first := drives_by_fingerprint.setdefault(drive.fingerprint, drive)) is not drive:
            raise InputError(
                f"{first.drive_id.run} and {drive.drive_id.run} are the same drive; score them separately"
            )


def _read_drive(directory: Path, data: RunData, interval_s: float) -> _DriveData:
    """Summarize `data`, the run or the replayed log at `directory`."""
    ratings, info = data.ratings, data.run.info
    period_s = (ratings[-1].time_s - ratings[0].time_s) / (len(ratings) - 1) if len(ratings) > 1 else None
    caveats = {
        "Virtual drivers, so a rehearsal and not evidence": data.driver == "virtual",
        "Warnings were live, and so changed the state that was rated": data.has_live_warnings,
        "Ratings were not five minutes apart, as the rules assume": (
            period_s and abs(period_s / RATING_PERIOD_S - 1) > _RATING_PERIOD_TOLERANCE
        ),
        "Labels of alert, in between and drowsy were read as KSS 3, 7 and 9": data.has_labels,
        "Cut short": not info["finished"] or info.get("window_closed"),
    }
    intervals, models = data.compute_interval_metrics(interval_s), info.get("models")
    participant_code = data.participant if data.is_simulated and data.participant != str(directory) else None
    return _DriveData(
        drive_id=_DriveId(data.participant, data.condition, str(directory)),
        fingerprint=(participant_code, data.condition, intervals.write_csv(), str(ratings)),
        model_name=models[0]["name"] if models else None,
        caveats=[caveat for caveat, applies in caveats.items() if applies],
        duration_s=data.duration_s,
        ratings=ratings,
        warning_times_s=data.warning_times_s,
        intervals=intervals,
        reactions=data.compute_reaction_times(),
    )


def _add_id_columns(drive: _DriveData, table: pl.DataFrame) -> pl.DataFrame:
    id_columns = (pl.lit(value, pl.String).alias(name) for name, value in drive.drive_id._asdict().items())
    return table.select(*id_columns, pl.all())


def _build_table(
    drives: Sequence[_DriveData], rows_by_drive: Sequence[Sequence[tuple[object, ...]]], **dtypes: pl.DataType
) -> pl.DataFrame:
    """Concatenate `rows_by_drive`. Each row is `time_s`, followed by the columns in `dtypes`."""
    schema = {"time_s": pl.Float64(), **dtypes}
    return pl.concat(
        _add_id_columns(drive, pl.DataFrame([tuple(row) for row in rows], schema, orient="row"))
        for drive, rows in zip(drives, rows_by_drive, strict=True)
    )


def _group_by_participant(
    drives: Sequence[_DriveData], drive_scores: Sequence[ddaw.DriveScore]
) -> dict[str, list[ddaw.DriveScore]]:
    scores_by_participant = defaultdict(list)
    for drive, drive_score in zip(drives, drive_scores, strict=True):
        scores_by_participant[str(drive.drive_id.participant)].append(drive_score)
    return scores_by_participant


def _build_participant_table(scores_by_participant: dict[str, list[ddaw.DriveScore]]) -> pl.DataFrame:
    copied_fields = ("true_positives", "misses", "false_alerts", "alert_hours", "median_lead_s")
    rows = []
    for participant, drive_scores in scores_by_participant.items():
        result = ddaw.score_population({participant: drive_scores})
        row = {
            "participant": participant,
            "drives": len(drive_scores),
            "sensitivity": result.mean_sensitivity,
        }
        rows.append(row | {name: getattr(result, name) for name in copied_fields})
    return pl.DataFrame(rows, infer_schema_length=None)


def _join_median_reactions(metrics: pl.DataFrame, reactions: pl.DataFrame) -> pl.DataFrame:
    """Add the median reaction time to presented alerts, as one `<kind>_reaction_s` column per alert kind."""
    presented = reactions.filter("presented").with_columns(pl.col("kind") + "_reaction_s").sort("kind")
    medians = presented.pivot("kind", index=_GROUP_COLUMNS, values="reaction_s", aggregate_function="median")
    return metrics.join(medians, on=_GROUP_COLUMNS, how="left", nulls_equal=True, maintain_order="left")


def _iter_notes(drives: Sequence[_DriveData], practice_count: int, empty_count: int) -> Iterator[str]:
    for caveat, count in Counter(caveat for drive in drives for caveat in drive.caveats).items():
        yield f"{caveat}: {count} of {format_count(len(drives), 'drive')}."
    if (condition_count := len({drive.drive_id.condition for drive in drives})) > 1:
        yield f"The score pools {condition_count} conditions; name the directories of one to score it alone."
    if len(model_names := {drive.model_name for drive in drives if drive.model_name}) > 1:
        yield f"The score pools the models {', '.join(sorted(model_names))}."
    if practice_count:
        yield f"Left out: {format_count(practice_count, 'practice drive')}."
    if empty_count:
        yield f"Left out: {format_count(empty_count, 'drive')} with no samples."
