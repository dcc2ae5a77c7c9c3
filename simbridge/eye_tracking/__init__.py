"""Camera face tracking, and eye-tracker input and output."""
