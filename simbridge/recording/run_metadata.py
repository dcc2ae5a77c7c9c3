"""The typed content of run.json: what is known when a run starts, and what is known when it ends."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from simbridge.monitor.context import Context
from simbridge.monitor.model_set import ModelSet
from simbridge.monitor.plugins.loader import PluginSpec
from simbridge.recording.run_directory import ROAD_FILE_NAME
from simbridge.recording.run_summary import SummaryValue
from simbridge.scenario.monitor_config import MonitorConfig

type DriverKind = Literal["virtual", "human", "attached", "log"]

_OPTIONAL_KEYS = ("name", "scenario", "seed", "backend", "backend_details", "vehicle", "replay_of")
_RESERVED_KEYS = frozenset(
    (
        *_OPTIONAL_KEYS,
        *("format", "created", "versions", "machine", "driver", "warnings", "monitor", "context", "models"),
        *("plugins", "summary", "notes", "finished", "error"),
    )
)


@dataclass(frozen=True)
class VehicleSize:
    length_m: float
    width_m: float


@dataclass(frozen=True, kw_only=True)
class RunMetadata:
    """The metadata of a run, fixed at its start. A field that is None is left out of run.json.

    Attributes:
        driver: "attached" is another CARLA client's driver, and "log" any other source of signals.
        name: The title of a run that has no scenario.
        scenario: The resolved scenario as JSON. A run that has one records its ground-truth events.
        backend: "embedded", "carla" or "service".
        replay_of: The run or log that this run replays.
        opendrive: The road, which is stored as road.xodr.
        details: Further JSON entries, such as `study`.

    Raises:
        ValueError: A key of `details` is one that the recorder writes.
    """

    driver: DriverKind
    monitor_settings: MonitorConfig
    context: Context
    model_set: ModelSet
    plugins: Sequence[PluginSpec] = ()
    name: str | None = None
    scenario: Mapping[str, object] | None = None
    seed: int | None = None
    backend: str | None = None
    backend_details: Mapping[str, object] | None = None
    vehicle: VehicleSize | None = None
    replay_of: str | None = None
    opendrive: str | None = None
    details: Mapping[str, object] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _validate_details(self.details)

    def to_info(self) -> dict[str, object]:
        """Return the entries of run.json. A replay rebuilds the monitor from them."""
        optional_entries = {key: getattr(self, key) for key in _OPTIONAL_KEYS}
        if self.vehicle:
            optional_entries["vehicle"] = dataclasses.asdict(self.vehicle)
        return {
            **{
                key: dict(value) if isinstance(value, Mapping) else value
                for key, value in optional_entries.items()
                if value is not None
            },
            "driver": self.driver,
            "warnings": "muted" if self.context.muted else "live",
            "monitor": self.monitor_settings.model_dump(mode="json"),
            "context": self.context.model_dump(mode="json"),
            "models": [
                {
                    "name": model.name,
                    "role": model.contract.role,
                    "sha256": model.sha256,
                    "decides": index < len(self.model_set.primary),
                    "file": _get_model_path(index, model.name),
                }
                for index, model in enumerate(self.model_set)
            ],
            **({"plugins": [spec.to_info() for spec in self.plugins]} if self.plugins else {}),
            **self.details,
        }

    def collect_files(self) -> dict[str, bytes]:
        """Return the road and each model by relative path, so that a replay needs none of the originals."""
        files = {
            _get_model_path(index, model.name): model.content for index, model in enumerate(self.model_set)
        }
        return files | ({ROAD_FILE_NAME: self.opendrive.encode()} if self.opendrive else {})


@dataclass(frozen=True, kw_only=True)
class RunOutcome:
    """The end reason, measurements and notes that a source reports at the end of a run.

    Attributes:
        ended_by: None if the run was cut short, which is recorded as "error" or "stopped".
        summary: The entries that the source measured. The recorder computes absent standard ones.
        notes: Explanations of missing estimates and skipped events.
        details: Further JSON entries, such as `timing`.

    Raises:
        ValueError: A key of `details` is one that the recorder writes.
    """

    ended_by: str | None = None
    summary: Mapping[str, SummaryValue] = field(default_factory=dict)
    notes: Sequence[str] = ()
    details: Mapping[str, object] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _validate_details(self.details)


def _validate_details(details: Mapping[str, object]) -> None:
    if reserved_keys := _RESERVED_KEYS.intersection(details):
        raise ValueError(f"details must not contain the standard keys {sorted(reserved_keys)}")


def _get_model_path(index: int, name: str) -> str:
    return f"models/{index + 1}-{name}.onnx"
