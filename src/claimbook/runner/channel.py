"""Messages between processes: lines of JSON from a check to its supervisor, and pickles to and from a fork server."""

import json
import pickle
import socket
from collections.abc import Sequence
from threading import RLock
from typing import Any, Protocol

SOCKET_VARIABLE = "CLAIMBOOK_SOCKET"
SEED_VARIABLE = "CLAIMBOOK_SEED"
PAUSE_PATH, RESUME_PATH = "/dev/null/claimbook-pause", "/dev/null/claimbook-resume"
"""A thread probes these paths, which the tracer sees, before and after accesses that are not the check's own."""


class MessageSink(Protocol):
    """The receiver of a process's messages. Each kind names an `on_<kind>` method of `TaskLog`."""

    def send_message(self, kind: str, *arguments: Any) -> None:
        """Send a message without waiting."""

    def send_request(self, kind: str, *arguments: Any) -> Any:
        """Send a message, wait until it has been handled, and return the reply."""


class Channel:
    """The process's end of a connection. Messages are not buffered, so a crash loses none."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._lock = RLock()

    @classmethod
    def connect_to(cls, socket_path: str) -> "Channel":
        """Return a new connection to the supervisor that listens at `socket_path`."""
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(None)
        connection.connect(socket_path)
        return cls(connection)

    def send_message(self, kind: str, *arguments: Any) -> None:
        with self._lock:
            self._connection.sendall(encode_line([kind, False, arguments]))

    def send_request(self, kind: str, *arguments: Any) -> Any:
        with self._lock:
            self._connection.sendall(encode_line([kind, True, arguments]))
            reply = b""
            while not reply.endswith(b"\n"):
                if not (data := self._connection.recv(1 << 16)):
                    raise ConnectionError("claimbook's supervisor closed the connection")
                reply += data
        return json.loads(reply)

    def close(self) -> None:
        self._connection.close()


def encode_line(value: Any) -> bytes:
    """Return `value` as one line of JSON."""
    return json.dumps(value).encode() + b"\n"


def send_object(connection: socket.socket, value: object, descriptors: Sequence[int] = ()) -> None:
    """Send the pickled `value`, and duplicates of `descriptors`."""
    data = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    socket.send_fds(connection, [len(data).to_bytes(8)], descriptors)
    connection.sendall(data)


def receive_object(connection: socket.socket) -> tuple[Any, list[int]]:
    """Return the value and the descriptors of the next `send_object`.

    Raises:
        EOFError: If the other end has closed the connection.
    """
    header, descriptors, _, _ = socket.recv_fds(connection, 8, 1)
    data = bytearray(int.from_bytes(header))
    remaining = memoryview(data)
    while remaining and (count := connection.recv_into(remaining)):
        remaining = remaining[count:]
    if not header or remaining:
        raise EOFError
    return pickle.loads(data), descriptors
