"""Read the formats whose channels have their own timestamps: ASAM MDF, and LSL's XDF."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, override

import numpy as np
import polars as pl
from numpy.typing import NDArray

from simbridge.log_import.cell_parser import CellParser
from simbridge.log_import.columns import TIME_COLUMN
from simbridge.log_import.mapping import FileMap
from simbridge.log_import.table_reader import TableReader

type Samples = tuple[NDArray[np.float64], NDArray[Any]]  # Times in seconds, and values.


class Channel(NamedTuple):
    """One channel of a file. `group` qualifies a `name` that other channels have too."""

    group: str
    name: str
    unit: str
    load_samples: Callable[[], Samples]


class ChannelReader(TableReader):
    """Presents `channels` as a table: `time_s`, and columns that are null between their samples."""

    def __init__(self, path: Path, channels: Sequence[Channel], file_map: FileMap) -> None:
        self.path, self._file_map = path, file_map
        self._channels = [channel for channel in channels if channel.name != TIME_COLUMN]
        name_counts = Counter(channel.name for channel in self._channels)
        self.header = [TIME_COLUMN] + [
            f"{group}.{name}" if name_counts[name] > 1 else name for group, name, *_ in self._channels
        ]
        self.column_count = len(self.header)

    @override
    def load_columns(self, column_indices: Collection[int]) -> CellParser:
        tables = [pl.DataFrame(schema={"0": pl.Float64})]
        for index in set(column_indices) - {0}:
            times_s, values = self._channels[index - 1].load_samples()
            self._validate_row_count(len(times_s))
            if values.dtype.kind == "S":
                values = np.char.decode(values, errors="replace")
            table = pl.DataFrame({"0": np.asarray(times_s, np.float64), str(index): values})
            tables.append(table.unique("0", keep="last"))
        table = pl.concat(tables, how="align_full").with_row_index("row", 1)
        self._validate_row_count(table.height)
        units = ["s", *(channel.unit for channel in self._channels)]
        return CellParser(self.path, table, self.header, self._file_map, units=units)


def list_mdf_channels(mdf: Any) -> list[Channel]:
    """Return the channels of the open `asammdf.MDF`, in physical values and without invalid samples."""

    def load_samples(group_index: int, index: int) -> Samples:
        signal = mdf.get(group=group_index, index=index)
        return signal.timestamps, signal.samples

    return [
        Channel(
            str(group_index + 1),
            channel.name,
            mdf.get_channel_unit(group=group_index, index=index),
            partial(load_samples, group_index, index),
        )
        for group_index, group in enumerate(mdf.groups)
        for index, channel in enumerate(group.channels)
        if index != mdf.masters_db.get(group_index)
    ]


def list_xdf_channels(streams: Sequence[dict[str, Any]]) -> list[Channel]:
    """Return the channels of the `streams` from `pyxdf.load_xdf`. One without a label is `STREAM.NUMBER`."""

    def load_samples(stream: dict[str, Any], index: int) -> Samples:
        return stream["time_stamps"], np.asarray(stream["time_series"])[:, index]

    def get_first(element: Any, tag: str) -> Any:
        return ((element or {}).get(tag) or [None])[0]

    channels = []
    for stream in (stream for stream in streams if len(stream["time_stamps"])):
        info = stream["info"]
        stream_name = get_first(info, "name") or "stream"
        descriptions = dict(
            enumerate((get_first(get_first(info, "desc"), "channels") or {}).get("channel", ()))
        )
        for index in range(int(get_first(info, "channel_count"))):
            label = get_first(descriptions.get(index), "label") or f"{stream_name}.{index + 1}"
            unit = get_first(descriptions.get(index), "unit") or ""
            channels.append(Channel(stream_name, label, unit, partial(load_samples, stream, index)))
    return channels
