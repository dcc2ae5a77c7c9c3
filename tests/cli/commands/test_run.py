import json


def test_run_prints_progress_timeline_and_summary(cli, tmp_path):
    status, stdout, stderr = cli("run", "unresponsive")
    assert status == 0
    assert "1:00 of 1:00" in stderr
    assert "microsleep, sleep" in next(line for line in stdout.splitlines() if line.startswith("0:20"))
    assert "1:00 by a virtual driver" in stdout
    assert len(list(tmp_path.glob("runs/unresponsive-*/report.html"))) == 1


def test_json_option_prints_only_json_and_each_run_gets_new_directory(cli):
    arguments = ("run", "cut-in", "--json", "--no-report", "--duration", 5, "--set", "driver.kss=8")
    first, second = (json.loads(cli(*arguments)[1]) for _ in range(2))
    assert (first["duration_s"], first["mean_kss"]) == (5, 8)
    assert first["folder"] != second["folder"]
