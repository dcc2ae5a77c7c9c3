"""The cockpit's frame time, alert latency and memory, with a scripted keyboard driver.

    xvfb-run -s "-screen 0 2400x1080x24" python benchmarks/cockpit.py [SECONDS_EACH] [HOURS]

Frames are 1280x720 with 20 vehicles nearby, and include the monitor, recording, audio and the operator's
panel. An alert's latency ends when its frame has been submitted to the window system.
"""

import contextlib
import math
import os
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil

from simbridge.cockpit.drive_config import DriveConfig
from simbridge.cockpit.drive_setup import open_drive
from simbridge.cockpit.frame_clock import FrameClock
from simbridge.cockpit.hardware import CockpitConfig, open_hardware
from simbridge.cockpit.kss_prompt import KssSchedule
from simbridge.core.signals import TICKS_PER_S
from simbridge.eye_tracking.eye_source import EyePublisher
from simbridge.monitor.model_set import resolve_model_set
from simbridge.scenario.loader import load_scenario

import pygame  # isort: skip  Imported after simbridge.cockpit, which suppresses its banner.


class UnthrottledClock(FrameClock):
    """Runs one frame per simulated second, and never sleeps."""

    def iter_due_ticks(self):
        self.discard_elapsed_time()
        yield from [None] * TICKS_PER_S

    def wait_for_next_frame(self):
        pass


@contextlib.contextmanager
def publish_eye_closures():
    """Yield the address of a ZeroMQ eye source whose eyes close for 1.4 s in every 4 s."""
    stop = threading.Event()
    with EyePublisher("tcp://127.0.0.1:*") as publisher:

        def send_samples():
            while not stop.wait(1 / 60):
                publisher.send_sample(now_s := time.monotonic(), {"eye_openness": float(now_s % 4 > 1.4)})

        (thread := threading.Thread(target=send_samples)).start()
        try:
            yield publisher.address
        finally:
            stop.set()
            thread.join()


def press_keys(signals):
    """Keep the lane and the headway from the latest sensed `signals`."""
    speed_mps, gap_m = signals["speed_mps"], signals["gap_front_m"]
    predicted_m = signals["lateral_offset_m"] + 1.5 * speed_mps * math.radians(signals["heading_error_deg"])
    for scancode, is_down in (
        (pygame.KSCAN_LEFT, predicted_m < -0.2),
        (pygame.KSCAN_RIGHT, predicted_m > 0.2),
        (pygame.KSCAN_DOWN, gap_m < 1.2 * speed_mps),
        (pygame.KSCAN_UP, speed_mps < 30 and gap_m > 2 * speed_mps),
    ):
        pygame.event.post(pygame.Event(pygame.KEYDOWN if is_down else pygame.KEYUP, scancode=scancode, key=0))


def run_scripted_drive(duration_s, time_of_day, ratings, frame_callback=lambda session, frame_loop: None):
    """Return the run's metadata, its events, and the name of SDL's video driver."""
    overrides = {"traffic.vehicles": 20, "traffic.spacing_m": 45, "environment.time_of_day": time_of_day}
    overrides |= {"duration_s": duration_s, "monitor.interventions.safe_stop": False}
    scenario = load_scenario("monotone-highway", overrides)
    config = DriveConfig(scenario, resolve_model_set(scenario.monitor), "Benchmark", ratings=ratings)
    config.execute_dry_run()
    with (
        tempfile.TemporaryDirectory() as directory,
        publish_eye_closures() as address,
        open_hardware(
            CockpitConfig(show_operator_panel=True, autostart=True, eye_source_address=address)
        ) as hardware,
    ):
        with open_drive(hardware, config, Path(directory, "run")) as (session, frame_loop):
            run_frame = frame_loop.run_frame

            def run_frame_with_input():
                frame_callback(session, frame_loop)
                press_keys(session.latest_step.signals)
                run_frame()

            frame_loop.run_frame = run_frame_with_input
            frame_loop.run_to_end()
        return session.result.info, session.result.events, pygame.display.get_driver()


def measure_frame_time(duration_s):
    for time_of_day in ("12:00", "00:00"):
        info, events, video_driver = run_scripted_drive(
            duration_s, time_of_day, KssSchedule(every_s=15, answer_s=5)
        )
        latencies_ms = 1000 * events.filter(kind="alert_shown", detail="microsleep")["value"]
        timing = ", ".join(f"{key} {value}" for key, value in info["timing"].items())
        print(f"{time_of_day} on {video_driver}: {timing}")
        median_ms, max_ms = latencies_ms.median(), latencies_ms.max()
        print(f"  {len(latencies_ms)} alerts shown in {median_ms:.1f} ms, at most {max_ms:.1f}")


def measure_memory(duration_h):
    resident_mb = {}

    def sample_memory(session, frame_loop):
        if session.time_s == 0:
            frame_loop.clock = UnthrottledClock()
        resident_mb[math.ceil(8 * session.time_s / 3600 / duration_h)] = (
            psutil.Process().memory_info().rss / 1e6
        )

    start_s = time.perf_counter()
    info, _, _ = run_scripted_drive(3600 * duration_h, "00:00", KssSchedule(), sample_memory)
    real_time_factor = info["summary"]["duration_s"] / (time.perf_counter() - start_s)
    print(f"{duration_h:g} h at {real_time_factor:.0f} times real time; resident MB at each eighth:")
    print(" ", *(f"{value:.0f}" for value in resident_mb.values()))


if __name__ == "__main__":
    os.environ["SDL_AUDIODRIVER"] = "dummy"
    # An empty configuration directory keeps a calibrated wheel from replacing the keyboard.
    with tempfile.TemporaryDirectory() as os.environ["SIMBRIDGE_CONFIG"]:
        measure_frame_time(float(sys.argv[1]) if len(sys.argv) > 1 else 60)
        measure_memory(float(sys.argv[2]) if len(sys.argv) > 2 else 4)
