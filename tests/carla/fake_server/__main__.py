"""Serve on two free loopback ports, print the first, and exit when standard input closes.

Arguments: the CARLA version to imitate, and the interpreter of the official client that builds the mesh.
"""

import asyncio
import os
import sys
import threading

import msgpack

from tests.carla.fake_server.simulator import ProcedureError, Simulator


class RpcProtocol(asyncio.Protocol):
    def __init__(self, simulator):
        self.simulator = simulator
        self.requests = msgpack.Unpacker()

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.requests.feed(data)
        for *header, name, (_, *arguments) in self.requests:
            # As in CARLA, the version is answered even while the game thread hangs.
            if self.simulator.is_frozen and not name.startswith(("version", "fake_")):
                continue
            self.simulator.call_counts[name] += 1
            result = self.call_procedure(name, arguments)
            if len(header) == 2:  # A notification has no message id, and gets no reply.
                self.transport.write(msgpack.packb([1, header[1], None, result]))

    def call_procedure(self, name, arguments):
        try:
            value = getattr(self.simulator, name)(*arguments)
        except ProcedureError as error:
            return [[0, [str(error)]]]
        if name == "apply_batch":
            return value
        return [[False]] if value is None else [[1, value]]


class StreamProtocol(asyncio.Protocol):
    def __init__(self, simulator):
        self.simulator = simulator
        self.subscribers = []

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.subscribers = self.simulator.subscribers[int.from_bytes(data, "little")]
        self.subscribers.append(self.transport)

    def connection_lost(self, _error):
        if self.transport in self.subscribers:
            self.subscribers.remove(self.transport)


async def run_server(version, client_python):
    simulator, loop = Simulator(version, client_python), asyncio.get_running_loop()
    rpc_server = await loop.create_server(lambda: RpcProtocol(simulator), "127.0.0.1", 0)
    stream_server = await loop.create_server(lambda: StreamProtocol(simulator), "127.0.0.1", 0)
    simulator.stream_port = stream_server.sockets[0].getsockname()[1]
    print(rpc_server.sockets[0].getsockname()[1], flush=True)
    await simulator.run_asynchronously()


def exit_with_parent():
    sys.stdin.read()
    os._exit(0)


threading.Thread(target=exit_with_parent, daemon=True).start()
asyncio.run(run_server(*sys.argv[1:]))
