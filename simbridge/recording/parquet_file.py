"""Open a stored Parquet file, so that damage is reported at once and not by some later query."""

from pathlib import Path

import polars as pl

from simbridge.core.errors import InputError
from simbridge.recording.metrics.signal_arrays import iter_frames


def scan_table(path: Path) -> pl.LazyFrame:
    """Open the Parquet file at `path` lazily, after decoding every page once in bounded memory.

    Raises:
        InputError: The file is missing or cannot be decoded.
    """
    try:
        for _ in iter_frames(table := pl.scan_parquet(path, glob=False)):
            pass
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"{path} is missing or damaged ({str(error).splitlines()[0]})") from error
    return table
