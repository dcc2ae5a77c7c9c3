"""The batch's arrays and event lists are private to the simulation package.

import-linter restricts the imports. These tests cover attribute access, which it cannot see.
"""

import ast
from pathlib import Path

import numpy as np

import simbridge
from simbridge.monitor.monitor_batch import MonitorBatch
from simbridge.scenario.loader import load_scenario
from simbridge.simulation.batch import Batch
from simbridge.simulation.session import SimulationSession

PACKAGE_DIRECTORY = Path(simbridge.__file__).parent


def find_foreign_accesses(source, names):
    """Return the expressions in `source` that use one of `names` on an object other than `self`."""
    return [
        ast.unparse(node)
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Attribute) and node.attr in names and ast.unparse(node.value) != "self"
    ]


def test_public_attributes_hold_no_simulation_state():
    scenario = load_scenario("cut-in")
    with SimulationSession(scenario) as session:
        attributes = [*vars(session).items(), *vars(Batch(scenario, [0])).items()]
    state_types = (np.ndarray, np.void, list, Batch, MonitorBatch)
    state_names = {name for name, value in attributes if isinstance(value, state_types)}
    assert {"_run", "_runs", "_actors", "_events", "_monitors"} <= state_names
    assert [name for name in state_names if not name.startswith("_")] == []


def test_no_other_package_accesses_private_attributes():
    with SimulationSession(load_scenario("cut-in")) as session:
        private_names = {name for name in (*vars(session), *vars(session._run)) if name.startswith("_")}
    assert find_foreign_accesses("self._session._run.tick", private_names) == ["self._session._run"]
    accesses = [
        (path.name, expression)
        for path in PACKAGE_DIRECTORY.rglob("*.py")
        if path.parent != PACKAGE_DIRECTORY / "simulation"
        for expression in find_foreign_accesses(path.read_bytes(), private_names)
    ]
    assert accesses == []
