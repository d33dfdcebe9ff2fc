"""A loopback file server that can simulate faults and implements part of the Hugging Face API."""

import hashlib
import json
import os
import socket
import threading
from collections import defaultdict
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from huggingface_hub import constants

from harness.data.downloads import transfer

HOST = "127.0.0.1"
COMMIT = "0123456789abcdef0123456789abcdef01234567"


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__((HOST, 0), Handler)
        self.url = f"http://{HOST}:{self.server_port}"
        self.files = {}  # by path
        self.redirects = {}
        # The faults for each path's next requests: ("cut", bytes to send), ("status", code) or
        # ("wait", (code, the value of Retry-After)).
        self.faults = defaultdict(list)
        self.ranges = "honoured"  # or "ignored", or "wrong"
        self.sends_length = True
        self.requests = []  # (path, headers) of each request

    def publish(self, repository, files, **card):
        """Add a data set to the mock hub. As on the real one, file URLs redirect to the content."""
        siblings = []
        for name, content in files.items():
            sha256 = hashlib.sha256(content).hexdigest()
            lfs = {"size": len(content), "sha256": sha256, "pointerSize": 134}
            siblings.append({"rfilename": name, "size": len(content), "lfs": lfs})
            self.redirects[f"/datasets/{repository}/resolve/{COMMIT}/{name}"] = f"/lfs/{name}"
            self.files[f"/lfs/{name}"] = content
        info = {"id": repository, "sha": COMMIT, "siblings": siblings, **card}
        self.files[f"/api/datasets/{repository}"] = json.dumps(info).encode()

    def starts(self, path):
        """Return the byte offset at which each request for `path` started."""
        return [_start(headers) for asked, headers in self.requests if asked == path]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, unquote(urlsplit(self.path).path)
        server.requests.append((path, self.headers))
        fault, amount = server.faults[path].pop(0) if server.faults[path] else (None, None)
        if fault == "status":
            return self.answer(amount)
        if fault == "wait":
            return self.answer(amount[0], {"Retry-After": amount[1]})
        if path in server.redirects:
            return self.answer(302, {"Location": server.redirects[path]})
        if path not in server.files:
            return self.answer(404, {"X-Error-Code": "RepoNotFound"})
        content, start = server.files[path], _start(self.headers)
        if not start or server.ranges == "ignored":
            return self.answer(200, {}, content, amount)
        if start >= len(content):
            return self.answer(416, {"Content-Range": f"bytes */{len(content)}"})
        start -= server.ranges == "wrong"
        span = f"bytes {start}-{len(content) - 1}/{len(content)}"
        return self.answer(206, {"Content-Range": span}, content[start:], amount)

    def answer(self, status, headers=None, body=b"", cut=None):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        if self.server.sends_length:
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        with suppress(ConnectionError):  # the client may disconnect early
            self.wfile.write(body[:cut])

    def log_message(self, *arguments):
        pass


def _start(headers):
    return int(headers.get("Range", "bytes=0-").removeprefix("bytes=").removesuffix("-"))


@contextmanager
def serving(monkeypatch):
    """Run a server that also acts as the hub, and block all other hosts while it runs."""
    resolve = socket.getaddrinfo

    def only_loopback(host, *arguments, **options):
        assert host == HOST, f"a test tried to reach {host}"
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(transfer, "RETRY_DELAYS", (0, 0))
    with Server() as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)  # for child processes
        # In this process huggingface_hub has already read the environment, so patch its constants.
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class Progress(dict):
    """A fake progress counter that records each bar's updates under its title."""

    def __call__(self, title):
        return lambda done, total: self.setdefault(title, []).append((done, total))


def visible_files(folder):
    """Return the content of each non-hidden file in `folder`, by relative path."""
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {
        name.as_posix(): (folder / name).read_bytes()
        for name in names
        if not any(step.startswith(".") for step in name.parts)
    }


def stored_bytes(folder):
    """Return the total size of the files in `folder`, including hidden ones."""
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
