"""A fake CARLA 1.0 client: the official 0.9.16 client, with the documented differences of 1.0's Python API.

Put this directory on the PYTHONPATH of the 0.9.16 client's interpreter. It still speaks 0.9.16's wire
protocol, since 1.0's is not fully known. What differs on the server's side is in `fake_server/releases.py`.
"""

import importlib
import sys
from pathlib import Path

sys.path = [entry for entry in sys.path if Path(entry).resolve() != Path(__file__).resolve().parent]
del sys.modules["carla"]
carla = importlib.import_module("carla")  # The importer gets this module, which has replaced ours.


def replace_attribute(owner, old_name, new_name, convert=lambda value: value):
    descriptor = vars(owner)[old_name]
    delattr(owner, old_name)
    setattr(owner, new_name, property(lambda self: convert(descriptor.__get__(self))))


def convert_to_metres(position_cm):
    return carla.Vector3D(position_cm.x / 100, position_cm.y / 100, position_cm.z / 100)


carla.Client.get_client_version = lambda _: "1.0"
replace_attribute(carla.WheelPhysicsControl, "radius", "wheel_radius")
replace_attribute(carla.WheelPhysicsControl, "position", "location", convert_to_metres)
replace_attribute(
    carla.VehiclePhysicsControl,
    "forward_gears",
    "forward_gear_ratios",
    lambda gears: [gear.ratio for gear in gears],
)
# Deprecated in 1.0, and removed here so that any use fails.
for side in ("left", "right"):
    replace_attribute(carla.Waypoint, f"get_{side}_lane", f"get_{side}_waypoint")
