import polars as pl


def test_score_command_prints_outcomes_and_writes_tables_and_report(
    cli, open_report, study_directory, markup
):
    status, stdout, _ = cli("score", study_directory, "--out", study_directory / "score")
    assert status == 0
    assert "6:40  false alert    a warning between KSS 5 and KSS 6" in stdout
    assert "20:00  miss           KSS 8 with no warning, then KSS 8" in stdout
    assert pl.read_csv(study_directory / "score" / "findings.csv")["condition"].to_list() == ["'=night"] * 11
    page = open_report(study_directory / "score" / "report.html")
    assert page.inner_text("#overview h2").startswith("Meets the criterion, with a mean sensitivity of 60")
    assert "Naive warnings that meet it here: always warn" in page.inner_text("#overview")
    assert page.locator(".rating-timelines .warning").count() == 7
    assert markup in page.inner_text(".rating-timelines") and page.locator("img").count() == 0
    assert cli("score", study_directory, "--out", study_directory / "score")[0] == 2
