"""CARLA as a backend: it simulates and renders the ego, while road, traffic and sensing stay ours."""
