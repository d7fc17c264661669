"""A stand-in for Anthropic's API, with its prompt cache and its batch jobs."""

import json

from support.servers import ChatServer, Received, Response

_FIELDS = {
    *("model", "messages", "system", "max_tokens", "temperature", "top_p", "stop_sequences"),
    *("thinking", "output_config", "anthropic_version"),
}


def refusal(status, kind, message):
    return Response(status, {"type": "error", "error": {"type": kind, "message": message}})


def message(text, stop_reason="end_turn", thinking=0, **usage):
    content = [{"type": "thinking", "thinking": "", "signature": "x"}] * bool(thinking)
    counts = {"input_tokens": 100, "output_tokens": thinking + len(text) // 4}
    return {
        "type": "message",
        "model": "claude-served",
        "content": content + [{"type": "text", "text": text}] * bool(text),
        "stop_reason": stop_reason,
        "usage": counts | {"output_tokens_details": {"thinking_tokens": thinking}} | usage,
    }


def blocks_of(body):
    return [*body.get("system", ()), *(b for one in body["messages"] for b in one["content"])]


def text_of(body):
    return "".join(block.get("text", "") for block in blocks_of(body))


class AnthropicServer(ChatServer):
    """`script` is a reply's text, a message, a Response, or a function of the request to one."""

    def __init__(self, script="Rating: [[7]]"):
        super().__init__(script)
        self.stored, self.usages, self.jobs, self.lines = set(), [], {}, []
        self.jobs_end = True
        self.on_create = lambda job: Response(200, job)

    def answer(self, request):
        route = request.path.partition("?")[0]
        if not route.startswith("/v1/messages/batches"):
            return self._reply(request)
        if request.method == "POST":
            return self.on_create(self._create(request.body["requests"]))
        if route.endswith("/batches"):
            return Response(200, {"data": [job for job, _ in reversed(self.jobs.values())]})
        job, rows = self.jobs[route.split("/")[4]]
        if route.endswith("/results"):
            return Response(200, "\n".join(json.dumps(self._result(row)) for row in rows))
        return Response(200, job | {"processing_status": "ended"} if self.jobs_end else job)

    def _create(self, rows):
        counts = {"processing": len(rows), "succeeded": 0}
        name = f"msgbatch_{len(self.jobs)}"
        job = {"id": name, "processing_status": "in_progress", "request_counts": counts}
        self.jobs[name] = (job, rows)
        return job

    def _result(self, row):
        self.lines.append(Received("POST", "", {}, json.dumps(row["params"]).encode()))
        response = self._reply(self.lines[-1])
        kind, name = ("succeeded", "message") if response.status == 200 else ("errored", "error")
        return {"custom_id": row["custom_id"], "result": {"type": kind, name: response.body}}

    def _reply(self, request):
        body = request.body
        problems = [f"{name}: Extra inputs are not permitted" for name in body.keys() - _FIELDS]
        if not body["messages"]:
            problems.append("messages: at least one message is required")
        if any(not block.get("text", "-").strip() for block in blocks_of(body)):
            problems.append("text content blocks must contain non-whitespace text")
        if problems:
            return refusal(400, "invalid_request_error", problems[0])
        marked, text = [], ""
        for block in blocks_of(body):
            text += block.get("text", "")
            marked += [text] * ("cache_control" in block)
        read = max((len(start) for start in marked if start in self.stored), default=0) // 4
        written = max(map(len, marked), default=0) // 4 - read
        said = self.script(request) if callable(self.script) else self.script
        self.stored.update(marked)  # only now, so calls that run side by side each pay to store
        if isinstance(said, str):
            usage = {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
            said = message(said, input_tokens=len(text) // 4 - read - written, **usage)
            self.usages.append(said["usage"])
        return Response(200, said) if isinstance(said, dict) else said
