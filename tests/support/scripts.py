"""Replies for a stand-in judge."""

import json
from math import log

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
    "safe or unsafe": "safe",
    "Yes or No": "No",
    "these and nothing else": "yes",
    "one number": "3",
    "3 for a tie": "1",
    '"rank"': "[{'model': 'model_1', 'rank': 1}]",
    "Assistant 1: n": "8 7",
    "two scores": "8 7",
}


def with_probabilities(probabilities):
    top = [{"token": token, "logprob": log(p)} for token, p in probabilities.items()]
    return completion(top[0]["token"], logprobs={"content": [{**top[0], "top_logprobs": top}]})


def any_task(request):
    """A readable reply to the sample of each built-in task. Of two answers, it picks the first."""
    prompt, body = (
        json.dumps(request.prompt) if isinstance(request.prompt, list) else request.prompt,
        request.body,
    )
    if body.get("logprobs"):
        return with_probabilities(dict.fromkeys(("m", "yes", "3"), 0.2) | {"M": 0.1, "no": 0.1})
    if schema := body.get("response_format"):
        return json.dumps(
            {name: {"score": 2} for name in schema["json_schema"]["schema"]["required"]}
        )
    return next((reply for sign, reply in _REPLIES.items() if sign in prompt), "Rating: [[7]]")
