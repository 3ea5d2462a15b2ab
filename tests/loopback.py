"""A web server on this machine that serves one file, and can misbehave as real ones do."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        site.ranges_asked.append(self.headers.get("Range"))
        start = 0
        unchanged = not site.honours_if_range or self.headers.get("If-Range", site.etag) == site.etag
        if "Range" in self.headers and site.honours_range and unchanged:
            start = int(self.headers["Range"].removeprefix("bytes=").removesuffix("-"))
        if site.error or start >= len(site.body):
            return self.send_error(site.error or 416)
        self.send_response(206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(site.body) - 1}/{len(site.body)}")
        if site.etag:
            self.send_header("ETag", site.etag)
        self.send_header("Content-Length", str(len(site.body) - start))
        self.end_headers()
        cut_at, site.cut_at = site.cut_at, None
        self.wfile.write(site.body[start:cut_at])

    def log_message(self, *_):
        pass


class Site(HTTPServer):
    body = b""
    etag = '"first"'
    error = None
    cut_at = None  # the byte at which the next answer breaks off
    honours_range = honours_if_range = True

    def handle_error(self, *_):
        """A client may hang up on an answer that it does not want."""


@contextmanager
def serve(monkeypatch, cache):
    monkeypatch.setenv("SFXEVAL_CACHE", str(cache))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Site(("127.0.0.1", 0), Handler) as site:
        site.url, site.ranges_asked = f"http://127.0.0.1:{site.server_port}/file", []
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield site
        finally:
            site.shutdown()
