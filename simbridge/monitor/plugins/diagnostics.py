"""Locates a failure in a plug-in's source."""

import dis
import inspect
import traceback
from collections.abc import Callable
from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).parents[2]


def describe_exception(error: BaseException) -> str:
    """Return `error` in one line, with its innermost line in the first file that is not simbridge's."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not Path(frame.filename).is_relative_to(_PACKAGE_DIRECTORY)
        and not frame.filename.startswith("<frozen ")
        and Path(frame.filename).parent.name not in ("importlib", "pathlib")
        and Path(frame.filename).name != "contextlib.py"
    ]
    message = error.args[0] if isinstance(error, KeyError) and error.args else error
    text = " ".join(f"{type(error).__name__}: {message}".removesuffix(": ").split())
    if not frames:
        return text
    frame = [frame for frame in frames if frame.filename == frames[0].filename][-1]
    return f"{Path(frame.filename).name}, line {frame.lineno}: {text}"


def locate_return(function: Callable[..., object]) -> str:
    """Return the file and line of the `return` in `function`, or of its definition if it has several."""
    if (code := getattr(inspect.unwrap(function), "__code__", None)) is None:
        return "step"
    lines = {each.line_number for each in dis.get_instructions(code) if each.opname == "RETURN_VALUE"}
    return f"{Path(code.co_filename).name}, line {lines.pop() if len(lines) == 1 else code.co_firstlineno}"
