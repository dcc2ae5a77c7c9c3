"""Scenario settings that can be validated only against the road."""

import pytest

import simbridge
from simbridge.core.errors import InputError
from simbridge.scenario.schema import RoadConfig
from simbridge.simulation.initialization import load_corridor


def test_carla_town_without_backend_names_parameters_for_each_caller():
    with pytest.raises(InputError, match=r"add backend='carla', or use road$") as raised:
        load_corridor(RoadConfig(town="Town04"))
    assert raised.value.command_line_message.endswith("add --backend carla, or use --road")


def test_start_lane_beyond_road_raises_input_error(tmp_path):
    (tmp_path / "road.xodr").write_text(
        load_corridor(RoadConfig(shape="straight", length_m=500, lanes=1)).opendrive
    )
    with pytest.raises(InputError, match="lanes 0 to 0, got 1"):
        simbridge.run({"vehicle": {"lane": 1}}, road=tmp_path / "road.xodr")
