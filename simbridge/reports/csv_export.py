"""Export the results of a run or a suite as CSV."""

from pathlib import Path

import polars as pl

from simbridge.analysis.run_data import RunData
from simbridge.core.signal_ranges import CONTEXT_FIELD_BY_COLUMN
from simbridge.recording.parquet_file import scan_table
from simbridge.recording.run_directory import ROAD_FILE_NAME
from simbridge.recording.suite_results import is_suite_directory, read_suite_results
from simbridge.reports.csv_writer import write_csv_tables


def export_results(directory: Path, output_directory: Path) -> list[Path]:
    """Write each table of the run or suite in `directory`, and a run's road, to `output_directory`.

    Returns:
        The paths of the new files. No existing file is overwritten.
    """
    if is_suite_directory(directory):
        return _export_suite(directory, output_directory)
    return _export_run(directory, output_directory)


def _export_suite(directory: Path, output_directory: Path) -> list[Path]:
    results = read_suite_results(directory)
    tables = {name: scan_table(directory / f"{name}.parquet") for name in ("summary", "events")}
    for name in ("checks", "comparisons", "changes"):
        if rows := results[name]:
            tables[name] = pl.DataFrame(rows, infer_schema_length=None).drop("failures", strict=False).lazy()
    return write_csv_tables(output_directory, tables)


def _export_run(directory: Path, output_directory: Path) -> list[Path]:
    data = RunData(directory)
    # The context becomes constant columns, so that replaying signals.csv gives the same estimates.
    context_columns = {
        name: pl.lit(value)
        for name, field in CONTEXT_FIELD_BY_COLUMN.items()
        if (value := data.run.info["context"].get(field)) is not None and value is not False
    }
    road_path = directory / ROAD_FILE_NAME
    should_copy_road = road_path.is_file() and output_directory.resolve() != directory.resolve()
    return write_csv_tables(
        output_directory,
        {
            "signals": data.signals.with_columns(**context_columns),
            "estimates": data.run.scan("estimates"),
            "events": data.events,
            "summary": pl.DataFrame([data.run.summary]),
            "intervals": data.compute_interval_metrics(),
            "reactions": data.compute_reaction_times(),
        },
        extra_files={ROAD_FILE_NAME: road_path.read_bytes()} if should_copy_road else None,
    )
