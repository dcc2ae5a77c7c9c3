"""The cockpit's hardware: window, audio, eye source and LSL outlets."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from simbridge.carla.config import CarlaConfig
from simbridge.cockpit.alerts.audio import AudioPlayer
from simbridge.cockpit.ui.driver_view import DEFAULT_FOV_DEG
from simbridge.cockpit.ui.theme import REFERENCE_SIZE
from simbridge.cockpit.window import Window
from simbridge.core.errors import InputError, Parameter
from simbridge.eye_tracking.eye_source import EyeSource
from simbridge.messaging import lsl


@dataclass(frozen=True)
class CockpitConfig:
    """The settings that belong to this computer, and not to a drive."""

    window_size: tuple[int, int] = REFERENCE_SIZE
    full_screen: bool = False
    display_index: int = 0
    fov_deg: float = DEFAULT_FOV_DEG
    show_operator_panel: bool | None = False  # None: only if there is a second display.
    autostart: bool = False
    eye_source_address: str | None = None
    lsl: bool = False
    lsl_network: bool = False
    publish_address: str | None = None
    key_directory: Path | None = None
    carla: CarlaConfig | None = None

    def __post_init__(self) -> None:
        if not 30 <= self.fov_deg <= 120:
            fov = Parameter("fov_deg", option="--fov")
            raise InputError(t"{fov} must be between 30 and 120 degrees, got {self.fov_deg:g}")
        if self.key_directory and not self.publish_address:
            keys = Parameter("key_directory", option="--keys")
            publish = Parameter("publish_address", option="--publish")
            raise InputError(t"{keys} would have no effect without {publish}")
        if self.lsl_network and not (self.lsl or (self.eye_source_address or "").startswith("lsl:")):
            network, outlets = Parameter("lsl_network"), Parameter("lsl")
            raise InputError(t"{network} would have no effect without {outlets} or an LSL eye source")


@dataclass(frozen=True)
class CockpitHardware:
    """The open devices. They stay open between drives, so that an LSL recorder keeps its streams."""

    config: CockpitConfig
    window: Window
    audio: AudioPlayer
    eye_source: EyeSource | None
    lsl_outlets: lsl.LslOutlets | None


@contextlib.contextmanager
def open_hardware(config: CockpitConfig, source_id: str = "simbridge") -> Iterator[CockpitHardware]:
    """Open the devices that `config` selects. `source_id` prefixes the source IDs of the LSL streams."""
    if config.lsl_network:
        lsl.allow_network_discovery()
    with contextlib.ExitStack() as stack:
        address = config.eye_source_address
        eye_source = stack.enter_context(EyeSource(address)) if address else None
        lsl_outlets = stack.enter_context(lsl.LslOutlets(source_id)) if config.lsl else None
        window = stack.enter_context(
            Window(config.window_size, full_screen=config.full_screen, display_index=config.display_index)
        )
        yield CockpitHardware(config, window, AudioPlayer(), eye_source, lsl_outlets)
