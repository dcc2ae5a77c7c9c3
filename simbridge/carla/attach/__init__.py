"""Attach mode: the monitor watches one vehicle in a simulation that another client runs."""
