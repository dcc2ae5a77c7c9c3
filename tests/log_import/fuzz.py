"""Fuzz the log reader or the map reader: `python -m tests.log_import.fuzz {log,map} SECONDS [FIRST_SEED]`.

A case passes if it gives a valid log or an InputError, with no warning.
"""

import faulthandler
import itertools
import json
import random
import re
import sys
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

from simbridge.core.errors import InputError
from simbridge.log_import import read_log
from simbridge.log_import.mapping import LogMap, SignalMap, TimeMap
from tests.log_import.log_fixtures import create_xdf
from tests.log_import.random_logs import create_random_log

FUZZ_TARGETS = ("log", "map")
_FORMAT_1 = Path(__file__).parent / "format-1"
_TIMEOUT_S = 120
_NUMBER_TOKENS = (b"", b"0", b"1", b"255", b"9999", b"inf", b"NaN", b"NA", b"1e308", b"1e-320", b"9" * 25)
_TOKENS = (
    *(bytes([byte]) for byte in b'\0\n\r\t ",;:|.-[](){}#=e\xff'),
    *_NUMBER_TOKENS,
    *(b"time_s", b"id", b"[1, 2]", b"12:00:00", b"km/h"),
)
_VALUES = (
    *(0, 1, -1, 2, 6, 0.5, 1e308, 1e-320, 2**63 - 1, True, "", [], [1, 2], ["y", "y"]),
    *("y", "state", "range", "mm", "km/h", "ms", "clock", "aspect-ratio", "right-edge", "sort", ":", ","),
)
_KEYS = (
    *LogMap.model_fields,
    *(f"time.{key}" for key in TimeMap.model_fields),
    *(f"select.{key}" for key in ("column", "equals", "min")),
)
_SIGNALS = ("speed_mps", "gap_front_m", "eye_openness", "heading_error_deg", "brake", "lateral_offset_m")


def _apply_mutations(content, rng):
    content = bytearray(content)
    if rng.random() < 0.5 and (numbers := list(re.finditer(rb"\d+[.,]?\d*", content))):
        # Replacing whole numbers keeps the table's structure, so the case reaches the later stages.
        first_index = rng.randrange(len(numbers))
        stride, token = rng.choice([1, 6, 6]), rng.choice(_NUMBER_TOKENS)
        for number in reversed(numbers[first_index::stride][: rng.choice([1, 3, 200])]):
            content[number.start() : number.end()] = token
        return bytes(content)
    for _ in range(rng.choice([1, 1, 2, 5, 20])):
        start = rng.randrange(min(len(content), rng.choice([200, len(content)])) + 1)
        source = rng.randrange(len(content) + 1)
        replacement = rng.choice([*_TOKENS, b"", rng.randbytes(1), content[source : source + 80]])
        content[start : start + rng.choice([0, 1, len(replacement), 12])] = replacement
    return bytes(content[: rng.randrange(len(content) + 1)] if rng.random() < 0.1 else content)


def _create_log_case(rng):
    content, map_text, *_ = create_random_log(rng)
    if rng.random() < 0.03:
        content, map_text = create_xdf(car=({"speed_mps": "m/s"}, [(0, 20), (0.1, 21), (0.2, 22)])), ""
    return _apply_mutations(content, rng), rng.choice([map_text, map_text, ""]).encode()


def _create_map_case(rng):
    content = (_FORMAT_1 / "drive.csv").read_bytes()
    if rng.random() < 0.3:
        return content, _apply_mutations(
            (_FORMAT_1 / rng.choice(["vote.toml", "agree.toml"])).read_bytes(), rng
        )
    signal = f"signals.{rng.choice(_SIGNALS)}"
    entries = {"time.rate_hz": 10, "ignore": "throttle", f"{signal}.column": rng.choice(["y", "yaw", 2])}
    for _ in range(rng.randint(0, 3)):
        keys = _KEYS if rng.random() < 0.3 else [f"{signal}.{key}" for key in SignalMap.model_fields]
        entries[rng.choice(keys)] = rng.choice(_VALUES)
    return content, "\n".join(f"{key} = {json.dumps(value)}" for key, value in entries.items()).encode()


def run_case(target, seed, directory):
    """Read the case `seed` of `target` in `directory`, and return "read" or "refused"."""
    content, map_content = (_create_log_case if target == "log" else _create_map_case)(random.Random(seed))
    (directory / "drive.csv").write_bytes(content)
    (directory / "drive_eyes.tsv").write_bytes((_FORMAT_1 / "drive_eyes.tsv").read_bytes())
    (directory / "map.toml").write_bytes(map_content)
    try:
        with warnings.catch_warnings(action="error"):
            times_s = read_log(directory / "drive.csv", directory / "map.toml").samples["time_s"].to_numpy()
    except InputError:
        return "refused"
    assert times_s[0] == 0 and np.all(np.diff(times_s) > 0)
    return "read"


def main(target, duration_s, first_seed=0):
    outcomes, end_s = Counter(), time.monotonic() + float(duration_s)
    with tempfile.TemporaryDirectory() as directory:
        for seed in itertools.takewhile(lambda _: time.monotonic() < end_s, itertools.count(int(first_seed))):
            faulthandler.dump_traceback_later(_TIMEOUT_S, exit=True)
            try:
                outcomes[run_case(target, seed, Path(directory))] += 1
            except Exception as error:
                outcomes["failed"] += 1
                print(f"seed {seed}: {error!r:.200}", flush=True)
    print(f"{dict(outcomes)} in {duration_s} s, {time.process_time():.0f} s of CPU")
    sys.exit(bool(outcomes["failed"]))


if __name__ == "__main__":
    main(*sys.argv[1:])
