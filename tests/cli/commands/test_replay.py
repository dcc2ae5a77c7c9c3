import json


def test_replay_accepts_subset_of_signals_at_another_rate(cli, tmp_path):
    rows = "".join(f"{index / 10},{int(not 300 <= index < 320)}\n" for index in range(600))
    (tmp_path / "eyes.csv").write_text("time_s,eye_openness\n" + rows)
    status, stdout, stderr = cli("replay", "eyes.csv", "--json")
    assert (status, json.loads(stdout)["microsleep_alerts"]) == (0, 1)
    assert "no propensity estimate" in stderr


def test_replay_accepts_recorded_steering_log(cli, public_data):
    status, stdout, _ = cli("replay", public_data / "logs" / "comma2k19-steering.csv", "--json")
    assert (status, round(json.loads(stdout)["duration_s"])) == (0, 60)
