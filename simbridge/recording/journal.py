"""An append-only file of table chunks. Every complete chunk survives a killed process or a full disk.

A chunk is its size in bytes, as a little-endian uint64, followed by an Arrow IPC stream.
"""

import os
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

ROW_GROUP_SIZE = 18_000
_MAX_CHUNKS_PER_GROUP = 600
_SIZE_HEADER = struct.Struct("<Q")
_INCOMPLETE_SIZE = 2**64 - 1  # Larger than any file, so a reader stops at a chunk that has it.


def append_chunk(path: Path, chunk: pl.DataFrame) -> None:
    """Append `chunk` to the journal at `path`. The size header is written last, and commits the chunk."""
    path.touch()
    with path.open("r+b", buffering=0) as file:
        start_offset = file.seek(0, os.SEEK_END)
        try:
            file.write(_SIZE_HEADER.pack(_INCOMPLETE_SIZE))
            chunk.write_ipc_stream(file)
        except OSError, pl.exceptions.PolarsError:
            file.truncate(start_offset)  # So that a later chunk can follow the last complete one.
            raise
        size_bytes = file.seek(0, os.SEEK_END) - start_offset - _SIZE_HEADER.size
        file.seek(start_offset)
        file.write(_SIZE_HEADER.pack(size_bytes))


def iter_chunks(path: Path) -> Iterator[pl.DataFrame]:
    """Yield the complete chunks of the journal at `path`, and ignore a truncated last chunk."""
    with path.open("rb") as file:
        while len(header := file.read(_SIZE_HEADER.size)) == _SIZE_HEADER.size:
            (size_bytes,) = _SIZE_HEADER.unpack(header)
            if size_bytes > path.stat().st_size - file.tell():
                return
            yield pl.read_ipc_stream(file.read(size_bytes))


def iter_row_groups(path: Path) -> Iterator[pl.DataFrame]:
    """Yield the chunks of the journal at `path`, merged into frames of about ROW_GROUP_SIZE rows."""
    frames: list[pl.DataFrame] = []
    row_count = 0
    for frame in iter_chunks(path):
        frames.append(frame)
        row_count += frame.height
        if row_count >= ROW_GROUP_SIZE or len(frames) >= _MAX_CHUNKS_PER_GROUP:
            yield concatenate_frames(frames)
            frames, row_count = [], 0
    if frames:
        yield concatenate_frames(frames)


def concatenate_frames(frames: Sequence[pl.DataFrame], *, rechunk: bool = True) -> pl.DataFrame:
    """Concatenate `frames`, into contiguous memory if `rechunk`. Empty ones do not affect the schema."""
    non_empty_frames = [frame for frame in frames if frame.height]
    return pl.concat(non_empty_frames or frames[:1], how="diagonal_relaxed", rechunk=rechunk)
