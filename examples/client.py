"""A client of `simbridge serve`: two minutes of weaving, with a long eye closure. It needs only pyzmq."""

import math
import sys

import zmq

socket = zmq.Context().socket(zmq.REQ)
socket.rcvtimeo, socket.linger = 10_000, 0
socket.connect(sys.argv[1] if len(sys.argv) > 1 else "tcp://127.0.0.1:5555")


def send_request(message_type, **fields):
    socket.send_json({"version": 1, "type": message_type, "vehicle": "car", **fields})
    reply = socket.recv_json()
    if reply["type"] == "error":
        sys.exit(reply["message"])
    return reply


send_request("start", context={"vehicle_width_m": 1.9})
for step in range(120 * 50):
    time_s = step / 50
    eye_openness = 0.0 if 90 <= time_s < 92 else 1.0
    signals = {
        "speed_mps": 28.0,
        "lateral_offset_m": 0.5 * math.sin(time_s / 3),
        "eye_openness": eye_openness,
    }
    state = send_request("sample", time_s=time_s, signals=signals)
    for event in state["events"]:
        print(f"{event['time_s']:.1f} s: {event['kind']}")
print("mean p_drowsy:", send_request("end")["summary"].get("mean_p_drowsy"))
