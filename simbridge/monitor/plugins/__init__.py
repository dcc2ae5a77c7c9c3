"""Plug-ins: a user's own alerts, estimates and vehicle commands, computed for a whole batch at once."""
