"""A TCP proxy on loopback, for cutting the connections between seam and a test's server."""

import contextlib
import socket
import threading
import time


class Proxy:
    def __init__(self, target_port: int):
        self.target_port = target_port  # may be changed, as a failover would
        self.accepted = 0
        self.refused = 0
        self.passed = 0  # bytes, in both directions
        self.rate: int | None = None  # bytes a second on each connection, to keep a copy in flight
        self._open = True
        self._budget: int | None = None
        self._sockets: set[socket.socket] = set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self) -> None:
        """Ends every connection. New ones are still taken."""
        for end in self._sockets.copy():
            _hang_up(end)

    def cut_after(self, size: int) -> None:
        """Cuts once, when so many more bytes have passed in either direction."""
        self._budget = size

    def down(self) -> None:
        """Ends every connection, and each new one until `up`."""
        self._open = False
        self.cut()

    def up(self) -> None:
        self._open = True

    def close(self) -> None:
        self.down()
        _hang_up(self._listener)
        self._listener.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(self._listener.accept()[0],), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with client, socket.socket() as server:
            self._sockets |= {client, server}
            if self._open and server.connect_ex(("127.0.0.1", self.target_port)) == 0:
                self.accepted += 1
                replies = threading.Thread(target=self._forward, args=(server, client), daemon=True)
                replies.start()
                self._forward(client, server)
                replies.join()
            else:
                self.refused += 1
            self._sockets -= {client, server}

    def _forward(self, origin: socket.socket, target: socket.socket) -> None:
        with contextlib.suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := origin.recv(4096 if self.rate else 65536):
                if (budget := self._budget) is not None:
                    self._budget = budget - len(data) if len(data) < budget else None
                    if len(data) >= budget:
                        target.sendall(data[:budget])
                        self.cut()
                        break
                target.sendall(data)
                self.passed += len(data)
                if rate := self.rate:
                    time.sleep(len(data) / rate)
        _hang_up(origin)
        _hang_up(target)


def _hang_up(end: socket.socket) -> None:
    with contextlib.suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
