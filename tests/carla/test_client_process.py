"""The channel to the client program, with a stub `carla` module in this interpreter."""

import ast
import sys
from pathlib import Path

import pytest

from simbridge.carla import client_program
from simbridge.carla.client_process import ClientExitError, ClientProcess, Interpreter, RequestError
from simbridge.carla.client_program.protocol import Versions
from tests.carla.command_process import find_client_process, is_running

CONNECT = "connection.connect_to_server", ["127.0.0.1", 2000, 1.0, 1.0]
STUB = """
import os, time
os.write(1, b"WARNING: printed by the library as it loads\\n")

class Client:
    def __init__(self, host, port): pass
    def set_timeout(self, seconds): pass
    def get_client_version(self): return "client"
    def get_server_version(self): {}
"""


@pytest.fixture
def start_process(tmp_path, monkeypatch, stack):
    def start_with_statement(statement):
        (tmp_path / "carla.py").write_text(STUB.format(statement))
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
        return stack.enter_context(ClientProcess(Interpreter(Path(sys.executable))))

    return start_with_statement


def test_the_librarys_standard_output_does_not_reach_the_protocol(start_process):
    process = start_process("print('[null, 1]', flush=True); return 'sérver\\n'")

    assert process.send_request(CONNECT, Versions, 60) == Versions("client", "sérver\n")


def test_a_client_exception_raises_request_error_and_the_process_continues(start_process):
    process = start_process("raise RuntimeError('refused')")

    for _ in range(2):
        with pytest.raises(RequestError, match="refused"):
            process.send_request(CONNECT, Versions, 60)


def test_a_crash_reports_the_status_and_the_last_line_of_output(start_process):
    process = start_process("os.write(2, b'std::bad_alloc\\n'); os._exit(134)")

    with pytest.raises(ClientExitError, match=r"exited \(status 134\): std::bad_alloc"):
        process.send_request(CONNECT, Versions, 60)


def test_a_hung_process_is_killed(start_process):
    process = start_process("time.sleep(600)")
    child = find_client_process()

    with pytest.raises(ClientExitError, match=r"did not reply within 0\.2 s"):
        process.send_request(CONNECT, Versions, 0.2)

    assert not is_running(child)


def test_only_the_client_program_imports_carla_and_it_imports_only_the_standard_library():
    program_directory = Path(client_program.__file__).parent
    for path in program_directory.parents[1].rglob("*.py"):
        is_program = path.parent == program_directory
        tree = ast.parse(path.read_text(encoding="utf-8"), feature_version=(3, 8) if is_program else None)
        modules = [
            alias.name for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names
        ]
        modules += [
            node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and not node.level
        ]
        packages = {module.partition(".")[0] for module in modules}
        assert packages <= {"carla", *sys.stdlib_module_names} if is_program else "carla" not in packages, (
            path
        )
