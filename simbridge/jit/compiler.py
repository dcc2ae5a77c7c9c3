"""numba decorators with shared compiler options, and a disk cache keyed on every compiled source file."""

import contextlib
import functools
import hashlib
import logging
import os
import re
from collections.abc import Callable, Sequence, Sized
from pathlib import Path
from typing import Any, cast

import numba
import platformdirs
from llvmlite import ir
from numba import types
from numba.core import caching, cgutils
from numba.core.base import BaseContext
from numba.core.compiler import CompileResult
from numba.core.typing.context import BaseContext as TypingContext
from numba.core.typing.templates import Signature
from numba.extending import lower_builtin, register_jitable, type_callable

# Without numba's runtime (_nrt), arrays are not reference-counted and any allocation fails to compile.
# fastmath stays off: missing values are NaN, and a result must not depend on where a function is inlined.
# LLVM-level inlining saves a fifth of the run time and costs little compile time.
_COMPILER_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "forceinline": True,
}
_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_COMPILED_SOURCE_PATTERN = re.compile(
    rb"@jit_inline|@jit_kernel|@lower_builtin|\(Record\)|class Record|\((enum\.)?IntEnum\)"
)
_CACHE_LINE_BYTES = 64
_logger = logging.getLogger("simbridge")


def jit_inline[F: Callable[..., object]](function: F) -> F:
    """Inline `function` into the kernels that call it. Called from Python, it stays a plain function."""
    return register_jitable(**_COMPILER_OPTIONS)(function)


def jit_kernel[F: Callable[..., object]](description: str) -> Callable[[F], F]:
    """Return a decorator for an entry point from Python into compiled code.

    The function is compiled on its first call and cached on disk.

    Args:
        description: Completes the log message "Compiling ..." on a cache miss.
    """

    def create_dispatcher(function: F) -> F:
        dispatcher = numba.njit(**_COMPILER_OPTIONS)(function)
        dispatcher._cache = _KernelCache(function, description)
        return cast(F, dispatcher)

    return create_dispatcher


def get_cache_directory() -> Path:
    """Return SIMBRIDGE_CACHE or the user's cache directory, so that a read-only installation works."""
    return Path(os.environ.get("SIMBRIDGE_CACHE") or platformdirs.user_cache_path("simbridge"))


@functools.cache
def _hash_compiled_sources() -> str:
    """Hash every file that defines a compiled function, a record or an integer enumeration.

    numba's own cache checks only the file that defines the kernel.
    """
    digest = hashlib.sha256(numba.__version__.encode())
    for path in sorted(_PACKAGE_DIRECTORY.rglob("*.py")):
        source = path.read_bytes()
        if _COMPILED_SOURCE_PATTERN.search(source):
            digest.update(source)
    return digest.hexdigest()[:16]


class _CacheLocator(caching._CacheLocator):
    def __init__(self, function: Callable[..., object], path: str) -> None:
        self._py_file = path
        self._module = function.__module__

    def get_cache_path(self) -> str:
        return str(get_cache_directory() / _hash_compiled_sources())

    def get_source_stamp(self) -> str:
        return _hash_compiled_sources()

    def get_disambiguator(self) -> str:
        return self._module

    @classmethod
    def from_function(cls, py_func: Callable[..., object], py_file: str) -> _CacheLocator:
        return cls(py_func, py_file)


class _CacheImplementation(caching.CompileResultCacheImpl):
    _locator_classes = (_CacheLocator,)  # type: ignore[assignment]


class _KernelCache(caching.FunctionCache):
    _impl_class = _CacheImplementation

    def __init__(self, function: Callable[..., object], description: str) -> None:
        super().__init__(function)
        self._description = description

    def load_overload(self, sig: object, target_context: BaseContext) -> CompileResult | None:
        try:
            # The base method imports numba's whole library, and SciPy with it, which only compilation needs.
            result = self._load_overload(sig, target_context)
        except OSError:  # save_overload reports an inaccessible cache.
            result = None
        except Exception:  # Unpickling a damaged file can raise anything.
            result = None
            with contextlib.suppress(OSError):
                self.flush()  # Replaces the index, which save_overload reads.
        if result is None:
            _logger.info(f"Compiling {self._description}. This happens once.")
        return result

    def save_overload(self, sig: object, data: CompileResult) -> None:
        try:
            super().save_overload(sig, data)
        except OSError as error:
            _logger.warning(
                f"Cannot cache the compiled code ({error}); set SIMBRIDGE_CACHE to a writable directory."
            )


def prefetch_record(records: Sized, index: int) -> None:
    """Prefetch `records[index]` of a contiguous record array into the CPU cache.

    This is a hint that changes no result. Called from Python, it does nothing.
    """


@type_callable(prefetch_record)
def _infer_prefetch_type(context: TypingContext) -> Callable[[types.Type, types.Type], types.Type]:
    return lambda records, index: types.none


@lower_builtin(prefetch_record, types.Array, types.Integer)  # type: ignore[untyped-decorator]
def _emit_prefetch(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
) -> ir.Value:
    array_type = signature.args[0]
    byte_pointer, int32 = ir.IntType(8).as_pointer(), ir.IntType(32)
    function_type = ir.FunctionType(ir.VoidType(), [byte_pointer, int32, int32, int32])
    prefetch = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
    data = context.make_array(array_type)(context, builder, arguments[0]).data
    address = builder.bitcast(builder.gep(data, [arguments[1]]), byte_pointer)
    for offset in range(0, array_type.dtype.size, _CACHE_LINE_BYTES):
        # llvm.prefetch(address, rw=0: read, locality=3: highest, cache type=1: data)
        builder.call(prefetch, [builder.gep(address, [int32(offset)]), int32(0), int32(3), int32(1)])
    return context.get_dummy_value()
