"""A small agent, traced by a real instrumentation: python traced_app.py KIND FILE"""

import json
import os
import sys
from contextlib import nullcontext

from openai import InternalServerError, OpenAI
from opentelemetry.exporter.otlp.json.file import FileSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "SPAN_ONLY"
kind, file = sys.argv[1:]
if kind == "genai":
    from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor
else:
    from openinference.instrumentation.openai import OpenAIInstrumentor

provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(FileSpanExporter(file)))
OpenAIInstrumentor().instrument(tracer_provider=provider)
tracer, client = provider.get_tracer("app"), OpenAI(api_key="none", max_retries=0)
DEPTHS = {"north": "2.4 metres", "south": "1.1 metres", "east": "3.7 metres"}
TOOL = {
    "name": "pond_depth",
    "description": "Looks in the survey.",
    "parameters": {"type": "object"},
}


def answer(messages, question, has_span=True):
    messages.append({"role": "user", "content": question})
    with tracer.start_as_current_span("POST /chat") if has_span else nullcontext():
        while True:
            tools = [{"type": "function", "function": TOOL}]
            reply = client.chat.completions.create(model="app", messages=messages, tools=tools)
            said = reply.choices[0].message
            messages.append(said.model_dump(exclude_none=True))
            if not said.tool_calls:
                return
            for call in reversed(said.tool_calls):
                depth = DEPTHS[json.loads(call.function.arguments)["pond"]]
                messages.append({"role": "tool", "tool_call_id": call.id, "content": depth})


chat = [{"role": "system", "content": "You work at the park."}]
answer(chat, "How deep are the north and south ponds?")
answer(chat, "And the east one?")
answer([], "Is the south pond shallow?", has_span=False)
with tracer.start_as_current_span("GET /health"):
    pass
try:
    answer([], "Crash now.")
except InternalServerError:
    provider.shutdown()
