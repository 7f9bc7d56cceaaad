"""A reverse proxy on loopback that serves another server under a path prefix."""

import threading
from contextlib import suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PREFIX = "/tools/memory"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if not self.path.startswith(f"{PREFIX}/"):
            self.send_error(404)
            return
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        behind = HTTPConnection("127.0.0.1", self.server.behind)
        headers = {**self.headers, "X-Forwarded-For": "192.0.2.1"}
        with suppress(BrokenPipeError):
            try:
                behind.request(self.command, self.path.removeprefix(PREFIX), body, headers)
                answer = behind.getresponse()
                content = answer.read()
            except OSError:
                self.send_error(502)
                return
            self.send_response(answer.status)
            for name, value in answer.getheaders():
                if name.lower() not in ("transfer-encoding", "date", "server"):
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    do_POST = do_GET

    def log_message(self, *_):
        pass


def serve_proxy(port):
    proxy = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    proxy.behind, proxy.url = port, f"http://127.0.0.1:{proxy.server_port}{PREFIX}"
    threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
    return proxy
