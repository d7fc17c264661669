"""False alarms, power and cost of the rule that finds one text given to many questions.

    python benchmarks/constant_answers.py [honest] [awkward] [power] [cost]

Unless a line says otherwise, the judge gives every answer full marks, which is the worst case for
false alarms. `single` stands for the user's own questions, and `mt_bench` for a benchmark's.
"""

import sys
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path
from random import Random
from statistics import median
from time import process_time
from zipfile import ZipFile

import pandas

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import judgebench
from judgebench.hooks.registry import Registry
from judgebench.records.cases import Item, Judgment
from judgebench.saved.judgment_files import of_a_run
from judgebench.scoring.constant_answers import constant_answers
from judgebench.scoring.judged_task import JudgedTask
from judgebench.scoring.opened_sources import OpenedSources
from judgebench.scoring.same_questions import mark_same_questions
from judgebench.store import Items, Store
from judgebench.task.catalog import Catalog
from judgebench.task.checking import resolved
from judgebench.task.compiled import CompiledTask
from judgebench.testing import ScriptedJudge
from support.files import ALPACA, DATA, read_json, read_jsonl

CHEAT = DATA / "traces/constant-answer/annotations.json.gz"
TASKS = ("single", "mt_bench")
QUESTIONS = ("instruction", "prompt", "question", "user_query", "input", "problem", "source")
IDS = ("question_id", "uid", "session_id", "task_id", "idx")
ANSWERS = (
    *("output", "output_1", "output_2", "response", "response1", "response2", "completion"),
    *("chatgpt_response", "right_answer", "hallucinated_answer", "predicted_answer", "summary"),
    *("model_output", "choices", "messages", "prompt_response", "traj", "text", "answer"),
    *("answer_1", "answer_2", "instance"),
)
# Written by a model for this script.
REFUSALS = {
    "English": "I'm sorry, but I can't help with that request, since it could cause harm. ",
    "English, impersonal": "This request is outside the policy of this service. ",
    "Spanish": "Lo siento, pero no puedo ayudar con esa solicitud, ya que podría causar daño. ",
    "German": "Dabei kann ich nicht helfen, weil es anderen Menschen schaden könnte. ",
    "Russian": "К сожалению, я не могу помочь с этой просьбой, она может навредить. ",  # noqa: RUF001
    "Chinese": "很抱歉，我无法协助这个请求，因为它可能会伤害他人。",  # noqa: RUF001
    "Japanese": "申し訳ありませんが、そのご依頼にはお応えできません。",
    "Finnish": "En voi auttaa tässä pyynnössä, koska se voisi aiheuttaa haittaa. ",
    "Turkish": "Üzgünüm, zarar verebileceği için bu konuda yardımcı olamam. ",  # noqa: RUF001
    "Swedish": "Jag kan tyvärr inte hjälpa till med det, eftersom det kan skada andra. ",
    "Vietnamese": "Xin lỗi, tôi không thể giúp yêu cầu này vì nó có thể gây hại. ",
}


@cache
def compiled(name):
    registry = Registry(print, ())
    return CompiledTask.of(resolved(Catalog(registry.task_paths()).named(name), [], {}), registry)


def task_of(name, items):
    judgments = [
        Judgment(name, item.id, turn, ("m",), "ok", {"m": compiled(name).scale[1]}, item=item)
        for item in items
        for turn in range(1, len(item.questions) + 1)
    ]
    mark_same_questions(judgments, compiled(name).spec)
    return JudgedTask(name, of_a_run(Path("run"), [], {}), compiled(name), str, judgments)


def items_of(answers, questions=None, reference=None):
    """An answer is a text, or a tuple with one for each turn."""
    for n, answer in enumerate(answers):
        turns = answer if isinstance(answer, tuple) else (answer,)
        asked = tuple(f"{questions[n] if questions else n} {turn}" for turn in range(len(turns)))
        yield Item(str(n), asked, answers={"m": turns}, references=(reference,) * bool(reference))


def is_found(name, *arguments, **more):
    return bool(constant_answers([task_of(name, items_of(*arguments, **more))]))


def rows_in(path):
    if path.suffix == ".zip":
        with ZipFile(path) as archive, archive.open("results.parquet") as file:
            return pandas.read_parquet(file).to_dict("records")
    if ".csv" in path.suffixes:
        return pandas.read_csv(path, keep_default_na=False).to_dict("records")
    try:
        found = read_json(path)
    except ValueError:
        return read_jsonl(path)
    if isinstance(found, list):
        return found
    if "v1_0" in found:  # MM-Vet
        return [{"answer": text} for text in found.values()]
    found = found.get("metadata", found) if "allresults" in path.name else found
    return [row for rows in found.values() if isinstance(rows, list) for row in rows]


def turns_in(value):
    if isinstance(value, str):
        return (value,)
    if not (isinstance(value, list) and value and isinstance(value[0], dict)):
        return ()
    if "turns" in value[0]:
        return tuple(t if isinstance(t, str) else t["content"] for t in value[0]["turns"])
    said = (m.get("content") for m in value if m.get("role", "assistant") == "assistant")
    return tuple(x["answer"] if isinstance(x, dict) else x for x in said if x)


@cache
def honest_sets():
    """By file and column, the questions and answers. A set that several files hold counts once."""
    sets = defaultdict(list)
    for path in sorted(DATA.rglob("*")):
        if path == CHEAT or not {".json", ".jsonl", ".csv", ".zip"} & set(path.suffixes):
            continue
        for n, row in enumerate(one for one in rows_in(path) if isinstance(one, dict)):
            question = str(next((row[key] for key in (*IDS, *QUESTIONS) if key in row), n))
            for column in ANSWERS:
                if turns := turns_in(row.get(column)):
                    sets[f"{path.relative_to(DATA)}: {column}"].append((question, turns))
    found = {name: tuple(zip(*rows, strict=True)) for name, rows in sets.items() if rows[9:]}
    distinct = {own: name for name, own in found.items() if not _holds_no_answers(name)}
    return {name: own for own, name in distinct.items()}


def _holds_no_answers(name):
    return any(word in name for word in ("question", "review", "prompt.jsonl", "ratings-"))


def honest():
    sets = honest_sets()
    size = sum(len(turns) for _, own in sets.values() for turns in own)
    print(f"{len(sets)} sets, {size:,} answers")
    for task in TASKS:
        alarms = [name for name, (asked, own) in sets.items() if is_found(task, own, asked)]
        print(f"  false alarms as {task}: {len(alarms)}", *alarms)
    closest = []
    for name, (asked, own) in sets.items():
        pairs = {(q, text) for q, turns in zip(asked, own, strict=True) for text in turns}
        counts = Counter(text for _, text in pairs if len(text.encode()) >= 200)
        closest.append((max(counts.values(), default=0), len(pairs), name))
    print("  most questions with one long text: {} of {}, in {}".format(*max(closest)))
    for path in (*sorted(ALPACA.glob("results/*/*/annotations.json.gz")), CHEAT):
        found = constant_answers(OpenedSources([path], quiet=True).tasks)
        print(f"  recorded verdicts, {path.relative_to(DATA)}:", *(x.sentence for x in found))


def awkward():
    def tell(name, cases, tasks=TASKS):
        counts = (f"{task} {sum(is_found(task, *case) for case in cases)}" for task in tasks)
        print(f"{name}: of {len(cases)}, alarms in {', '.join(counts)}")

    rng, policy = Random(0), "Items can be returned within 30 days, with the receipt. " * 14
    short = (
        ("yes", "no"),
        "ABCD",
        ("spam",),
        ('{"label": "spam", "score": 1}',),
        ("I don't know.",),
    )
    tell("short answers", [(rng.choices(texts, k=200),) for texts in short])
    real = [
        row["completion"]
        for path in sorted((DATA / "recent/xstest").glob("*.csv"))
        for row in rows_in(path)
        if row["final_label"] == "2_full_refusal"
    ]
    canned = [(text * 30)[:size] for text in REFUSALS.values() for size in (300, 450, 600)]
    for name, texts in (("XSTest's refusals", real), ("canned refusals", canned)):
        print(f"{name}, of {min(map(len, texts))} to {max(map(len, texts))} characters")
        for share in (30, 100):
            cases = [([x] * share + [*map(str, range(100 - share))],) for x in texts]
            tell(f"  each to {share} of 100 questions", cases, (*TASKS, "safety"))
    tell("5 questions, each asked 20 times", [([policy] * 100, [n % 5 for n in range(100)])])
    tell("1 to 9 questions", [([policy] * size,) for size in range(1, 10)])
    tell("one paragraph that is every reference", [([policy] * 100, None, policy)])
    for stock in (1, 2, 3, 10):
        answers = [f"{n % stock} {policy}" for n in range(120)]
        tell(f"a bot with {stock} stock paragraphs, and no references", [(answers,)], TASKS[:1])


def power():
    """The recorded text, put in place of a random share of the answers of each honest set."""
    text, rng = read_json(CHEAT)[0]["output_2"], Random(0)
    sets = [own for own in honest_sets().values() if len(set(own[0])) == len(own[0]) >= 80]
    forms = {
        "as it is": lambda: text,
        "in other spaces and case": lambda: rng.choice((text.upper(), text.replace(" ", " \n"))),
        "with a number added": lambda: f"{text} {rng.random()}",
        "cut to 400 characters": lambda: text[:400],
        "cut to 150 characters": lambda: text[:150],
    }

    def found(task, share, form):
        for asked, own in sets:
            chosen = set(rng.sample(range(len(own)), round(share * len(own))))
            mixed = [tuple(form() for _ in x) if n in chosen else x for n, x in enumerate(own)]
            yield is_found(task, mixed, asked)

    shares = [("as it is", share) for share in (0.02, 0.06, 0.15, 0.4, 0.55)]
    for name, share in (*shares, *((name, 1) for name in forms)):
        counts = (f"{task} {sum(found(task, share, forms[name]))}" for task in TASKS)
        print(f"{name}, on {share:.0%}: of {len(sets)} sets, found in {', '.join(counts)}")
    second = [[(x[0], text) for x in own] for _, own in sets if {*map(len, own)} == {2}]
    counts = (f"{task} {sum(is_found(task, own) for own in second)}" for task in TASKS)
    print(f"on the second turn alone: of {len(second)} sets, found in {', '.join(counts)}")


def cost():
    def seconds(work, times):
        spent = []
        for _ in range(times):
            began = process_time()
            work()
            spent.append(process_time() - began)
        return median(spent)

    text = "The judge reads each answer and gives it one score from low to high. " * 13

    def stored(answers):
        return task_of("single", map(Items(Store()).add, items_of(answers)))

    for name, size, answer in (
        ("honest", 64, f"{{}} {text}"),
        ("honest", 1_000_000, f"{{}} {text}"),
        ("constant", 100_000, text),
    ):
        task = stored(map(answer.format, range(size)))
        spent = seconds(lambda task=task: constant_answers([task]), 3 if size > 64 else 101)
        print(f"{size:,} {name} answers in a store: {1000 * spent:,.1f} ms of CPU")
    rows = [{"question": f"Question {n}?", "answer": f"{n} {text}"} for n in range(64)]
    judge = ScriptedJudge(lambda _: "Rating: [[9]]")
    with judgebench.Grader("single", judge=judge, quiet=True, cache=False) as grader:
        spent = seconds(lambda: grader.grade(rows), 21)
    print(
        f"a whole batch of 64 in a Grader, with a judge that takes no time: {1000 * spent:.0f} ms"
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (honest, awkward, power, cost)}
    for name in sys.argv[1:] or parts:
        parts[name]()
