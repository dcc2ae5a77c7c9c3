"""Measure round-trip times to a recording `simbridge serve` process: python benchmarks/service.py"""

import json
import subprocess
import sys
import tempfile
import time

import numpy as np
import zmq

import simbridge
from simbridge.core.signals import SIGNAL_NAMES
from simbridge.messaging.protocol import encode_message

DRIVE_DURATION_S = 600
REAL_TIME_DURATION_S = 20


def measure_round_trips_ms(
    address: str, rows: list[dict], vehicle_count: int, is_real_time: bool
) -> np.ndarray:
    """Send `rows` as 30 Hz samples. With `is_real_time`, vehicles are evenly offset within each tick."""
    with zmq.Context() as context, context.socket(zmq.REQ) as socket:
        socket.connect(address)

        def measure_request_ms(message: bytes) -> float:
            sent_s = time.perf_counter()
            socket.send(message)
            reply = json.loads(socket.recv())
            elapsed_ms = 1000 * (time.perf_counter() - sent_s)
            assert reply["type"] != "error", reply
            return elapsed_ms

        names = [f"car-{index}" for index in range(vehicle_count)]
        for name in names:
            measure_request_ms(encode_message("start", vehicle=name))
        tick_count = REAL_TIME_DURATION_S * 30 if is_real_time else len(rows) // vehicle_count
        start_s, times_ms = time.perf_counter(), []
        for tick, row in enumerate(rows[:tick_count]):
            for index, name in enumerate(names):
                message = encode_message("sample", vehicle=name, time_s=tick / 30, signals=row)
                if is_real_time:
                    time.sleep(max(start_s + (tick + index / vehicle_count) / 30 - time.perf_counter(), 0))
                times_ms.append(measure_request_ms(message))
        for name in names:
            measure_request_ms(encode_message("end", vehicle=name))
    return np.array(times_ms)


def main() -> None:
    run = simbridge.run("monotone-highway", seed=11, duration=DRIVE_DURATION_S, overrides={"driver.kss": 8})
    rows = run.signals.select(SIGNAL_NAMES).to_dicts()
    with tempfile.TemporaryDirectory() as output_directory:
        command = [
            sys.executable,
            "-m",
            "simbridge",
            "serve",
            "--bind",
            "tcp://127.0.0.1:*",
            "--out",
            output_directory,
        ]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as server:
            try:
                address = server.stdout.readline().split()[-1]
                print("vehicles  pace           messages  median ms  p99 ms  worst ms")
                for vehicle_count, is_real_time in ((1, False), (16, False), (1, True), (16, True)):
                    times_ms = measure_round_trips_ms(address, rows, vehicle_count, is_real_time)
                    median, p99, maximum = np.percentile(times_ms, [50, 99, 100])
                    mode = "real time" if is_real_time else "back to back"
                    timings = f"{median:11.3f}{p99:8.3f}{maximum:10.1f}"
                    print(f"{vehicle_count:8}  {mode:13}{len(times_ms):10}{timings}")
                start_s = time.perf_counter()
                simbridge.run("monotone-highway", seed=11, duration=DRIVE_DURATION_S, monitor=address)
                print(
                    f"run --monitor: {DRIVE_DURATION_S / (time.perf_counter() - start_s):.0f} times real time"
                )
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
