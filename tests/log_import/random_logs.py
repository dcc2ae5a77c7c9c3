"""Write a known drive in a random layout, with random units and a random encoding."""

import gzip
import io
import json
import math
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from tests.log_import.log_fixtures import create_workbook

TIME_S = np.arange(120) / 10
DRIVE = {
    "speed_mps": 25 + np.sin(TIME_S / 3),
    "lateral_offset_m": 0.3 * np.sin(TIME_S),
    "steering_wheel_deg": 4 * np.cos(TIME_S),
    "gap_front_m": 40 + TIME_S,
    "eye_openness": np.where((TIME_S > 5) & (TIME_S < 7), 0.05, 1),
}
# For each column: its names, and the number that represents one of the signal's own units in each unit.
_LENGTH_UNITS = {"m": 1, "cm": 100, "ft": 1 / 0.3048}
_SPELLINGS = {
    "time_s": (["Time", "timestamp", "SimTime"], {"s": 1, "ms": 1e3, "µs": 1e6}),
    "speed_mps": (["Speed", "ego_velocity"], {"m/s": 1, "km/h": 3.6, "mph": 3600 / 1609.344}),
    "lateral_offset_m": (["Lane offset", "LateralPosition"], _LENGTH_UNITS),
    "steering_wheel_deg": (["Steering angle", "SWA"], {"°": 1, "deg": 1, "rad": math.pi / 180}),
    "gap_front_m": (["Gap", "HeadwayDistance"], _LENGTH_UNITS),
    "eye_openness": (["Eye openness", "EyelidOpening"], {"%": 100, "mm": 11, "m": 0.011}),
}


class RandomLog(NamedTuple):
    content: bytes
    map_text: str
    states_units: bool  # The file alone determines every unit.
    is_damaged: bool  # A row lacks a cell, or a second header has another order.


def create_random_log(rng):
    """Return DRIVE in a form that `rng`, a `random.Random`, selects."""
    container = rng.choice(["text"] * 6 + ["gzip", "xlsx", "parquet"])
    separator, decimal = rng.choice([",.", ";.", ";,", "\t.", "\t,", "|.", " ."])
    styles = ["{} [{}]", "{}({})", "{}_{}", "map"] + ["row"] * (container != "parquet")
    style = rng.choice(styles)
    columns, units, entries = {}, [], []
    for name, (titles, factors) in rng.sample(list(_SPELLINGS.items()), len(_SPELLINGS)):
        unit, factor = rng.choice(list(factors.items()))
        title = style.format(rng.choice(titles), unit) if "{" in style else rng.choice(titles)
        title = title.replace(" ", "_") if separator == " " else title
        values = DRIVE[name] if name in DRIVE else TIME_S + rng.choice([0, 86.5, 1.7e9])
        columns[title] = [round(value * factor, 7) for value in values.tolist()]
        unit_key = f', unit = "{unit}"' if style == "map" else ""
        if name == "time_s" and separator != " " and rng.random() < 0.3:
            start = datetime(2024, 5, 31, 23, 59, 55)
            pattern = rng.choice(["%Y-%m-%dT%H:%M:%S.%f", "%d/%m/%Y %H:%M:%S.%f", "%I:%M:%S.%f %p"])
            columns[title] = [(start + timedelta(seconds=time_s)).strftime(pattern) for time_s in TIME_S]
            unit_key = ""
        units.append(unit)
        key = f"signals.{name}" if name in DRIVE else "time"
        entries.append(f"{key} = {{ column = {json.dumps(title)}{unit_key} }}")
    map_text, states_units = "\n".join(entries), style != "map"
    if container == "parquet":
        pl.DataFrame(columns).write_parquet(file := io.BytesIO())
        return RandomLog(file.getvalue(), map_text, states_units, False)

    header, rows = list(columns), [list(row) for row in zip(*columns.values(), strict=True)]
    if rng.random() < 0.2:
        rows.reverse()
    damage = rng.choice([None] * 8 + ["header"] + ["cell"] * (container != "xlsx"))
    if damage == "cell":
        del rows[rng.randrange(100)][rng.randrange(len(header))]
    elif damage == "header":
        rows[60:] = [row[::-1] for row in (header, *rows[60:])]
    elif rng.random() < 0.3:
        rows.insert(rng.randrange(1, 100), rng.choice([header, []]))
    title_rows = rng.choice([[], [["Fahrt 3: Prüfstrecke"], []], [["Driver", 7]]])
    footer = rng.choice([[], [], [["End of recording"]], [[], ["Totals"], ["Collisions", 0]]])
    rows = [*title_rows, header, *[units] * (style == "row"), *rows, *footer]
    if container == "xlsx":
        return RandomLog(create_workbook(drive=rows), map_text, states_units, bool(damage))

    quote = rng.choice(["", "", '"'])
    line_end = rng.choice(["", "", separator.strip(" ")]) + rng.choice(["\n", "\r\n", "\r"])

    def format_cell(cell):
        text = f"{cell:.7f}".replace(".", decimal) if isinstance(cell, float) else cell
        return f"{quote}{text}{quote}"

    text = "".join(separator.join(map(format_cell, row)) + line_end for row in rows)
    content = text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    content = gzip.compress(content) if container == "gzip" else content
    return RandomLog(content, map_text, states_units, bool(damage))
