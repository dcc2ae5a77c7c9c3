import json

import pytest
import zmq

from simbridge.messaging.sockets import connect_socket


class JsonClient:
    """A REQ socket that uses the standard library's JSON, independently of simbridge's protocol module."""

    def __init__(self, socket):
        self.socket = socket
        socket.rcvtimeo = 30_000

    def send_frames(self, *frames):
        self.socket.send_multipart(frames)
        return json.loads(self.socket.recv(), parse_constant=pytest.fail)

    def send_request(self, message_type, **fields):
        return self.send_frames(json.dumps({"version": 1, "type": message_type, **fields}).encode())

    def send_sample(self, time_s, vehicle="ego", **signals):
        return self.send_request("sample", vehicle=vehicle, time_s=time_s, signals=signals)


@pytest.fixture
def connect_client(stack):
    def create_client(address, key_directory=None):
        return JsonClient(stack.enter_context(connect_socket(zmq.REQ, address, key_directory)))

    return create_client
