"""Progress display on stderr: a bar on a terminal, or periodic lines when stderr is redirected."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

import typer

_LOG_INTERVAL_S = 10.0


@contextlib.contextmanager
def show_progress(
    title: str, format_amount: Callable[[float], str]
) -> Iterator[Callable[[float, float | None], None]]:
    """Display the progress of a task for the duration of the block.

    Args:
        title: Label of the task.
        format_amount: Formats an amount of work, such as a time or a run count.

    Yields:
        A callback that takes the completed amount and the total, or None if the total is unknown.
    """

    def format_progress(completed: float, total: float | None) -> str:
        if total is None:
            return format_amount(completed)
        return f"{format_amount(completed)} of {format_amount(total)}"

    if not sys.stderr.isatty():
        next_log_s = time.monotonic() + _LOG_INTERVAL_S

        def log_progress(completed: float, total: float | None) -> None:
            nonlocal next_log_s
            if completed == total or time.monotonic() >= next_log_s:
                next_log_s = time.monotonic() + _LOG_INTERVAL_S
                typer.echo(f"{title}: {format_progress(completed, total)}", err=True)

        yield log_progress
        return

    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress, TextColumn

    columns = (*Progress.get_default_columns(), TextColumn("{task.fields[text]}"))
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task_id = bar.add_task(escape(title), total=None, text="")
        yield lambda completed, total: bar.update(
            task_id, completed=completed, total=total, text=format_progress(completed, total)
        )
