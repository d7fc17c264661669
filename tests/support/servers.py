"""Real HTTP servers on loopback."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Response:
    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)


@dataclass
class Received:
    method: str
    path: str
    headers: dict
    content: bytes

    @property
    def body(self):
        return json.loads(self.content)

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def respond(self):
        content = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        response = self.server.owner.handle(Received(self.command, self.path, headers, content))
        if response is None:  # hang up without a word
            self.close_connection = True
            return
        body = response.body
        is_json = not isinstance(body, str | bytes)
        body = json.dumps(body) if is_json else body
        body = body.encode() if isinstance(body, str) else body
        self.send_response(response.status)
        kind = "application/json" if is_json else "text/html"
        for name, value in {
            "content-type": kind,
            "content-length": len(body),
            **response.headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_GET = do_POST = do_HEAD = respond

    def handle(self):
        with suppress(ConnectionError):  # the client was killed
            super().handle()

    def log_message(self, *_):
        pass


class _Listener(ThreadingHTTPServer):
    request_queue_size = 256


class Server:
    def __init__(self):
        self.requests = []
        self._listener = _Listener(("127.0.0.1", 0), _Handler)
        self._listener.owner = self
        self.address = f"http://127.0.0.1:{self._listener.server_port}"
        threading.Thread(target=self._listener.serve_forever, args=(0.01,), daemon=True).start()

    def handle(self, request):
        raise NotImplementedError

    def close(self):
        self._listener.shutdown()
        self._listener.server_close()


def completion(text, finish_reason="stop", model="judge-2026", usage=(100, 10), **choice):
    message = {"role": "assistant", "content": text}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason, **choice}],
        "usage": usage and {"prompt_tokens": usage[0], "completion_tokens": usage[1]},
    }


def padded(text, tokens):
    """The text, after enough words to take that many tokens."""
    return " and" * (tokens - len(text) // 4) + "\n" + text


def error(status, message="It went wrong.", headers=None, **fields):
    return Response(status, {"error": {"message": message, **fields}}, headers or {})


class ChatServer(Server):
    """`script` is a reply's text, a body, a Response, or a function of the request to one."""

    def __init__(self, script="Rating: [[7]]"):
        super().__init__()
        self.script = script
        self.url = f"{self.address}/v1"
        self.in_flight = self.most_in_flight = 0
        self.lock = threading.Lock()

    @property
    def prompts(self):
        return [request.prompt for request in self.requests]

    def handle(self, request):
        with self.lock:
            self.requests.append(request)
            request.number = len(self.requests)
            self.in_flight += 1
            request.in_flight = self.in_flight
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            return self.answer(request)
        finally:
            with self.lock:
                self.in_flight -= 1

    def answer(self, request):
        said = self.script(request) if callable(self.script) else self.script
        if isinstance(said, str):
            said = completion(said, usage=(len(request.content) // 4, 10))
        return Response(200, said) if isinstance(said, dict) else said


class FileServer(Server):
    def __init__(self, files):
        super().__init__()
        self.files = files

    def handle(self, request):
        self.requests.append(request)
        return (
            Response(200, self.files[request.path]) if request.path in self.files else Response(404)
        )
