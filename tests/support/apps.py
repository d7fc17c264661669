"""Questions, and a judge for the project that `init app` writes."""

import json
import re

import judgebench
from support.scripts import any_task, between


def questions(number=10, **columns):
    return [
        {"id": n, "question": f"Question {n}?", "reference": f"R{n}", **columns}
        for n in range(number)
    ]


def run(task=(), **options):
    return judgebench.run(task, **{"output": False, "quiet": True, "report": False, **options})


def help_desk_judge(request):
    """It finds "I do not know" incorrect, and "Go away" impolite."""
    prompt = request.prompt
    if schema := request.body.get("response_format"):
        verdict = {"analysis": "Noted.", "score": int("Go away" not in prompt)}
        return json.dumps(dict.fromkeys(schema["json_schema"]["schema"]["required"], verdict))
    if "[[correct]]" in prompt and "I do not know" in prompt:
        return "It gives no answer. [[incorrect]]"
    if "after a dash" in prompt:
        return "- The customer has a plan."
    return "[[faithful]]" if "[[faithful]]" in prompt else any_task(request)


def careful_desk_judge(request):
    """It also goes by the reference and the context, and so rejects the controls."""
    prompt = request.prompt
    if "[[correct]]" in prompt:
        [reference], [answer] = (between(tag, prompt) for tag in ("reference_answer", "answer"))
        is_right = reference.lower().removeprefix("it ").rstrip(".") in answer.lower()
        return "[[correct]]" if is_right else "It gives no answer. [[incorrect]]"
    if "after a dash" in prompt:
        plan = re.search(r"the \w+ plan", between("answer", prompt)[0])
        return f"- The customer has a plan: {plan[0]}" if plan else "None"
    if claims := between("claim", prompt):
        is_supported = claims[0].partition(": ")[2] in between("context", prompt)[0]
        return "[[supported]]" if is_supported else "[[unsupported]]"
    return help_desk_judge(request)
