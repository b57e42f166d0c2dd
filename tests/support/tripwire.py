"""Keeping the unit tests off the network."""

import os
import socket
import socketserver
import threading


class Tripwire(socketserver.TCPServer):
    """A tripwire refuses each attempt to use the network, loopback too, and notes it in `attempts`.

    In this process it replaces the socket calls. To other processes it is a proxy that hangs up.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _HangUp)
        self.attempts = []
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def arm(self, monkeypatch):
        self.attempts.clear()
        monkeypatch.setattr(socket, "getaddrinfo", lambda host, *_, **__: self._refuse(host))
        for method in ("connect", "connect_ex"):
            monkeypatch.setattr(socket.socket, method, lambda _, address: self._refuse(address))
        for name in list(os.environ):
            if name.lower().endswith("_proxy"):
                monkeypatch.delenv(name)
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{self.server_address[1]}")

    def close(self):
        self.shutdown()
        self.server_close()

    def _refuse(self, target):
        self.attempts.append(target)
        raise ConnectionRefusedError(f"a unit test may not connect to {target}")


class _HangUp(socketserver.StreamRequestHandler):
    timeout = 5

    def handle(self):
        self.server.attempts.append(self.rfile.readline().decode(errors="replace").strip())
