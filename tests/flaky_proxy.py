"""Stands between S3's clients and its server: it delays, fails and counts their requests."""

import http.client
import random
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from csj_ray.storage import Location

ERRORS = {503: b"SlowDown", 403: b"AccessDenied"}


class FlakyProxy(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, bucket, delay=0.0, failing=0.0):
        super().__init__(("127.0.0.1", 0), _Handler)
        (self.target,) = parse_qs(urlsplit(bucket.origin).query)["endpoint_override"]
        self.uri = str(bucket).replace(self.target, f"127.0.0.1:{self.server_port}")
        self.bucket = Location.of(self.uri)
        self.delay, self.failing, self.status = delay, failing, 503
        self.only = None  # the one method that fails
        self.down_until, self.rng = 0.0, random.Random(0)
        self.requests = []  # (time, method, path, whether it was passed on)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def go_down(self, seconds):
        """Until then, every connection is cut without an answer."""
        self.down_until = time.time() + seconds

    def served(self, suffix=""):
        """The time and method of each request that reached the server."""
        return [(at, verb) for at, verb, path, ok in self.requests if ok and path.endswith(suffix)]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        proxy, body = self.server, self.read_body()
        is_down, fails = time.time() < proxy.down_until, proxy.rng.random() < proxy.failing
        path, fails = urlsplit(self.path).path, fails and proxy.only in (None, self.command)
        proxy.requests.append((time.time(), self.command, path, not (is_down or fails)))
        time.sleep(proxy.delay)
        if is_down:
            self.close_connection = True
        elif fails:
            error = b"<Error><Code>%s</Code></Error>" % ERRORS[proxy.status]
            self.answer(proxy.status, [("Content-Length", len(error))], error)
        else:
            server = http.client.HTTPConnection(proxy.target)
            own = ("expect", "transfer-encoding")
            headers = {k: v for k, v in self.headers.items() if k.lower() not in own}
            server.request(self.command, self.path, body, headers)
            reply = server.getresponse()
            self.answer(reply.status, reply.getheaders(), reply.read())
            server.close()

    do_DELETE = do_GET = do_HEAD = do_POST = do_PUT = relay

    def read_body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def answer(self, status, headers, body):
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() != "connection":
                self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass
