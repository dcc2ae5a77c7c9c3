"""ZeroMQ and Lab Streaming Layer interfaces: the monitor service, its client, and live data streams."""
