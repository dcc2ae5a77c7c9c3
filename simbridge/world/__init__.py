"""The simulated world: road, vehicle dynamics, traffic and the ego's sensors."""
