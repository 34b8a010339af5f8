"""A loopback relay that can be slowed, to keep a large transfer in flight, and cut."""

import contextlib
import socket
import threading
import time

_PIECE = 1 << 16


class Proxy:
    """Listens on `port`, and passes each connection on to 127.0.0.1:`onward`."""

    def __init__(self, onward):
        #: Bytes a second each way on each connection, or None for no limit.
        self.rate = None
        #: The bytes passed on so far, both ways.
        self.carried = 0
        self._onward = onward
        self._sockets = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, name="proxy", daemon=True).start()

    def drop(self):
        """Cut every connection. New ones are still taken."""
        while self._sockets:
            _hang_up(self._sockets.pop())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        _hang_up(self._listener)
        self._listener.close()
        self.drop()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._join, args=[client], name="proxy", daemon=True).start()

    def _join(self, client):
        with (
            client,
            contextlib.suppress(OSError),
            socket.create_connection(("127.0.0.1", self._onward)) as server,
        ):
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._sockets.append(end)
            back = threading.Thread(target=self._pass, args=[server, client], name="proxy", daemon=True)
            back.start()
            self._pass(client, server)
            back.join()

    def _pass(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(_PIECE):
                self.carried += len(data)
                sink.sendall(data)
                if rate := self.rate:
                    time.sleep(len(data) / rate)
        _hang_up(sink)


def _hang_up(end):
    with contextlib.suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
