"""These use tiny local wheels, so they need no package index. CI installs the official clients from PyPI."""

import sys
import zipfile
from pathlib import Path

import pytest

from simbridge.carla.installation import find_interpreters, list_installed_clients

MINOR = sys.version_info.minor


@pytest.fixture(autouse=True)
def clients_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("SIMBRIDGE_CARLA_CLIENTS", str(tmp_path / "my clients"))
    monkeypatch.delenv("SIMBRIDGE_CARLA_PYTHON", raising=False)
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_NO_CACHE", "1")
    return tmp_path / "my clients"


def write_wheel(directory, version="1.0", minor=MINOR, source=""):
    directory.mkdir(parents=True, exist_ok=True)
    path = directory / f"carla-{version}-cp3{minor}-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr("carla/__init__.py", source)
        metadata = f"carla-{version}.dist-info"
        wheel.writestr(f"{metadata}/METADATA", f"Metadata-Version: 2.1\nName: carla\nVersion: {version}\n")
        wheel.writestr(
            f"{metadata}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: cp3{minor}-none-any\n"
        )
        wheel.writestr(f"{metadata}/RECORD", "")
    return path


def test_install_selects_the_wheel_for_this_python_from_a_download(cli, tmp_path):
    distribution_directory = tmp_path / "CARLA 1.0" / "PythonAPI" / "carla" / "dist"
    write_wheel(distribution_directory)
    for other_minor in (MINOR - 1, MINOR + 1):
        write_wheel(distribution_directory, minor=other_minor, source="raise ImportError")

    status, stdout, stderr = cli("carla", "install", tmp_path / "CARLA 1.0")

    assert status == 0, stderr
    (client,) = list_installed_clients()
    assert stdout == f"Installed the CARLA 1.0 client: {client.python}\n"
    assert cli("carla", "list")[1].split(maxsplit=1) == ["1.0", f"{client.python}\n"]
    assert [interpreter.path for interpreter in find_interpreters()] == [client.python]


def test_a_wheel_that_fails_to_import_does_not_replace_the_installed_client(cli, tmp_path, clients_directory):
    def read_installed_source():
        return [path.read_text() for path in clients_directory.rglob("carla/__init__.py")]

    assert cli("carla", "install", write_wheel(tmp_path, source="FIRST = 1"))[0] == 0

    status, _, stderr = cli(
        "carla", "install", write_wheel(tmp_path, source="raise ImportError('no libtiff')")
    )

    assert status == 3 and "no libtiff" in stderr
    assert read_installed_source() == ["FIRST = 1"]
    assert (
        cli("carla", "install", write_wheel(tmp_path, source="SECOND = 2"), "--python", sys.executable)[0]
        == 0
    )
    assert read_installed_source() == ["SECOND = 2"]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("1.0", "not on PyPI; its client is in the server's directory"),
        ("0.9.14", "simbridge supports 0.9.15, 0.9.16 and 1.0"),
        ("0.10.0", "is not supported"),
        ("missing.whl", "no such wheel or directory"),
        (Path(__file__).parent, "no carla wheel for Python 3.8 or later"),
        (__file__, "no carla wheel"),
    ],
)
def test_invalid_source_exits_with_2_and_installs_nothing(cli, clients_directory, source, expected):
    status, _, stderr = cli("carla", "install", source)

    assert status == 2 and expected in stderr
    assert not clients_directory.exists()


def test_unavailable_python_names_the_option_and_leaves_nothing(cli, tmp_path, clients_directory):
    status, _, stderr = cli("carla", "install", write_wheel(tmp_path, minor=99))

    assert status == 3 and "cannot get Python 3.99" in stderr and "--python PATH" in stderr
    assert list(clients_directory.iterdir()) == []


def test_interpreter_order_is_option_then_variable_then_own_then_newest_installed(
    tmp_path, monkeypatch, clients_directory
):
    executable = "Scripts/python.exe" if sys.platform == "win32" else "bin/python"
    installed = [
        clients_directory / f"carla-{version}" / executable for version in ("1.0", "0.9.16", "0.9.9")
    ]
    for path in installed:
        path.parent.mkdir(parents=True)
        path.touch(0o755)

    def find_paths(python=None):
        return [interpreter.path for interpreter in find_interpreters(python)]

    (tmp_path / "modules" / "carla").mkdir(parents=True)
    monkeypatch.syspath_prepend(tmp_path / "modules")
    assert find_paths() == installed  # A directory that is merely named carla is no client.
    (tmp_path / "modules" / "carla" / "__init__.py").touch()
    assert find_paths() == [Path(sys.executable), *installed]
    monkeypatch.setenv("SIMBRIDGE_CARLA_PYTHON", str(installed[1]))
    assert find_paths() == [installed[1]]
    assert find_paths(installed[2]) == [installed[2]]


@pytest.mark.parametrize(
    "arguments",
    [
        ("run", "cut-in", "--backend", "carla"),
        ("run", "--attach", "hero"),
        pytest.param(("test", "smoke", "--backend", "carla"), marks=pytest.mark.long),
        ("doctor", "--carla", "127.0.0.1:2000"),
    ],
)
def test_every_command_passes_on_carla_python_and_names_the_install_command(
    cli, tmp_path, monkeypatch, arguments
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")

    status, _, stderr = cli(*arguments)
    assert status == 3 and "no CARLA client is installed; run: simbridge carla install 0.9.16" in stderr

    status, _, stderr = cli(*arguments, "--carla-python", "no-such-python")
    assert status == 2 and "--carla-python must be a Python executable, got 'no-such-python'" in stderr

    status, _, stderr = cli(*arguments, "--carla-python", sys.executable)
    assert status == 3 and "No module named 'carla'" in stderr and "simbridge carla install" in stderr
