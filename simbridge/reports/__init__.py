"""HTML reports of runs, suites and scores, and CSV export."""
