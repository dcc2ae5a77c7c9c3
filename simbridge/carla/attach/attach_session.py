"""One recorded drive of a vehicle in another client's simulation."""

import itertools
import logging
import math
from collections.abc import Callable, Iterator

from simbridge.carla.attach.alert_display import add_alert_shapes
from simbridge.carla.attach.config import AttachConfig, AttachStep
from simbridge.carla.attach.control_override import ControlOverride
from simbridge.carla.attach.input_device import is_keyboard, read_until_first_steer
from simbridge.carla.attach.lane_locator import LANE_SPACING_M, LaneLocator
from simbridge.carla.attach.signal_extraction import SignalExtractor, read_vehicle_properties
from simbridge.carla.attach.snapshots import SnapshotStream, wait_for_vehicle
from simbridge.carla.client import CarlaClient
from simbridge.carla.client_program.protocol import ActorInfo, Snapshot
from simbridge.carla.config import CarlaConfig
from simbridge.carla.lane_graph import LaneGraph
from simbridge.carla.transforms import CarlaFrame
from simbridge.core.errors import BackendError
from simbridge.monitor.context import Context
from simbridge.monitor.streaming import Monitor
from simbridge.recording.monitor_source import MonitorSource
from simbridge.recording.recorder import RunRecorder
from simbridge.recording.run_directory import Run, validate_output_directory
from simbridge.recording.run_metadata import RunMetadata, VehicleSize
from simbridge.world.actors import SENSOR_RANGE_M

_MIN_MOVING_SPEED_MPS = 1.0

log = logging.getLogger("simbridge")


def attach_to_vehicle(carla: CarlaConfig, config: AttachConfig, should_stop: Callable[[], bool]) -> Run:
    """Monitor and record the vehicle from when it first moves.

    The drive ends after `config.duration_s`, when the vehicle or the map is removed, or when `should_stop`
    returns true. It is polled at least four times a second.

    Raises:
        BackendError: The vehicle does not appear or never moves, or the server or the client fails. What was
            recorded until then is kept.
    """
    if config.output_directory:
        validate_output_directory(config.output_directory)
    with CarlaClient(carla) as client:
        Monitor(config.model_set, settings=config.settings).update(0.0)  # Compile now, not during the drive.
        actor = wait_for_vehicle(client, config.role, should_stop)
        return _AttachSession(client, actor, config, should_stop).record_drive()


class _AttachSession:
    def __init__(
        self, client: CarlaClient, actor: ActorInfo, config: AttachConfig, should_stop: Callable[[], bool]
    ) -> None:
        """Read the map, and wait until `actor` moves."""
        self._client, self._actor, self._config = client, actor, config
        self._map, lanes = client.get_map_info(), LaneGraph(client.sample_lanes(LANE_SPACING_M), CarlaFrame())
        locator = LaneLocator(lanes, SENSOR_RANGE_M)
        self._stream = SnapshotStream(client, actor.actor_id, should_stop)
        log.info(f"Attached to '{config.role}'. The drive begins when it moves, and Ctrl-C ends it.")

        snapshots = itertools.dropwhile(_is_stationary, self._stream)
        is_device_known = "keyboard" in config.context.model_fields_set
        first_snapshots = (
            list(itertools.islice(snapshots, 1)) if is_device_known else read_until_first_steer(snapshots)
        )
        if not first_snapshots:
            raise BackendError(f"'{config.role}' never moved, so nothing was recorded")
        self._snapshots: Iterator[Snapshot] = itertools.chain(first_snapshots, snapshots)
        self._start_time_s = first_snapshots[0].time_s

        self._vehicle = read_vehicle_properties(client, actor.actor_id)
        self._extractor = SignalExtractor(client, self._vehicle, locator)
        self._override = ControlOverride(self._vehicle, self._stream)
        context = self._detect_context(lanes, first_snapshots)
        self._monitor = Monitor(config.model_set, settings=config.settings, context=context, record=True)
        self._source = MonitorSource(self._monitor)

    def record_drive(self) -> Run:
        config, metadata = self._config, self._create_metadata()
        with RunRecorder(
            metadata,
            self._source,
            config.output_directory,
            is_live=True,
            chunk_callbacks=config.chunk_callbacks,
        ) as recorder:
            for snapshot in self._snapshots:
                time_s = snapshot.time_s - self._start_time_s
                if time_s >= config.duration_s:
                    self._source.set_outcome("duration")
                    break
                step = self._process_snapshot(snapshot, time_s)
                for callback in config.step_callbacks:
                    callback(step)
                recorder.flush_if_due(self._monitor.tick)
            else:
                self._source.set_outcome(self._stream.end_reason)
        return recorder.result

    def _process_snapshot(self, snapshot: Snapshot, time_s: float) -> AttachStep:
        monitor, measurement = self._monitor, self._extractor.extract_signals(snapshot)
        signals, pose = {**measurement.signals, **self._config.read_face_signals()}, measurement.motion.pose
        events = monitor.update(time_s, **signals)
        position = {"x_m": pose.x_m, "y_m": pose.y_m, "yaw_deg": math.degrees(pose.heading_rad)}
        self._source.add_passthrough_values(time_s, position)
        if monitor.context.muted:
            return AttachStep(time_s, signals, events, None)

        requests = monitor.intervention_requests
        self._source.add_events(self._override.apply_requests(requests, snapshot, measurement, monitor.tick))
        self._client.apply_on_exit(self._override.create_release_commands())
        if alert := monitor.foreground:
            commands = self._stream.pending_commands
            add_alert_shapes(commands, alert, measurement.motion, self._vehicle.box, snapshot.step_s)
        return AttachStep(time_s, signals, events, alert)

    def _detect_context(self, lanes: LaneGraph, first_snapshots: list[Snapshot]) -> Context:
        """Return the context, with detected values for the fields that the user has not set."""
        context = self._config.context
        detected = {
            "vehicle_width_m": min(max(self._vehicle.box.width_m, 0.5), 3.5),
            "keeps_left": lanes.is_left_hand_traffic,
            "keyboard": is_keyboard([snapshot.control for snapshot in first_snapshots]),
        }
        update = {name: value for name, value in detected.items() if name not in context.model_fields_set}
        if update.get("keyboard"):
            log.warning(
                "The controls look like a keyboard's, so steering and weaving will not count as drowsiness. "
                "If they are not, set context.keyboard=false."
            )
        return context.model_copy(update=update)

    def _create_metadata(self) -> RunMetadata:
        role, box = self._config.role, self._vehicle.box
        details = self._client.describe_backend(self._map.name, self._actor.type_id)
        return self._source.create_metadata(
            driver="attached",
            name=f"{role} in {self._map.name.rpartition('/')[2]}",
            backend="carla",
            backend_details={"name": "carla", **details, "attached_to": role},
            vehicle=VehicleSize(box.length_m, box.width_m),
            opendrive=self._map.opendrive,
        )


def _is_stationary(snapshot: Snapshot) -> bool:
    velocity_mps = snapshot.vehicle.velocity_mps
    return math.hypot(velocity_mps.x, velocity_mps.y) < _MIN_MOVING_SPEED_MPS
