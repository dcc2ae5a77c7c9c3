"""State records, declared once as annotated classes.

The annotations give mypy the fields and NumPy the memory layout. The classes are never instantiated:
`create_records(EgoState, n)` allocates the memory, and both compiled code and Python write `ego.speed_mps`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Annotated, Any, ClassVar, Protocol, get_args, get_origin

import numpy as np
from numpy.typing import NDArray

Float32 = Annotated[float, np.float32]
Int32 = Annotated[int, np.int32]
UInt64 = Annotated[np.uint64, np.uint64]

# A record array of any shape, as Python code uses it: `array["field"]` is a column.
type RecordArray = NDArray[np.void]

_RECORD_ALIGNMENT_BYTES = 8


class Array[T](Protocol):
    """A NumPy array as compiled code uses it. Declare a record field as `Annotated[Array[T], Length(8)]`."""

    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[T]: ...
    def __getitem__(self, index: int, /) -> T: ...
    def __setitem__(self, index: int, value: T, /) -> None: ...


@dataclass(frozen=True)
class Length:
    """The fixed length of an array field."""

    item_count: int


class Record:
    """Base class that derives a structured `dtype` from a subclass's annotations.

    If all fields have one type, a field `by_index: Array[...]` aliases them as an array, for use in loops.
    """

    dtype: ClassVar[np.dtype[np.void]]

    def __init_subclass__(cls) -> None:
        annotations = dict(cls.__annotations__)
        if shadowed := [name for name in annotations if hasattr(np.record, name)]:
            raise TypeError(f"{cls.__name__}: attributes of numpy.record would shadow the fields {shadowed}")
        by_index = annotations.pop("by_index", None)
        # NumPy discards the alignment of a nested record, so the offsets are computed here.
        fields: dict[str, tuple[np.dtype, int]] = {}
        size = 0
        for name, annotation in annotations.items():
            dtype = _to_dtype(annotation)
            size += -size % (_RECORD_ALIGNMENT_BYTES if dtype.base.names else dtype.alignment)
            fields[name] = (dtype, size)
            size += dtype.itemsize
        if by_index:
            fields["by_index"] = (np.dtype((_to_dtype(get_args(by_index)[0]), (len(annotations),))), 0)
        else:
            size += -size % _RECORD_ALIGNMENT_BYTES
        formats, offsets = zip(*fields.values(), strict=True)
        layout = np.dtype(
            {"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": size}, align=True
        )
        cls.dtype = np.dtype((np.record, layout))


def _to_dtype(annotation: type) -> np.dtype:
    if get_origin(annotation) is Annotated:
        base, metadata = get_args(annotation)
        if isinstance(metadata, Length):
            return np.dtype((_to_dtype(get_args(base)[0]), (metadata.item_count,)))
        return np.dtype(metadata)
    if issubclass(annotation, Record):
        return annotation.dtype
    return np.dtype({float: np.float64, int: np.int64, bool: np.bool_}[annotation])


def create_records(record_type: type[Record], *shape: int) -> RecordArray:
    """Return a zeroed array of `record_type` with this `shape`.

    `array["field"]` is a column, and `array[i].field` is one value.
    """
    return np.zeros(shape, record_type.dtype)


def create_record[R: Record](record_type: type[R]) -> R:
    """Return one zeroed record of `record_type`."""
    return create_records(record_type, 1)[0]


def set_fields(record: Any, **values: object) -> None:
    """Assign `values` by field name to `record`, which is one record or a record array."""
    for name, value in values.items():
        record[name] = value


def to_namespace(record: Any) -> Any:
    """Copy `record` into nested namespaces, which Python reads fifty times faster than a NumPy record."""
    return _build_namespace(record.dtype, record.item())


def _build_namespace(dtype: np.dtype, values: tuple[object, ...]) -> SimpleNamespace:
    return SimpleNamespace(
        {
            name: _build_namespace(dtype[name], value) if type(value) is tuple else value
            for name, value in zip(dtype.names or (), values, strict=True)
        }
    )
