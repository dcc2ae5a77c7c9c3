"""The reference drive in other simulators. They have no driver state, indicators, models or recording."""

import contextlib
import importlib.util
import io
import random
import tempfile
import time
from pathlib import Path

SUMO_STEP_S = 0.033  # SUMO's clock has a resolution of 1 ms.
SPEED_LIMIT_MPS = 30
SENSOR_RANGE_M = 250


def measure_sumo_speed(vehicle_count: int, duration_s: float, decision_period_steps: int = 1) -> float:
    """Return the real-time factor of libsumo: IDM on two lanes, with the ego's signals read on each step."""
    with contextlib.redirect_stdout(io.StringIO()):
        import libsumo

    length_m = 50 * vehicle_count + 40 * duration_s + 1000
    lanes = "".join(
        f'<lane id="road_{lane}" index="{lane}" speed="{SPEED_LIMIT_MPS}" length="{length_m}" width="3.75" '
        f'shape="0,{3.75 * lane} {length_m},{3.75 * lane}"/>'
        for lane in (0, 1)
    )
    network = f"""<net version="1.20">
        <location netOffset="0,0" convBoundary="0,0,{length_m},4" origBoundary="0,0,1,1" projParameter="!"/>
        <edge id="road" from="start" to="end">{lanes}</edge>
        <junction id="start" type="dead_end" x="0" y="0" incLanes="" intLanes="" shape="0,0 0,4"/>
        <junction id="end" type="dead_end" x="{length_m}" y="0" incLanes="road_0 road_1" intLanes=""
            shape="{length_m},0 {length_m},4"/></net>"""
    rng, ego = random.Random(1), str(vehicle_count // 2)
    departures = "".join(
        f'<vehicle id="{index}" type="car" route="along" depart="0" departLane="{index % 2}" '
        f'departPos="{10 + 50 * index}" departSpeed="24" speedFactor="{rng.uniform(0.8, 1.2):.3f}"/>'
        for index in range(vehicle_count, -1, -1)
    )
    routes = f"""<routes><vType id="car" carFollowModel="IDM" length="4.5" tau="1.5"
        actionStepLength="{decision_period_steps * SUMO_STEP_S}"/>
        <route id="along" edges="road"/>{departures}</routes>"""

    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "net.xml").write_text(network)
        Path(directory, "routes.xml").write_text(routes)
        files = ["--net-file", f"{directory}/net.xml", "--route-files", f"{directory}/routes.xml"]
        no_validation = [
            argument for kind in ("", ".net", ".routes") for argument in (f"--xml-validation{kind}", "never")
        ]
        libsumo.start(
            ["sumo", *files, *no_validation, f"--step-length={SUMO_STEP_S}", "--no-step-log", "--no-warnings"]
        )
        vehicle, step_count = libsumo.vehicle, round(duration_s / SUMO_STEP_S)
        libsumo.simulationStep()
        start_s = time.perf_counter()
        for _ in range(step_count):
            libsumo.simulationStep()
            neighbour_mode = vehicle.getLaneIndex(ego)
            vehicle.getLateralLanePosition(ego), vehicle.getAngle(ego), vehicle.getSpeed(ego)
            vehicle.getLeader(ego, SENSOR_RANGE_M), vehicle.getFollower(ego, SENSOR_RANGE_M)
            vehicle.getNeighbors(ego, neighbour_mode), vehicle.getNeighbors(ego, neighbour_mode | 2)
        elapsed_s, final_count = time.perf_counter() - start_s, vehicle.getIDCount()
        libsumo.close()
    if final_count != vehicle_count + 1:
        raise SystemExit(f"SUMO ended with {final_count} vehicles, expected {vehicle_count + 1}")
    return step_count * SUMO_STEP_S / elapsed_s


def measure_highway_env_speed(vehicle_count: int, duration_s: float) -> float | None:
    """Return the real-time factor of highway-env's road at 30 Hz, or None if it is not installed.

    Observations and rewards are not computed.
    """
    if not importlib.util.find_spec("highway_env"):
        return None
    from highway_env.envs import HighwayEnv

    environment = HighwayEnv({"lanes_count": 2, "vehicles_count": vehicle_count})
    environment.reset(seed=1)
    start_s = time.perf_counter()
    for _ in range(round(30 * duration_s)):
        environment.road.act()
        environment.road.step(1 / 30)
    return duration_s / (time.perf_counter() - start_s)
