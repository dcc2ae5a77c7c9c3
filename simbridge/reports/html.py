"""Render a template as one self-contained HTML file, whose content security policy forbids any request."""

import base64
import functools
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import jinja2
from markupsafe import Markup

from simbridge import __version__
from simbridge.core import formatting
from simbridge.core.errors import BackendError
from simbridge.core.table_formatting import format_table_columns

BACKEND_LABELS = {"embedded": "Embedded simulator", "carla": "CARLA"}
_PACKAGE_DIRECTORY = Path(__file__).parent


@dataclass(frozen=True)
class Overview:
    """The first section of every report.

    Attributes:
        status: The CSS class that colours it.
        paragraphs: The text below the headline.
        key_metrics: Formatted values by label.
    """

    status: Literal["good", "warn", "bad", "plain"]
    headline: str
    paragraphs: Sequence[str] = ()
    key_metrics: Mapping[str, str] = field(default_factory=dict)


def write_html_report(
    directory: Path, template_name: str, script_names: Sequence[str] = (), **variables: object
) -> Path:
    """Write report.html in `directory`, and return its path.

    Args:
        directory: Must exist.
        template_name: A file in templates/.
        script_names: Files in assets/, which are concatenated into one inline module.
        **variables: For the template. Every page needs `title`, `badges` and `overview`.
    """
    script = "\n".join(map(_read_asset, script_names))
    template = _create_environment().get_template(template_name)
    html = template.render(
        style=Markup(_read_asset("report.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=__version__,
        **variables,
    )
    path = directory / "report.html"
    try:
        path.write_text(html, encoding="utf-8", errors="replace")
    except OSError as error:
        raise BackendError(f"cannot write {path}: {error.strerror}") from error
    return path


@functools.cache
def _create_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PACKAGE_DIRECTORY / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        format_clock_time=formatting.format_clock_time,
        format_count=formatting.format_count,
        format_heading=formatting.format_heading,
        format_number=formatting.format_number,
        format_table_columns=format_table_columns,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def _read_asset(name: str) -> str:
    return (_PACKAGE_DIRECTORY / "assets" / name).read_text(encoding="utf-8")
