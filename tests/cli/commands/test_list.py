import simbridge


def test_printed_scenario_runs_like_shipped_one(cli, tmp_path):
    (tmp_path / "copy.toml").write_text(cli("list", "unresponsive")[1], encoding="utf-8")
    assert simbridge.run("copy.toml").signals.equals(simbridge.run("unresponsive").signals)
