"""Unit conversion factors."""

KPH_PER_MPS = 3.6
