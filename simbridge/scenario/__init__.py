"""The scenario schema (the validated, immutable description of a drive) and its loader."""
