"""Streams a reply that states no length. With the argument `cut`, it exits at once on SIGTERM."""

import os
import signal
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Slow(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        time.sleep(3)
        self.wfile.write(b"done")


signal.signal(signal.SIGTERM, lambda *_: os._exit(0) if "cut" in sys.argv else sys.exit())
ThreadingHTTPServer.daemon_threads = False
with ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Slow) as server:
    server.serve_forever()
