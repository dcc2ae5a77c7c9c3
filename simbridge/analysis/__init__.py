"""Offline analysis of recorded drives: driving metrics, reaction times and DDAW scoring."""
