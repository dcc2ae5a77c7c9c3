"""The backend interface, with a backend written in Python."""

import itertools

import pytest

import simbridge
from simbridge.core.errors import BackendError
from simbridge.jit.records import create_record, set_fields
from simbridge.scenario.loader import load_scenario
from simbridge.simulation.backend import BackendInfo, BackendOutput, Contact
from simbridge.simulation.config import OutputConfig, SimulationConfig
from simbridge.simulation.initialization import load_corridor
from simbridge.simulation.results import VehicleState
from simbridge.simulation.session import SimulationSession
from simbridge.world.vehicle_dynamics import EgoState, get_chassis, move_ego


class PythonBackend:
    """Runs the embedded vehicle model outside the kernel. `outputs` has extra output fields by tick."""

    def __init__(self, outputs=None, failing_tick=None):
        self.outputs, self.failing_tick = outputs or {}, failing_tick
        self.inputs, self.close_count = [], 0

    def load_road(self, scenario):
        self.chassis = get_chassis(scenario.vehicle.kind)
        return load_corridor(scenario.road)

    def start_run(self, state):
        self.inputs.append(state)
        if self.failing_tick == 0:
            raise BackendError("cannot spawn")
        return BackendInfo("python", {"version": "1"})

    def advance_tick(self, state):
        tick = len(self.inputs)
        self.inputs.append(state)
        if tick == self.failing_tick:
            raise BackendError("connection lost")
        ego = create_record(EgoState)
        set_fields(ego, **(state.guard_rail_state or state.ego)._asdict())
        move_ego(ego, self.chassis, state.controls)
        moved = VehicleState(*(float(ego[name]) for name in VehicleState._fields))
        return BackendOutput(moved, **self.outputs.get(tick, {}))

    def close(self):
        self.close_count += 1


def run_with_backend(backend, name="group-right-free", overrides=None, muted=False):
    steps = []
    scenario = load_scenario(name, {"duration_s": 2} | (overrides or {}))
    output = OutputConfig(step_callbacks=[steps.append])
    with SimulationSession(scenario, 0, SimulationConfig(muted=muted), output, backend) as session:
        session.run_to_end()
    return session.result, steps


def test_backend_with_embedded_model_reproduces_embedded_run_along_guard_rail():
    backend = PythonBackend()
    overrides = {
        "duration_s": 30,
        "event": [
            {"at_s": 1, "do": "drift", "side": "right", "lateral_mps": 1, "for_s": 2},
            {"at_s": 3, "do": "fall_unconscious"},
        ],
    }
    run, _ = run_with_backend(backend, overrides=overrides, muted=True)
    expected = simbridge.run("group-right-free", overrides=overrides, warnings="muted")
    assert any(state.guard_rail_state for state in backend.inputs)
    columns = ["x_m", "y_m", "speed_mps", "lateral_offset_m"]
    assert run.signals[columns].to_numpy() == pytest.approx(expected.signals[columns].to_numpy(), abs=1e-4)
    assert run.events["kind"].equals(expected.events["kind"])
    assert (run.info["backend"], run.info["backend_details"]) == (
        "python",
        {"name": "python", "version": "1"},
    )
    assert backend.close_count == 1


def test_backend_receives_time_and_world_poses_of_other_vehicles():
    backend = PythonBackend()
    actors = [{"name": "lead", "kind": "truck", "ahead_m": 30, "hold": True}, {"name": "late", "ahead_m": 90}]
    overrides = {
        "road.shape": "straight",
        "actor": actors,
        "event": [{"at_s": 1, "do": "place", "actor": "late"}],
    }
    run_with_backend(backend, overrides=overrides)
    assert [state.time_s for state in backend.inputs] == [tick / 30 for tick in range(60)]
    presence = [state.actors["is_present"].tolist() for state in backend.inputs]
    assert [key for key, _ in itertools.groupby(presence)] == [[False, False], [True, False], [True, True]]
    assert backend.inputs[0].actors["is_truck"].tolist() == [True, False]
    state = backend.inputs[-1]
    # The traffic has already moved for this tick, and the ego has not.
    expected_x_m = state.ego.x_m + state.ego.speed_mps / 30 + 30 + (9.0 + 4.6) / 2
    assert (state.actors[0].x_m, state.actors[0].y_m) == pytest.approx((expected_x_m, -1.875), abs=0.1)
    start = backend.inputs[0]
    assert state.ego_position.s_m - start.ego_position.s_m == pytest.approx(state.ego.x_m - start.ego.x_m)
    assert state.ego_position.d_m == pytest.approx(state.ego.y_m)


@pytest.mark.parametrize(
    ("on_collision", "ended_by", "tick_count"), [("end", "collision", 31), ("continue", "duration", 60)]
)
def test_contact_becomes_collision_event_and_scenario_decides_ending(on_collision, ended_by, tick_count):
    backend = PythonBackend({30: {"contacts": (Contact(12.5),)}})
    run, steps = run_with_backend(backend, overrides={"on_collision": on_collision})
    assert run.events.select("time_s", "kind", "value").rows() == [(1.0, "collision", 12.5)]
    assert [(step.tick, event.kind) for step in steps for event in step.events] == [(30, "collision")]
    assert (run.summary["ended_by"], run.summary["collisions"], run.signals.height) == (
        ended_by,
        1,
        tick_count,
    )


def test_reset_cause_becomes_reset_event():
    run, steps = run_with_backend(PythonBackend({15: {"reset_cause": "spun"}}))
    assert run.events.select("time_s", "kind", "detail").rows() == [(0.5, "reset", "spun")]
    assert [event.kind for event in steps[14].events] == ["reset"]


def test_backend_error_keeps_recorded_ticks_and_closes_backend(tmp_path):
    backend, output = PythonBackend(failing_tick=45), OutputConfig(directory=tmp_path)
    with (
        pytest.raises(BackendError, match="connection lost"),
        SimulationSession(load_scenario("cut-in"), output=output, backend=backend) as session,
    ):
        session.run_to_end()
    run = simbridge.load(tmp_path)
    assert (run.signals.height, run.summary["ended_by"], backend.close_count) == (45, "error", 1)
    assert run.signals["speed_mps"].null_count() == 0


def test_failed_start_closes_backend_and_writes_nothing(tmp_path):
    backend = PythonBackend(failing_tick=0)
    with pytest.raises(BackendError, match="cannot spawn"):
        SimulationSession(load_scenario("cut-in"), output=OutputConfig(directory=tmp_path), backend=backend)
    assert (backend.close_count, list(tmp_path.iterdir())) == (1, [])
