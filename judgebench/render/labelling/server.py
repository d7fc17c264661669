"""Serve a label sheet on loopback, to its own page alone."""

import json
import secrets
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Lock
from typing import Any

from judgebench.errors import InputError, JudgebenchError
from judgebench.render import static
from judgebench.render.labelling.sheet import ChangedElsewhere, LabelSheet

_HOST = "127.0.0.1"
_LONGEST_BODY = 100_000


class LabelServer(ThreadingHTTPServer):
    """Another site, or another user of the machine, lacks the secret in the address. A request
    must also name this host, which defeats DNS rebinding, and come from this page.
    """

    def __init__(self, sheet: LabelSheet, port: int) -> None:
        try:
            super().__init__((_HOST, port), _Handler)
        except (OSError, OverflowError) as error:
            raise InputError(
                f"cannot listen on port {port} ({error}). Choose another --port."
            ) from None
        self.sheet, self.lock = sheet, Lock()
        self.secret = secrets.token_urlsafe(24)
        script = static.source("texts.js", "conversation.js", "label.js")
        self.policy = static.policy(script.encode(), connect="'self'") + "; frame-ancestors 'none'"
        style = static.source("shared.css", "label.css")
        self.page = static.template("label.html").render(script=script, style=style)

    @property
    def url(self) -> str:
        return f"http://{_HOST}:{self.server_port}/{self.secret}/"


class _Handler(BaseHTTPRequestHandler):
    server: LabelServer
    timeout = 30

    def do_GET(self) -> None:
        route = self._route()
        if route == "":
            self._send(HTTPStatus.OK, self.server.page, "text/html")
        elif route is not None:
            self._answer(route, None)

    def do_POST(self) -> None:
        if (route := self._route()) is None:
            return
        length = self.headers.get("Content-Length", "")
        is_json = self.headers.get("Content-Type") == "application/json"
        if not (is_json and length.isdecimal() and int(length) <= _LONGEST_BODY):
            self._send(HTTPStatus.BAD_REQUEST, "A label is a short JSON object.")
        else:
            self._answer(route, self.rfile.read(int(length)))

    def _route(self) -> str | None:
        """The path after the secret, or None once the request has been refused."""
        host = self.headers.get("Host", "")
        secret, _, route = self.path.removeprefix("/").partition("/")
        # Any port will do, so that the page works through an SSH tunnel.
        is_ours = (
            host.partition(":")[0] in (_HOST, "localhost")
            and self.headers.get("Origin", f"http://{host}") == f"http://{host}"
            and self.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
            and secrets.compare_digest(secret.encode(), self.server.secret.encode())
        )
        if is_ours:
            return route
        self._send(HTTPStatus.FORBIDDEN, "Open the address that `judgebench label` printed.")
        return None

    def _answer(self, route: str, body: bytes | None) -> None:
        """Any status but OK means that nothing was saved, so saving is the last step."""
        sheet = self.server.sheet
        try:
            with self.server.lock:
                sheet.reload()
                if route == "state" and body is None:
                    reply: dict[str, Any] = {"rater": sheet.rater, "task": sheet.purpose}
                else:
                    reply = sheet.view(index := _index(route))
                    if body is not None:
                        _save(sheet, index, json.loads(body))
                    reply |= sheet.labels(index)
                reply["done"] = sheet.done
        except (ValueError, LookupError, TypeError):
            self._send(HTTPStatus.BAD_REQUEST, "There is no such case or label.")
        except ChangedElsewhere as error:
            self._send(HTTPStatus.CONFLICT, str(error))
        except JudgebenchError as error:
            self._send(HTTPStatus.INTERNAL_SERVER_ERROR, str(error))
        else:
            self._send(HTTPStatus.OK, json.dumps(reply), "application/json")

    def _send(self, status: HTTPStatus, text: str, kind: str = "text/plain") -> None:
        body = text.encode("utf-8", "replace")
        self.send_response(status)
        for name, value in {
            "Content-Type": f"{kind}; charset=utf-8",
            "Content-Length": str(len(body)),
            "Content-Security-Policy": self.server.policy,
            "Cross-Origin-Resource-Policy": "same-origin",
            "Cross-Origin-Opener-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
            "Referrer-Policy": "same-origin",
            "Cache-Control": "no-store",
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def handle(self) -> None:
        with suppress(ConnectionError):  # the tab was closed
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """Nothing is logged: each line would hold the secret."""


def _save(sheet: LabelSheet, index: int, change: dict[str, Any]) -> None:
    """A change has a `note`, a `number` or an `option`, which is null to withdraw the label.

    With `seen`, it is made only if what it replaces is still that.
    """

    def seen(now: str | None) -> bool:
        return bool(change.get("seen", now) == now)

    ask = sheet.ask(index, _index(change["ask"]))
    if isinstance(note := change.get("note"), str):
        sheet.save_note(index, ask, note.strip(), seen)
    elif ask.accepts(change.get("number")):
        sheet.save(index, ask, change["number"], seen)
    elif change["option"] is None:
        sheet.save(index, ask, None, seen)
    else:
        sheet.save(index, ask, ask.values[_index(change["option"])], seen)


def _index(value: object) -> int:
    if not str(value).isdecimal():
        raise ValueError(value)
    return int(str(value))
