"""A CARLA plug-in and closed-loop testbed for driver monitoring."""

import importlib
import os
from typing import Any

# onnxruntime sends telemetry unless this is set before its first import. Worker processes inherit it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__version__ = "0.2.0.dev0"
__all__ = [
    "Context",
    "Monitor",
    "Run",
    "SimbridgeError",
    "attach",
    "load",
    "replay",
    "run",
    "run_suite",
    "score",
]

# The public names are imported lazily, so that `simbridge --help` does not import numba.
_MODULE_BY_NAME = {
    "run": "simbridge.api",
    "run_suite": "simbridge.suite_api",
    "attach": "simbridge.attach_api",
    "replay": "simbridge.api",
    "score": "simbridge.analysis.scoring",
    "load": "simbridge.recording.run_directory",
    "Run": "simbridge.recording.run_directory",
    "Monitor": "simbridge.monitor.streaming",
    "Context": "simbridge.monitor.context",
    "SimbridgeError": "simbridge.core.errors",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'simbridge' has no attribute '{name}'")
    return getattr(importlib.import_module(_MODULE_BY_NAME[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
