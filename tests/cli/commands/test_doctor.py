import sys


def test_doctor_prints_install_command_for_missing_extra(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "pylsl", None)
    status, stdout, _ = cli("doctor")
    assert status == 0
    assert 'pip install ".[lsl]"' in stdout


def test_doctor_prints_install_command_for_missing_carla_client(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("SIMBRIDGE_CARLA_CLIENTS", str(tmp_path))
    monkeypatch.delenv("SIMBRIDGE_CARLA_PYTHON", raising=False)
    status, stdout, _ = cli("doctor")
    assert status == 0
    assert "absent  carla       for --backend carla and --attach: simbridge carla install" in stdout


def test_doctor_reports_an_interpreter_without_carla(cli):
    assert "No module named 'carla'" in cli("doctor", "--carla-python", sys.executable)[1]
