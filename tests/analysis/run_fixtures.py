"""Run directory fixtures, which the conftest files of tests/analysis and tests/reports import."""

import json

import numpy as np
import polars as pl
import pytest

import simbridge
from simbridge.core.events import Event, create_events_frame


@pytest.fixture
def markup():
    """Text that would change a page if it were interpreted as HTML or as a template."""
    return "</script></title><img src=x onerror=\"document.title='ran'\">&amp; {{ 6 * 7 }} Zoë"


@pytest.fixture(scope="session")
def simulated_run(tmp_path_factory):
    """Two simulated minutes of a sleepy driver. Tests must not change its tables."""
    directory = tmp_path_factory.mktemp("simulated") / "run"
    return simbridge.run("two-lane-groups", seed=2, duration=120, overrides={"driver.kss": 9}, out=directory)


@pytest.fixture
def write_run(simulated_run, tmp_path):
    """Return a function that writes a run directory with only the given signals and events.

    A signal is a constant or a function of `time_s`. Other keywords replace entries of run.json.
    """

    def write_run_directory(duration_s=60, signals=None, events=(), name="run", **info):
        directory = tmp_path / name
        directory.mkdir(parents=True)
        time_s = np.arange(round(30 * duration_s)) / 30
        columns = {
            key: np.zeros_like(time_s) + (value(time_s) if callable(value) else value)
            for key, value in (signals or {}).items()
        }
        table = pl.DataFrame({"time_s": time_s, **columns}, nan_to_null=True)
        table.write_parquet(directory / "signals.parquet")
        simulated_run.estimates.clear().write_parquet(directory / "estimates.parquet")
        create_events_frame(Event(*row) for row in events).write_parquet(directory / "events.parquet")
        info = simulated_run.info | {"summary": {"duration_s": duration_s}} | info
        (directory / "run.json").write_text(json.dumps(info))
        return directory

    return write_run_directory


@pytest.fixture
def study_directory(write_run, tmp_path, markup):
    """Ten participants who rate 5, 6, 7, 8, 8. Six are warned in time, and the first also falsely."""

    def write_drive(code, name, events, role="condition"):
        ratings = [
            (300.0 * index, "kss_rating", 1, kss) for index, kss in enumerate([5, 6, 7, 8, 8], start=1)
        ]
        signals = {"lateral_offset_m": lambda t: 0.3 * np.sin(t), "brake": lambda t: 1.0 * (t > 101.49)}
        info = {
            "driver": "human",
            "warnings": "muted",
            "study": {"participant": code, "drive": name, "role": role},
        }
        write_run(1500, signals, ratings + events, f"{code[:3]}/{role}", **info)

    for number in range(1, 11):
        events = [
            (100.0, "sham_alert", 1, None, "drowsiness", True),
            (1000.0, "manual_alert", 1, None, None, True),
        ]
        if number <= 6:
            events.append((700.0, "drowsiness", 1, 0.7, "advisory", False))
        if number == 1:
            events.append((400.0, "drowsiness", 1, 0.7, "advisory", False))
        write_drive(f"P{number}" if number < 10 else f"P10{markup}", "=night", events)
    write_drive("P1", "practice", [], role="practice")
    return tmp_path
