import json
import shlex
import subprocess
import sys

from hypothesis import given
from hypothesis import strategies as st

from simbridge.regression.reproduction import format_run_command
from simbridge.regression.suite_config import CaseTable
from simbridge.scenario.loader import parse_overrides

STRINGS = st.text(st.characters(codec="utf-8", exclude_categories=["Cc"]), max_size=8)
TOML_VALUES = st.recursive(
    st.booleans() | st.integers(-9, 9) | st.floats(allow_nan=False) | STRINGS,
    lambda children: st.lists(children, max_size=3) | st.dictionaries(STRINGS, children, max_size=3),
    max_leaves=6,
)


@given(TOML_VALUES)
def test_setting_round_trips_through_command(value):
    table = CaseTable(scenario="cut-in").model_copy(update={"set": {"key": value}})
    arguments = shlex.split(format_run_command(table, 0, [], []))
    assert parse_overrides(arguments[-1:]) == {"key": value}


def test_arguments_round_trip_through_system_shell(tmp_path):
    settings = {"road.file": r"my roads\town & (b).xodr", "event": [{"do": "nod", "when": "kss > 7"}]}
    command = format_run_command(CaseTable(scenario="a b.toml", set=settings), 3, [r"m\x.onnx"], [])
    (tmp_path / "print_argv.py").write_text("import json, sys; print(json.dumps(sys.argv[1:]))")
    command = command.replace("simbridge", f'"{sys.executable}" print_argv.py', 1)
    arguments = json.loads(subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True).stdout)
    assert arguments[:6] == ["run", "a b.toml", "--seed", "3", "--model", r"m\x.onnx"]
    assert parse_overrides(arguments[7::2]) == settings
