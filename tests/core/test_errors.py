import importlib.util
import pickle
import sys
import threading
from pathlib import Path

import pytest

from simbridge.core.config import validate_config
from simbridge.core.errors import BackendError, InputError, Parameter, import_extra
from simbridge.scenario.loader import is_muted, resolve_scenario
from simbridge.scenario.monitor_config import MonitorConfig


def get_messages(error):
    return str(error), error.command_line_message


@pytest.mark.parametrize(
    ("parameter", "expected"),
    [
        (Parameter("kss_every"), ("kss_every", "--kss-every")),
        (Parameter("backend", "carla"), ("backend='carla'", "--backend carla")),
        (Parameter("seed", 0), ("seed=0", "--seed 0")),
        (Parameter("out", Path("runs")), ("out='runs'", "--out runs")),
        (Parameter("overrides", option="--set"), ("overrides", "--set")),
    ],
)
def test_parameter_renders_as_keyword_and_as_option(parameter, expected):
    assert get_messages(InputError(t"{parameter}")) == expected


def test_both_forms_survive_wrapping_and_pickling():
    unpicklable = threading.Lock()
    error = InputError(t"{Parameter('model')} is {unpicklable!s:.9}")
    prefix = t"{Parameter('baseline', 'old')}"
    wrapped = pickle.loads(pickle.dumps(BackendError(t"{prefix}: {pickle.loads(pickle.dumps(error))}")))
    assert type(wrapped) is BackendError
    assert get_messages(wrapped) == (
        "baseline='old': model is <unlocked",
        "--baseline old: --model is <unlocked",
    )


@pytest.mark.parametrize("text", ["--model", "model", "{Parameter('model')}", "{0} %s \\1"])
def test_user_text_is_not_rewritten(text):
    error = InputError(t"{Parameter('model')}: {text}")
    assert get_messages(InputError(t"{text}: {error}")) == (
        f"{text}: model: {text}",
        f"{text}: --model: {text}",
    )
    assert get_messages(InputError(text)) == (text, text)


def test_template_formats_other_values_like_f_string():
    name, value = "naïve", 1234.5
    expected = f"{name!r:.4} {name!a} {value:,.0f} {value=} {{}}"
    assert str(InputError(t"{name!r:.4} {name!a} {value:,.0f} {value=} {{}}")) == expected


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: is_muted("off"), "warnings"),
        (lambda: resolve_scenario("cut-in", {"duration_s": 5}, duration=6), "duration"),
        (lambda: validate_config(MonitorConfig, {"compare": 3}, Parameter("models")), "models"),
    ],
)
def test_library_errors_name_options_only_on_command_line(call, name):
    with pytest.raises(InputError) as error_info:
        call()
    python_message, command_line_message = get_messages(error_info.value)
    assert f"--{name}" in command_line_message
    assert python_message == command_line_message.replace("--", "")


@pytest.mark.parametrize(
    ("pip_spec", "expected_command"),
    [(object(), 'pip install ".[lsl]"'), (None, f'uv pip install ".[lsl]" --python "{sys.executable}"')],
    ids=["pip", "uv"],
)
def test_import_extra_names_available_installer(monkeypatch, pip_spec, expected_command):
    monkeypatch.setattr(importlib.util, "find_spec", {"pip": pip_spec}.get)
    with pytest.raises(BackendError, match="cannot import missing_module") as error_info:
        import_extra("missing_module", "lsl")
    assert str(error_info.value).endswith(f"run: {expected_command}")
