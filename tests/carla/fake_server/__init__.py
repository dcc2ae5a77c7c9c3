"""A server that the official clients accept. It has CARLA's protocol and known faults, not its physics."""
