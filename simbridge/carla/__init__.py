"""The CARLA bridge: CARLA as a backend, and the monitor attached to another client's simulation.

CARLA's client runs in a child process (`client_program`), so that its version and its Python are
independent of ours, and so that an abort in it cannot lose a recording.
"""
