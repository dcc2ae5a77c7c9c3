"""A uniform view of a run directory for the analyses: a virtual driver's, a human driver's or a log's."""

import functools
import math
from pathlib import Path

import polars as pl

from simbridge.analysis.ddaw import Rating
from simbridge.analysis.driving_metrics import DEFAULT_INTERVAL_S, compute_interval_metrics
from simbridge.analysis.reaction_times import compute_reaction_times
from simbridge.core.config import validate_config
from simbridge.core.errors import InputError
from simbridge.core.events import ALERT_KINDS, INTERVENTION_KINDS
from simbridge.core.signals import KSS_BY_LABEL, RATING_PERIOD_S, TICKS_PER_S
from simbridge.monitor.context import Context
from simbridge.recording.metrics.signal_arrays import count_rows, get_column
from simbridge.recording.run_directory import load

_REQUIRED_INFO_KEYS = ("driver", "warnings", "finished", "monitor", "context")
_STUDY_ALERT_KINDS = ("sham_alert", "manual_alert")  # Presented to the driver, but not by the monitor.
_DEFAULT_VEHICLE_LENGTH_M = 4.6


class RunData:
    """The run in `directory`, with the metadata that analyses and reports use.

    Attributes:
        driver: "virtual", "human", "log", or "attached" for another CARLA client's vehicle.
        is_simulated: The run has a scenario, so its events include every collision and departure.
        participant: The study's participant code, else a virtual driver's seed, else the directory.
        condition: The study's drive name, else the scenario and warning mode, else None.
        has_live_warnings: The driver received the warnings.
    """

    def __init__(self, directory: Path) -> None:
        self.run = load(directory)
        info = self.run.info
        if missing_keys := [key for key in _REQUIRED_INFO_KEYS if key not in info]:
            raise InputError(
                f"{directory / 'run.json'}: invalid run metadata: '{missing_keys[0]}' is missing"
            )
        study = info.get("study", {})
        self.signals, self.events = self.run.scan("signals"), self.run.events
        self.tick_count = count_rows(self.signals)
        self.duration_s = self.tick_count / TICKS_PER_S
        self.driver: str = info["driver"]
        self.is_simulated = "scenario" in info
        source_name = Path(info.get("replay_of") or directory.resolve()).name
        self.name: str = info.get("scenario", info).get("name", source_name)
        self.participant: str = study.get("participant") or (
            f"seed {info['seed']}" if self.driver == "virtual" else str(directory)
        )
        self.condition: str | None = study.get("drive") or (
            f"{self.name}, {info['warnings']}" if self.is_simulated else None
        )
        self.has_labels = "label" in self.signals.collect_schema()
        self.is_practice = study.get("role") == "practice"
        self.has_live_warnings = info["warnings"] == "live" and (self.is_simulated or "replay_of" not in info)
        self.context = validate_config(Context, info["context"], directory / "run.json")
        self.vehicle_length_m: float = info.get("vehicle", {}).get("length_m", _DEFAULT_VEHICLE_LENGTH_M)

    def scan_signal(self, name: str) -> pl.LazyFrame:
        """Return `time_s`, and signal `name` as `value`, which is all null if the run lacks that column."""
        values = pl.col(name) if name in self.signals.collect_schema() else pl.lit(None)
        return self.signals.select("time_s", value=values.cast(pl.Float32).fill_nan(None))

    @functools.cached_property
    def ratings(self) -> list[Rating]:
        """The `kss_rating` events; without any, the `label` or else `kss` column every five minutes."""
        rating_events = self.events.filter(pl.col("kind") == "kss_rating")
        if len(rating_events):
            kss = get_column(rating_events, "value")
            return list(map(Rating, rating_events["time_s"], kss.tolist(), strict=False))
        rating_count = math.floor(self.duration_s / RATING_PERIOD_S) + 1
        times_s = [index * RATING_PERIOD_S for index in range(rating_count)]
        ticks = [min(round(time_s * TICKS_PER_S), self.tick_count - 1) for time_s in times_s]
        if self.has_labels:
            label_kss = pl.col("value").replace_strict(KSS_BY_LABEL, default=None, return_dtype=pl.Float32)
            kss_signal = self.scan_signal("label").with_columns(label_kss)
        else:
            kss_signal = self.scan_signal("kss")
        samples = kss_signal.with_row_index().filter(pl.col("index").is_in(ticks))
        kss = get_column(samples.select((pl.col("value") + 0.5).floor()).collect(engine="streaming"), "value")
        return list(map(Rating, times_s, kss.tolist(), strict=False))

    @functools.cached_property
    def warning_times_s(self) -> list[float]:
        """The onset of each drowsiness warning."""
        return self.events.filter(pl.col("kind") == "drowsiness")["time_s"].to_list()

    def compute_interval_metrics(self, interval_s: float = DEFAULT_INTERVAL_S) -> pl.DataFrame:
        """Return the driving metrics, with one row per `interval_s`."""
        return compute_interval_metrics(self.signals, self.context, interval_s)

    def compute_reaction_times(self) -> pl.DataFrame:
        """Return one row per alert. `presented` is false for a muted, outranked or replayed alert."""
        is_replayed = pl.col("kind").is_in(ALERT_KINDS) & ("replay_of" in self.run.info)
        presented = pl.col("presented") & ~pl.col("outranked").fill_null(False) & ~is_replayed
        alerts = self.events.filter(pl.col("kind").is_in([*ALERT_KINDS, *_STUDY_ALERT_KINDS]))
        interventions = self.events.filter(
            pl.col("kind").is_in([*INTERVENTION_KINDS, "command"]), "presented"
        )
        interventions = interventions.with_columns(
            kind=pl.when(kind="command").then("detail").otherwise("kind")
        )
        return compute_reaction_times(
            self.signals, alerts.select("time_s", "kind", "detail", presented), interventions
        )
