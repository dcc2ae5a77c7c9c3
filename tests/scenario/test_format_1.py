"""Scenario files of format 1 keep their meaning.

Each JSON file in `format-1` is what simbridge 0.1.0 loaded from the TOML file of the same name, with
relative paths and without nulls. Never edit or regenerate these files.
"""

import json
from pathlib import Path

import pytest

import simbridge
from simbridge.scenario.loader import load_scenario, map_scenario_files
from tests.frozen_formats import assert_contains

FORMAT_1_DIRECTORY = Path(__file__).parent / "format-1"


@pytest.mark.parametrize("name", ["generated-road", "imported-road", "town"])
def test_scenario_loads_with_same_values_as_release(name):
    scenario = map_scenario_files(
        load_scenario(FORMAT_1_DIRECTORY / f"{name}.toml"),
        lambda path: Path(path).relative_to(FORMAT_1_DIRECTORY).as_posix(),
    )
    expected = json.loads((FORMAT_1_DIRECTORY / f"{name}.json").read_text())
    assert_contains(scenario.model_dump(mode="json"), expected)


def test_every_action_is_executed():
    run = simbridge.run(FORMAT_1_DIRECTORY / "generated-road.toml")
    expected_actions = {event["do"] for event in run.info["scenario"]["event"]}
    assert len(expected_actions) == 18
    assert set(run.events.filter(kind="script")["detail"]) == expected_actions
    assert run.summary["ended_by"] == "script"
