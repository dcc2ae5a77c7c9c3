import subprocess
import sys

import pytest

import simbridge


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("run", "a scenario is required"),
        ("run monotone", "did you mean 'monotone-highway'"),
        ("run smoke", "is a suite, not a scenario"),
        ("run custom", "did you mean 'custom.toml'"),
        ("test custom.toml", "looks like a scenario file; expected a suite file"),
        ("replay custom.toml", "not a log"),
        ("run .", "name a file, such as custom.toml"),
        ("run cut-in --set monitor.answers.napped=true", "no model reads it"),
        ("list smok", "did you mean 'smoke'"),
        ("run missing.toml", "no such scenario file"),
        ("run invalid.bin", "not UTF-8"),
        ("run cut-in --set driver.ks=8", "did you mean 'driver.kss'"),
        ("run cut-in --duration -5", "duration_s"),
        ("run cut-in --duration 5 --set duration_s=6", "would have no effect"),
        ("run cut-in --seed -1", "seed"),
        ("run cut-in --warnings loud", "live or muted"),
        ("run cut-in --backend unreal", "embedded or carla"),
        ("run cut-in --carla 127.0.0.1:1", "no effect without --backend carla"),
        ("run cut-in --intervene", "no effect without --attach"),
        ("run cut-in --model invalid.bin", "onnxruntime cannot load it"),
        ("run cut-in --model adaptiv", "did you mean 'adaptive'"),
        ("run cut-in --road invalid.bin", "invalid.bin"),
        ("run cut-in --out invalid.bin", "is a file"),
        ("run cut-in --out invalid.bin/below", "cannot write there"),
        ("replay invalid.bin", "invalid.bin"),
        ("replay missing.csv", "missing.csv"),
        ("replay .", "no run.json"),
    ],
)
def test_invalid_input_prints_one_line_and_exits_2(cli, tmp_path, arguments, expected_message):
    (tmp_path / "invalid.bin").write_bytes(bytes(range(255, 0, -1)))
    (tmp_path / "custom.toml").write_text('extends = "cut-in"')
    status, stdout, stderr = cli(*arguments.split())
    assert (status, stdout, stderr.count("\n")) == (2, "", 1)
    assert expected_message in stderr
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(("argument", "expected_text"), [("list", "two-lane-groups"), ("--help", "replay")])
def test_list_and_help_do_not_import_numerical_libraries(argument, expected_text):
    script = "import sys, atexit; atexit.register(lambda: print(*sys.modules))\n"
    script += "from simbridge.cli.main import main; main()"
    stdout = subprocess.run(
        [sys.executable, "-c", script, argument], capture_output=True, text=True, check=True
    ).stdout
    assert expected_text in stdout
    assert not {"numpy", "numba", "polars", "onnxruntime"} & set(stdout.splitlines()[-1].split())


def test_version_option_prints_version(cli):
    assert cli("--version")[:2] == (0, f"simbridge {simbridge.__version__}\n")
