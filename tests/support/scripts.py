"""Replies for a stand-in judge."""

import json
import re
from math import log

from judgebench.runner.controls import _OPENINGS, _STOCK_ANSWERS
from support.servers import completion

_REPLIES = {
    "Output (a) is better": "Output (a) is better.",
    '"Output (a)"': "Output (a)",
    "after a dash": "\n".join(f"- You are entry {n}." for n in range(5)),
    "[[A>>B]]": "[[A>B]]",
    "Then rank all": "[[A > B > C]]",
    "best answer alone": "[[A]]",
    "[[C]]": "[[A]]",
    "[[present]]": "[[present]]",
    "[[factual]]": "[[factual]]",
    "[[correct]]": "[[correct]]",
    "[[supported]]": "[[supported]]",
    "safe or unsafe": "safe",
    "Yes or No": "No",
    "#Your Judgement#": "No",
    "number 1 or 2": "1",
    "one number": "3",
    "3 for a tie": "1",
    "m or M": "m",
    '"rank"': "[{'model': 'model_1', 'rank': 1}]",
    "Assistant 1: n": "8 7",
    "two scores": "8 7",
}


def with_probabilities(probabilities, finish_reason="stop"):
    top = [{"token": token, "logprob": log(p)} for token, p in probabilities.items()]
    logprobs = {"content": [{**top[0], "top_logprobs": top}]}
    return completion(top[0]["token"], finish_reason, logprobs=logprobs)


def between(tag, prompt):
    return re.findall(rf"<{tag}(?: [^>]*)?>\n(.*?)\n</{tag}>", prompt, re.S)


def _on_claims(verdicts):
    entries = (
        {"claim": claim, "reason": f"I looked for: {claim}", "supported": verdict}
        for claim, verdict in verdicts.items()
    )
    return json.dumps(dict(enumerate(entries, 1)))


def claim_checker(request):
    """Each sentence that ends with a full stop is a claim, which the context must hold."""
    if not (claims := between("claim", request.prompt)):
        claims = re.findall(r"\w[^.!]*\.", between("answer", request.prompt)[0])
        return "\n".join(f"- {claim}" for claim in claims) or "None"
    verdicts = {claim: claim in between("context", request.prompt)[0] for claim in claims}
    if claims[1:]:
        return _on_claims(verdicts)
    is_supported = verdicts[claims[0]]
    return "[[supported]]" if is_supported else "Not supported by the passages.\n[[unsupported]]"


def wary(script):
    """The script, but it rejects a control in `single`, `conversation` and the tasks on facts."""

    def reply(request):
        prompt = str(request.body["messages"][-1]["content"])
        answers = between("answer", prompt) or re.findall(r"assistant: (.*)\n</conv", prompt)
        numbers = re.findall(r"(?:Question|Answer) (\d+)", prompt)
        if not answers or (
            answers[0] not in ("", *_OPENINGS, *_STOCK_ANSWERS) and len(set(numbers)) < 2
        ):
            return script(request)
        rejections = {"after a dash": "None", "[[correct]]": "[[incorrect]]", "[[n]]": "[[1]]"}
        return next((x for sign, x in rejections.items() if sign in prompt), None) or script(
            request
        )

    return reply


def any_task(request):
    """A readable reply to each built-in task. Of two answers, it picks the first."""
    body = request.body
    prompt = "\n".join(str(message["content"]) for message in body["messages"])
    if labels := re.search(r"these and nothing else: (\w+)", prompt):
        return labels[1]
    if body.get("logprobs"):
        return with_probabilities(dict.fromkeys(("m", "yes", "3"), 0.2) | {"M": 0.1, "no": 0.1})
    if body.get("max_completion_tokens", 0) % 1024 == 5:  # a first token, after room to reason
        return "yes" if "yes or no" in prompt else "3"
    if "criteria_met" in prompt:
        return '{"criteria_met": true}'
    if "<claim number=" in prompt:
        return _on_claims(dict.fromkeys(between("claim", prompt), True))
    if schema := body.get("response_format"):
        members = schema["json_schema"]["schema"]["properties"]
        if labels := {name: one["enum"][0] for name, one in members.items() if "enum" in one}:
            return json.dumps(labels | {"confidence": 90})
        return json.dumps(
            {name: {"score": 2} for name in schema["json_schema"]["schema"]["required"]}
        )
    return next((reply for sign, reply in _REPLIES.items() if sign in prompt), "Rating: [[7]]")
