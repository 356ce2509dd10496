"""Serve the site on loopback, and tell open pages when to reload and what the server's status is."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Condition, Thread
from typing import Any, BinaryIO
from urllib.parse import urlsplit

import orjson

from claimbook.errors import UsageError

_LOOPBACK = "127.0.0.1"
_STATUS_PATH, _SCRIPT_PATH = "/.claimbook/status/", "/.claimbook/live_reload.js"
_POLL_TIMEOUT = 20
_CHARSET_TAG = b'<meta charset="utf-8">'
_UNBUILT_PAGE = b"<!doctype html>" + _CHARSET_TAG + b"<title>Page not found</title><p>The site has not been built yet."


def _make_version() -> str:
    return os.urandom(8).hex()


@dataclass(frozen=True)
class ServerStatus:
    """What live_reload.js polls for."""

    error: str = ""
    """Why the site could not be updated."""
    message: str = ""
    """What the server is running or waiting for."""
    site_version: str = field(default_factory=_make_version)
    version: str = field(default_factory=_make_version)


class Server(ThreadingHTTPServer):
    """Serves the files of `directory`, which may be reassigned, on `port`; port 0 selects a free one.

    Raises:
        UsageError: `port` is invalid or in use.
    """

    request_queue_size = 64

    def __init__(self, directory: Path, port: int) -> None:
        self.directory, self.status = directory, ServerStatus()
        self._status_changed = Condition()
        try:
            super().__init__((_LOOPBACK, port), _RequestHandler)
        except (OSError, OverflowError) as error:
            cause = getattr(error, "strerror", None) or "it is not between 0 and 65535"
            raise UsageError(f"cannot serve on port {port}: {cause}. Choose another with --port.") from None
        self.url = f"http://{_LOOPBACK}:{self.server_port}/"

    def reload_pages(self) -> None:
        """Make every open page reload."""
        self.update_status(site_version=_make_version())

    def update_status(self, **changes: str) -> None:
        """Set the fields of `ServerStatus` that `changes` names, and notify the open pages if any differs."""
        with self._status_changed:
            if (status := replace(self.status, **changes)) != self.status:
                self.status = replace(status, version=_make_version())
                self._status_changed.notify_all()

    def wait_for_status(self, client_version: str) -> ServerStatus:
        """Return the status once its version differs from `client_version`, or after a timeout."""
        with self._status_changed:
            self._status_changed.wait_for(lambda: self.status.version != client_version, _POLL_TIMEOUT)
            return self.status

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Ignore ConnectionError: a browser closes its connection whenever it leaves a page."""
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _RequestHandler(SimpleHTTPRequestHandler):
    server: Server

    def send_head(self) -> io.BytesIO | BinaryIO | None:
        # Another site can resolve its own name to loopback (DNS rebinding), but cannot change the Host header.
        if self.headers.get("Host", "").partition(":")[0].lower() not in (_LOOPBACK, "localhost"):
            self.send_error(HTTPStatus.FORBIDDEN, f"Open the site at {self.server.url}")
            return None
        request_path = urlsplit(self.path).path
        if request_path.startswith(_STATUS_PATH):
            status = self.server.wait_for_status(request_path.removeprefix(_STATUS_PATH))
            return self._send_content(HTTPStatus.OK, orjson.dumps(status), ".json")
        if request_path == _SCRIPT_PATH:
            return self._send_content(HTTPStatus.OK, Path(__file__).with_name("live_reload.js").read_bytes(), ".js")
        # The version is read before the file, so that a page is never older than its version.
        script = (
            f'<script src="{_SCRIPT_PATH}" data-site-version="{self.server.status.site_version}"></script>'.encode()
        )
        self.directory = str(self.server.directory)
        try:
            file = self._resolve_file(is_directory=request_path.endswith("/"))
            content = file.read_bytes()
        except (OSError, ValueError):
            return self._send_content(HTTPStatus.NOT_FOUND, self._read_not_found_page() + script, ".html")
        return self._send_content(HTTPStatus.OK, content + (script if file.suffix == ".html" else b""), file.suffix)

    def _resolve_file(self, *, is_directory: bool) -> Path:
        file = Path(self.translate_path(self.path), "index.html" if is_directory else "").resolve()
        if any(part.startswith(".") for part in file.relative_to(Path(self.directory).resolve()).parts):
            raise FileNotFoundError(file)
        return file

    def _read_not_found_page(self) -> bytes:
        try:
            page = Path(self.directory, "404.html").read_bytes()
        except OSError:
            return _UNBUILT_PAGE
        return page.replace(_CHARSET_TAG, _CHARSET_TAG + b'<base href="/">', 1)

    def _send_content(self, status: HTTPStatus, content: bytes, suffix: str) -> io.BytesIO:
        self.send_response(status)
        self.send_header("Content-Type", self.guess_type(f"file{suffix or '.txt'}"))
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        return io.BytesIO(content)

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing."""


@contextmanager
def run_server(directory: Path, port: int) -> Iterator[Server]:
    """Serve `directory` on `port` from a background thread, for the duration of the context.

    Raises:
        UsageError: `port` is invalid or in use.
    """
    with Server(directory, port) as server:
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
