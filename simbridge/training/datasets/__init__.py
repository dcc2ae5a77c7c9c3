"""Labelled drives for training and evaluation."""
