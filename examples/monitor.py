"""A monitor for `simbridge run --monitor`: it raises microsleep after 1 s of eye closure."""

import sys

import zmq

socket = zmq.Context().socket(zmq.REP)
socket.bind(sys.argv[1] if len(sys.argv) > 1 else "tcp://127.0.0.1:5556")
print("Listening at", socket.last_endpoint.decode(), flush=True)
last_open_time_s = {}

while True:
    request = socket.recv_json()
    reply = {"version": 1, "type": "ok"}
    if request["type"] == "sample":
        vehicle, time_s, eye_openness = (
            request["vehicle"],
            request["time_s"],
            request["signals"]["eye_openness"],
        )
        if eye_openness is None or eye_openness > 0.2:  # A missing value does not count as closed.
            last_open_time_s[vehicle] = time_s
        is_microsleep = time_s - last_open_time_s.setdefault(vehicle, time_s) >= 1
        reply |= {"type": "state", "active": {"microsleep": 1} if is_microsleep else {}}
    socket.send_json(reply)
