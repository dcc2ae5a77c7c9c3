from tests.analysis.run_fixtures import markup, simulated_run, study_directory, write_run  # noqa: F401
