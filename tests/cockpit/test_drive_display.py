import numpy as np
import pygame
import pytest

from simbridge.cockpit.ui.theme import AMBER
from tests.cockpit.scripted_drivers import post_key


@pytest.mark.parametrize("warnings", ["live", "muted"])
def test_only_live_alerts_are_drawn(run_drive, probe, warnings):
    is_card_drawn = []

    def send_input():
        post_key("left")
        yield from probe.wait_until_time(0.5)
        post_key("left", is_down=False)
        while True:
            yield
            is_card_drawn.append(
                pygame.display.get_surface().get_at((425, 50))[:3] == pytest.approx(AMBER, abs=5)
            )

    run = run_drive(send_input(), "--autostart", "--warnings", warnings, duration_s=3)
    assert run.events.filter(kind="lane_departure").height == 1
    assert any(is_card_drawn) == bool(run.events.filter(kind="alert_shown").height) == (warnings == "live")


@pytest.mark.carla
def test_carla_camera_fills_windscreen_and_keys_steer_its_vehicle(run_drive, probe):
    from tests.carla.fake_server.process import FakeServer

    matches = []

    def send_input():
        post_key("left")
        yield from probe.wait_until_time(0.5)
        image = probe.frame_loop._display._camera_source.images["ahead"]
        frame = pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1)
        matches.append(np.array_equal(frame[100:250], image[100:250, :, 2::-1]))

    with FakeServer() as server:
        run = run_drive(
            send_input(), "--autostart", "--backend", "carla", "--carla", server.address, duration_s=1
        )
    assert matches == [True]
    assert run.info["backend"] == "carla" and run.signals["lateral_offset_m"][-1] > 0.1
