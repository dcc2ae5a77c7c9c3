"""The virtual driver model: sleepiness, attention, facial signals and vehicle control."""
