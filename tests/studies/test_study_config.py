import pytest


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("questions", "format = 2\nquestions", "needs a newer simbridge"),
        ("napped", "naped", "did you mean 'napped'?"),
        ("warnings =", "warning =", "did you mean 'condition[2].warnings'?"),
        ("at_s = 0.5", "at_s = 5", "sham: a sham at 5 s would have no effect"),
        ('"microsleep"', '"microslep"', "did you mean 'microsleep'?"),
        ('"sham"', '"LIVE"', "'live' is already in use"),
        ('"sham"', '"../up"', "letters, digits"),
        ("answer_s = 1", "answer_s = 2", "shorter than every_s"),
        ('warnings = "muted"', "set = { driver.kss = 8 }", "'driver.kss' would have no effect"),
        ('warnings = "muted"', "scenario = 'monotone-hiway'", "did you mean 'monotone-highway'?"),
    ],
)
def test_error_in_any_drive_is_reported_before_first_drive(
    run_study, study_text, results_directory, old, new, message
):
    status, _, stderr = run_study("--participant", "P1", text=study_text.replace(old, new))
    assert status == 2 and "pilot.toml" in stderr and message in stderr
    assert not results_directory.exists()


def test_template_is_valid_and_never_overwrites(cli, tmp_path):
    assert [cli("study", "new", tmp_path / "my study.toml")[0] for _ in range(2)] == [0, 2]
    status, stdout, _ = cli("study", "plan", tmp_path / "my study.toml")
    assert status == 0 and len(set(stdout.splitlines())) == 7 and "105 min" in stdout
