"""Runs with planted faults, and a judge that drafts and marks them from its prompts alone."""

import json
import re
from random import Random

import judgebench
from judgebench.testing import ScriptedJudge

FIVE = {"units": 0.35, "refusal": 0.25, "citation": 0.15, "language": 0.10, "length": 0.05}
"""Each theme's share of the failures. A tenth have a fault of their own, which is no theme."""


def script(prompt):
    """An answer's faults are written in it, as `fault:units`."""
    if "List the themes" in prompt:
        seen = re.findall(r"fault:(\w+)", prompt)
        return "\n".join(f"- {name}: It has that fault." for name in dict.fromkeys(seen))
    if "<theme number" in prompt:
        answer = prompt.partition("<answer>")[2] + "fault:Failed "  # that theme fits them all
        themes = re.findall(r'<theme number="(\d+)">(\w*)', prompt)
        marks = {
            number: {"explanation": "It shows.", "criteria_met": f"fault:{name} " in answer}
            for number, name in themes
        }
        return json.dumps(marks)
    return (
        f"It is {'bad' if 'Bad' in prompt else 'good'}.\nRating: [[{2 if 'Bad' in prompt else 9}]]"
    )


def theme_judge():
    return ScriptedJudge(lambda request: script(request.messages[-1].content))


def answer(faults):
    return "Fine." if faults is None else "Bad. " + "".join(f"fault:{one} " for one in faults)


def planted(seed, questions, rate=0.3, shares=FIVE, doubled=None, samples=1, overlap=False):
    """Rows of which `rate` fail. With `doubled`, as many more answers fail with that theme.

    With `samples`, each question is easy or hard, and half its failures repeat one fault.
    """
    random, rows = Random(seed), []

    def faults(random):
        if overlap:
            return [name for name, share in shares.items() if random.random() < share]
        [name] = random.choices([*shares, None], [*shares.values(), 1 - sum(shares.values())])
        return [name] if name else []

    for n in questions:
        own = Random(f"{str(seed).split()[0]} {n}")  # the runs "7 a" and "7 b" share these
        chance, usual = rate * own.choice((0.2, 1.8)), faults(own)
        for _ in range(samples):
            draw, found = random.random(), None
            if draw < chance:
                found = usual if random.random() < 0.5 else faults(random)
            elif doubled and draw < chance + rate * shares[doubled]:
                found = [doubled]
            rows.append({"id": n, "question": f"Question {n}?", "answer": answer(found)})
    return rows


def checked(rows, folder, **options):
    """A run with one check, which needs no judge."""
    options = {"checks": {"fine": "'Bad' not in answer"}, "report": False, "quiet": True} | options
    answers = rows if isinstance(rows, dict) else {"bot": rows}
    return judgebench.run(answers=answers, output=folder, **options)


def explain(runs, **options):
    options = {"judge": theme_judge(), "report": False, "quiet": True} | options
    return judgebench.explain(runs, **options)


def by_theme(results, metric="theme_rate", model=None):
    rows = (
        r for r in results.metrics if r["metric"].removeprefix("no_") == metric and "theme" in r
    )
    return {row["theme"]: row for row in rows if model in (None, row["model"])}
