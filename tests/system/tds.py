"""Enough of SQL Server's protocol for a client to log in, and to get 42 for any command."""

import socketserver
import struct
import threading
import time
from contextlib import contextmanager

REPLY, LOGIN, PRELOGIN = 4, 16, 18
HEADER = struct.Struct(">BBH4x")
DONE = struct.pack("<BHHQ", 0xFD, 0, 0, 0)

# A version, and that encryption is not supported.
GREETING = struct.pack(">BHHBHHB", 0, 11, 6, 1, 17, 1, 0xFF) + bytes([16, 0, 0, 0, 0, 0, 2])

# A collation, and the acceptance of version 7.4 by a server without a name.
WELCOME = bytes.fromhex("e3 0800 07 05 0904d00034 00  ad 0a00 01 74000004 00 10000000") + DONE

# One nameless column of type int, and one row.
ANSWER = struct.pack("<BHIHBB", 0x81, 1, 0, 0, 0x38, 0) + struct.pack("<Bi", 0xD1, 42) + DONE


@contextmanager
def server(seconds):
    """Yields its port. Each command takes that long."""

    class Client(socketserver.StreamRequestHandler):
        def handle(self):
            while header := self.rfile.read(HEADER.size):
                kind, status, size = HEADER.unpack(header)
                self.rfile.read(size - HEADER.size)
                if status & 1:  # the message's last packet
                    reply = {PRELOGIN: GREETING, LOGIN: WELCOME}.get(kind, ANSWER)
                    time.sleep(seconds * (reply is ANSWER))
                    self.wfile.write(HEADER.pack(REPLY, 1, HEADER.size + len(reply)) + reply)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Client) as listener:
        listener.daemon_threads = True
        threading.Thread(target=listener.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield listener.server_address[1]
        finally:
            listener.shutdown()
