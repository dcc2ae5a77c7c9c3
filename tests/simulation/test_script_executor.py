"""Script actions, their triggers, and scripted actors."""

import numpy as np
import polars as pl
import pytest

import simbridge
from simbridge.scenario.loader import resolve_scenario
from simbridge.scenario.script_config import ActionKind
from simbridge.simulation import script_compiler
from simbridge.simulation.batch import Batch
from tests.simulation.helpers import get_first_event_s, get_signals_at


def test_cut_in_triggers_on_its_condition():
    run = simbridge.run("cut-in")
    assert get_signals_at(run, get_first_event_s(run, "script"))["gap_left_front_m"] == pytest.approx(
        24, abs=0.5
    )
    assert get_signals_at(run, get_first_event_s(run, "script"))["gap_front_m"] == np.inf
    assert get_signals_at(run, get_first_event_s(run, "script") + 3)["gap_front_m"] < 24


def test_place_hold_remove_and_end_actions():
    actor = [{"name": "a", "lane": 1, "ahead_m": -20, "hold": True}]
    event = [
        {"at_s": 5, "do": "place", "actor": "a"},
        {"at_s": 20, "do": "hold", "actor": "a", "ahead_m": 30},
        {"when": "gap_left_front_m < 10", "at_s": 21, "after_s": 25, "do": "remove", "actor": "a"},
        {"at_s": 70, "do": "end"},
    ]
    run = simbridge.run("group-right-free", overrides={"actor": actor, "event": event})
    gaps_m = [
        (get_signals_at(run, time_s)["gap_left_rear_m"], get_signals_at(run, time_s)["gap_left_front_m"])
        for time_s in (4, 19, 42, 69)
    ]
    assert np.ravel(gaps_m) == pytest.approx(
        [np.inf, np.inf, 20, np.inf, np.inf, 30, np.inf, np.inf], abs=0.3
    )
    assert run.summary["ended_by"] == "script"


def test_actor_follows_recorded_speed_trace(public_data):
    path = public_data / "logs" / "openacc-follower-1.csv"
    overrides = {"actor": [{"name": "lead", "ahead_m": 40, "trace": str(path)}], "vehicle.speed_kph": 50}
    run = simbridge.run(
        "group-right-free", duration=1500, overrides={**overrides, "driver.propensity": "common"}
    )
    recorded, simulated = pl.read_csv(path), run.signals
    lead_mps = simulated["speed_mps"] + simulated["rel_speed_front_mps"]
    assert lead_mps.to_numpy() == pytest.approx(
        np.interp(simulated["time_s"], *recorded["time_s", "speed_mps"]), abs=0.1
    )
    assert run.summary["collisions"] == 0


@pytest.mark.parametrize(
    "event",
    [
        {"do": "change_lane", "side": "right"},
        {"do": "cut_in", "actor": "lead"},
        {"do": "brake", "actor": "lead", "rate_mps2": 3, "to_kph": 100},
    ],
)
def test_impossible_action_is_recorded_as_skipped(event):
    lead = {"name": "lead", "ahead_m": 200, "speed_kph": 50}
    run = simbridge.run({"duration_s": 3, "actor": [lead], "event": [{"at_s": 1, **event}]})
    assert run.events.select("kind", "detail").rows() == [("script_skipped", event["do"])]
    assert run.info["notes"][-1].startswith("event[1] was skipped at 1.0 s")
    assert (run.signals["speed_mps"] + run.signals["rel_speed_front_mps"])[-1] == pytest.approx(50 / 3.6)


PARAMETER_VALUES = {
    "actor": "other",
    "ahead_m": 40,
    "rate_mps2": 2,
    "to_kph": 60,
    "side": "left",
    "for_s": 1,
    "lateral_mps": 0.2,
    "kss": 8,
    "propensity": "radical",
}


@pytest.mark.parametrize(
    ("kind", "extra_keys"),
    [(kind, ()) for kind in ActionKind]
    + [(kind, ("actor",)) for kind in ActionKind if "actor" in kind.optional_keys],
)
def test_every_action_kind_is_executed_and_only_end_ends_run(kind, extra_keys):
    event = {
        "at_s": 1,
        "do": kind.label,
        **{key: PARAMETER_VALUES[key] for key in (*kind.required_keys, *extra_keys)},
    }
    actor = {"name": "other", "ahead_m": 60, "lane": 1 if kind is ActionKind.CUT_IN else 0}
    run = simbridge.run({"duration_s": 2, "actor": [actor], "event": [event]})
    assert run.events.filter(kind="script")["detail"].to_list() == [kind.label]
    assert run.summary["ended_by"] == ("script" if kind is ActionKind.END else "duration")


@pytest.mark.parametrize("actor_keys", [{}, {"actor": "other"}])
def test_unimplemented_action_kind_raises_error(actor_keys, monkeypatch):
    event = {"at_s": 1, "do": "set_speed", "to_kph": 60, **actor_keys}
    scenario = resolve_scenario(
        {"duration_s": 2, "actor": [{"name": "other", "ahead_m": 60}], "event": [event]}
    )
    compile_action = script_compiler._compile_action

    def compile_unknown_kind(scenario, event):
        return {"kind": len(ActionKind)} if event.do == "set_speed" else compile_action(scenario, event)

    monkeypatch.setattr(script_compiler, "_compile_action", compile_unknown_kind)
    with pytest.raises(NotImplementedError, match="ActionKind"):
        Batch(scenario, [0]).run_headless()
