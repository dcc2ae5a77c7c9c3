"""Import third-party logs as simbridge signals."""

from simbridge.log_import.reader import ImportedLog, read_log

__all__ = ["ImportedLog", "read_log"]
