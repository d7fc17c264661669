"""Arena-Hard v2.0: its two parts, its files, and style control."""

from base64 import b64encode
from dataclasses import astuple, replace
from random import Random

import numpy as np
import pytest
import yaml

import judgebench
from judgebench import InputError, Judgment
from judgebench.data.rows import read_rows
from judgebench.records.cases import Item
from judgebench.records.transcripts import Transcript
from judgebench.testing import ScriptedJudge
from judgebench_plugins.aggregators.style_control import StyleControl
from judgebench_plugins.aggregators.style_counts import markdown_counts, token_counter
from judgebench_plugins.formats.arena_hard import ArenaHard
from support.files import ARENA_HARD, ROOT, expected, needs_shared, read_jsonl, write_jsonl
from support.replay import replaying, run
from support.stand_ins import RECENT, pinned

FILES = RECENT / "arena-hard-v2"
O3_MINI = FILES / "o3-mini-2025-01-31.jsonl.gz"
METRIC = "style_controlled_win_rate"
PROMPTS = """
OG_ARENA_HARD_PROMPT = "Be exact."
JUDGE_SETTINGS = {"creative_writing": {"system_prompt": "Be moved."}}
"""
BYTES = "".join(f"{b64encode(bytes([n])).decode()} {n}\n" for n in range(256))
"""A vocabulary in which each byte is a token."""


def judgment_row(uid, category, baseline, first, second):
    games = [{"score": label, "judgment": {"answer": "x"}} for label in (first, second)]
    named = {"baseline": baseline} if baseline else {}
    return {"uid": uid, "category": category, "model": "mine", **named, "games": games}


@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize("flags", [[], ["--upstream-rules"]])
def test_a_judgment_file_is_scored_by_category(cli, is_named, flags):
    hard, creative = ("o3-mini-2025-01-31", "gemini-2.0-flash-001") if is_named else (None, None)
    rows = [
        judgment_row("a", "hard_prompt", hard, "A>B", "B=A"),
        judgment_row("b", "hard_prompt", hard, "B<A", "A=B"),
        judgment_row("c", "hard_prompt", hard, "B>>A", None),
        judgment_row("d", "creative_writing", creative, "B>A", "A>B"),
    ]
    outcome = cli("score", write_jsonl("mine.jsonl", rows), "--json", *flags)
    rates = {(r["task"], r["model"]): r["value"] for r in outcome.json["metrics"] if r["headline"]}
    assert rates == {("arena_hard_v2", "mine"): 25, ("arena_hard_creative", "mine"): 100}
    assert outcome.counts["failed"] == 1 and "assumed" not in outcome.err


def test_other_baselines_in_one_task_are_shown_apart(cli):
    rows = [judgment_row(1, None, "x", "A>B", "A=B"), judgment_row(2, None, "y", "B>A", "A>B")]
    outcome = cli("score", write_jsonl("mine.jsonl", rows), "--json")
    assert [outcome.value("win_rate", "mine", f"baseline={name}") for name in "xy"] == [25, 100]
    assert "not the benchmark's figure" in outcome.err


@needs_shared
@pytest.mark.parametrize(
    ("task", "category", "system", "size"),
    [
        pytest.param("arena_hard_v2", "hard_prompt", "Be exact.", 500, marks=pytest.mark.slow),
        ("arena_hard_creative", "creative_writing", "Be moved.", 250),
    ],
)
def test_each_part_takes_its_own_questions_and_prompt_and_exports_its_category(
    cli, task, category, system, size
):
    questions = [q for q in read_jsonl(FILES / "question.jsonl.gz") if q["category"] == category]
    theirs = {row["uid"]: row["messages"][-1]["content"]["answer"] for row in read_jsonl(O3_MINI)}
    answers = write_jsonl("mine.jsonl", ({"uid": uid, "answer": "Mine."} for uid in theirs))
    options = pinned(system=PROMPTS)
    options["overrides"] |= {"baseline.source": str(O3_MINI), "metrics": ["win_rate"]}
    judge = replaying(
        "j",
        lambda text: (
            "[[A>>B]]" if "Answer|>\nMine.\n<|The End of Assistant A" in text else "[[A>B]]"
        ),
    )
    results = run(task, judge, answers=answers, output="run", report=False, **options)
    assert (results.value(), results.counts["judged"], len(questions)) == (75, size, size)
    template = yaml.safe_load((FILES / "arena-hard-v2.0.yaml").read_text())["prompt_template"]
    wanted = {
        (system, template.format(QUESTION=q["prompt"], ANSWER_A=a, ANSWER_B=b))
        for q in questions
        for a, b in ((theirs[q["uid"]], "Mine."), ("Mine.", theirs[q["uid"]]))
    }
    assert {tuple(m.content for m in request.messages) for request in judge.requests} == wanted
    assert judge.requests[0].params == {"temperature": 0, "max_tokens": 16000}
    cli("export", "run", "--format", "arena_hard", "-o", "out.jsonl")
    assert {row["category"] for row in read_jsonl("out.jsonl")} == {category}
    again = cli("score", "out.jsonl", "--json").row("win_rate")
    assert (again["task"], again["value"]) == (task, 75)


def test_an_export_of_the_first_version_has_its_category(cli):
    run("arena_hard", ScriptedJudge("[[A>B]]"), output="run", report=False)
    cli("export", "--force", "run", "--format", "arena_hard", "-o", "out.jsonl")
    assert {row["category"] for row in read_jsonl("out.jsonl")} == {"arena-hard-v0.1"}


@needs_shared
def test_answers_to_the_other_version_name_the_right_task(judge, published_assets):
    assert judge("arena_hard", "--answers", O3_MINI).refused("arena_hard_v2", "arena_hard_creative")
    first = ARENA_HARD / "current-format/model_answer/gpt-4-0613.jsonl.gz"
    assert judge("arena_hard_v2", "--answers", first).refused("use --task arena_hard.")


@pytest.mark.parametrize(
    ("reply", "reading"),
    [
        ("[[A>B]], or rather [[b>>a]]. Not [A=B].", "B>>A"),
        ("[A>B] at first, but [A<B]", "B"),
        ("[[A>B]] [[AB]]", None),
    ],
)
def test_upstreams_rules_take_the_last_mark(reply, reading):
    options = {"upstream_rules": True, "limit": 1, "output": "run", "report": False}
    run("arena_hard_v2", ScriptedJudge(reply), **options)
    assert read_jsonl("run/judgments.jsonl")[0]["calls"][0]["reading"] == reading


@needs_shared
def test_the_markdown_counts_are_upstreams():
    rows = read_jsonl(O3_MINI)
    ours = [markdown_counts(row["messages"][-1]["content"]["answer"]) for row in rows]
    kinds = ("header_count", "list_count", "bold_count")
    assert ours == [[sum(row["metadata"][kind].values()) for kind in kinds] for row in rows]
    assert len(ours) == 750 and np.sum(ours, axis=0).tolist() == [581, 2173, 221]


def test_tokens_are_merged_only_inside_the_encodings_words():
    task = yaml.safe_load((ROOT / "tasks/arena_hard/arena_hard_v2.yaml").read_text())
    merges = [b"11", b"1111", b"aB", b" a", b"'s", b"a's"]
    vocabulary = BYTES + "".join(
        f"{b64encode(x).decode()} {256 + n}\n" for n, x in enumerate(merges)
    )
    count = token_counter(vocabulary, task["metrics"][1]["pattern"])
    assert list(map(count, ["1111", "aB", " a", "a's", ""])) == [3, 2, 1, 1, 0]


def no_tokenizer(name):
    raise InputError("cannot download it.\nWithout a network, use --assets.")


def controlled(judgments, asset=lambda _: BYTES):
    aggregator = StyleControl(asset, "tokenizer", r"(?s).", "metadata.token_len", baseline="base")
    figures = list(aggregator.figures(judgments))
    return {f.model: f.estimate for f in figures}, " ".join(aggregator.findings(judgments, figures))


@needs_shared
@pytest.mark.parametrize("which", ["together", "first_alone"])
def test_the_fit_gives_the_golden_figures_on_recorded_battles(which):
    """The judgments are of v0.1, with the lengths that their answer files hold."""
    golden = expected(FILES)["v2_formula_on_v01_judgments"][which]["style_controlled"]
    folder = ARENA_HARD / "2024-format"

    def turns(model):
        [path] = folder.glob(f"model_answer/{model}.jsonl*")
        return {row["question_id"]: row["choices"][0]["turns"][0] for row in read_jsonl(path)}

    judgments, baseline = [], turns("gpt-4-0314")
    for model in golden:
        file, own = folder / f"model_judgment/gpt-4-1106-preview/{model}.jsonl.gz", turns(model)
        for row in ArenaHard().read_judgments(read_rows(file), model, False).judgments:
            case = row.renamed({"?": "base"})
            sides = {"base": baseline[case.id], model: own[case.id]}
            item = Item(case.id, ("Q",), answers={m: (t["content"],) for m, t in sides.items()})
            item.transcripts = {m: Transcript(fields={"metadata": t}) for m, t in sides.items()}
            judgments.append(replace(case, item=item))
    rates, said = controlled(judgments, no_tokenizer)
    assert {model: rate.value for model, rate in rates.items()} == pytest.approx(golden, abs=1e-4)
    assert "depends on which models are in that fit" in said and "the file's metadata" in said


def simulated(strengths, size=80, seed=0, decide=None):
    """Battles before a judge that likes long answers. Later models write longer ones."""
    random, judgments = Random(seed), []

    def answer(words):
        lines = ["# h\n", "- i\n", "**b**\n"]
        return "".join(line * random.randrange(4) for line in lines) + "w " * random.randint(
            1, words
        )

    for n in range(size):
        base = answer(60)
        for place, (model, strength) in enumerate(strengths.items()):
            text = answer(40 + 60 * place)
            lead = (len(text) - len(base)) / (len(text) + len(base))
            won = random.random() < 1 / (1 + np.exp(-strength - 3 * lead))
            won = decide(model, lead, won) if decide else won
            case = Judgment("t", str(n), 1, ("base", model), "ok", winner=model if won else "base")
            case.item = Item(str(n), ("Q",), answers={"base": (base,), model: (text,)})
            case.preference, case.strength = random.choice([(won, 2), (0.25 + won / 2, 4)])
            judgments.append(case)
    return judgments


@pytest.mark.slow
def test_the_fit_is_that_of_statsmodels():
    from statsmodels.api import GLM, families

    judgments = simulated({"a": 0.5, "b": 0, "c": -1})
    judgments[4].status = "failed"
    rows, outcomes = [], []
    for case in (case for case in judgments if case.ok):
        base, own = (case.item.answers[model][0] for model in case.models)
        row = [case.models[1] == model for model in "abc"]
        row.append((len(own) - len(base)) / (len(own) + len(base)))
        for mark in ("# h", "- i", "**b"):
            ours, theirs = (text.count(mark) / (len(text) + 1) for text in (own, base))
            row.append((ours - theirs) / (ours + theirs + 1))
        rows += [row] * case.strength
        outcomes += [n < case.preference * case.strength for n in range(case.strength)]
    design = np.array(rows, float)
    design[:, 3:] = (design[:, 3:] - design[:, 3:].mean(0)) / design[:, 3:].std(0, ddof=1)
    fit = GLM(np.array(outcomes, float), design, family=families.Binomial()).fit().params
    rates, _ = controlled(judgments)
    assert [rates[model].value for model in "abc"] == pytest.approx(100 / (1 + np.exp(-fit[:3])))
    assert all(rate.low < rate.value < rate.high for rate in rates.values())


def test_awkward_battles_give_a_limit_or_no_figure():
    def played(decide):
        judgments = simulated({"a": 0, "b": 0}, 40, decide=decide)
        return controlled([replace(case, preference=None) for case in judgments])

    rates, _ = played(lambda model, lead, won: won or model == "b")
    assert rates["b"].value == pytest.approx(100, abs=1e-3) and 20 < rates["a"].value < 80
    rates, said = played(lambda model, lead, won: lead > 0)
    assert {rate.value for rate in rates.values()} == {None} and "cannot be told" in said
    assert controlled(simulated({"a": 0}, 29)) == (
        {},
        "Style control takes one baseline, and at least 30 scored questions with their answers.",
    )
    rates, said = controlled(simulated({"a": 0}), no_tokenizer)
    assert not rates and "cannot download it. Once the tokenizer" in said


@pytest.mark.slow
@pytest.mark.parametrize("strengths", [{"a": 0, "b": 0}, {"a": -3}], ids=["even", "rare wins"])
def test_the_interval_covers_the_true_rate(strengths):
    def battles(size, seed):
        return [replace(j, preference=None) for j in simulated(strengths, size, seed)]

    aggregator = StyleControl(lambda _: BYTES, "", r"(?s).", baseline="base")
    large = next(aggregator.measures(battles(10_000, 1000)))
    truth = large.statistic(large.cases, "a")
    found = [controlled(battles(100, seed))[0]["a"] for seed in range(50)]
    held = [rate.low <= truth <= rate.high for rate in found if rate.low is not None]
    assert len(held) >= 15 and np.mean(held) >= 0.9


@needs_shared
@pytest.mark.parametrize("tokenizer", [{"tokenizer": BYTES}, None], ids=["counted", "stored"])
def test_a_run_and_its_judgment_file_give_the_controlled_rate(cli, tokenizer):
    rows, random = read_jsonl(O3_MINI), Random(0)
    for row in rows:
        text = row["messages"][-1]["content"]["answer"][: random.randrange(50, 3000)] + " Mine."
        row["messages"][-1]["content"]["answer"] = text
        row["metadata"]["token_len"] = len(text) // 4
    options = pinned(system=PROMPTS, **tokenizer or {})
    options["overrides"] |= {} if tokenizer else {"assets.tokenizer": "absent.tiktoken"}
    judge = replaying(
        "j",
        lambda text: ["[[A>B]]", "[[B>A]]", "[[A=B]]"][
            len(text) % 3 if " Mine.\n<|The End of Assistant A" in text else 2
        ],
    )
    answers = write_jsonl("mine.jsonl", rows)
    results = run(
        "arena_hard_v2",
        judge,
        answers=answers,
        where="row_number <= 60",
        output="run",
        report=False,
        **options,
    )
    assert results.value(METRIC) != results.value() == pytest.approx(results.value(METRIC), abs=5)
    said = " ".join(conclusion["text"] for conclusion in results.conclusions)
    assert "one fit over mine" in said and ("the file's" in said) == (not tokenizer)
    assert cli("score", "run", "--json", "--assets", "stand_ins").value(METRIC) == results.value(
        METRIC
    )
    if tokenizer:
        cli("export", "run", "--format", "arena_hard", "-o", "out.jsonl")
        sent = [r.messages[1].content for r in judge.requests if r.order[1] == "mine"]
        asked = {q["uid"]: q["prompt"] for q in read_jsonl(FILES / "question.jsonl.gz")}
        theirs = read_jsonl("out.jsonl")
        for row in theirs:  # upstream's files hold the prompts too
            [text] = [text for text in sent if f"|>\n{asked[row['uid']]}\n\n<|" in text]
            row["games"][0]["prompt"] = [{"role": "user", "content": text}]
        again = judgebench.score(write_jsonl("theirs.jsonl", theirs), quiet=True, **options)
        assert again.value(METRIC) == pytest.approx(results.value(METRIC))


def test_several_answers_to_a_question_count_as_one_in_the_fit():
    once = simulated({"a": 0.5, "b": 0})
    twice = [
        replace(case, sample=n)
        for case in once
        for n in ((1, 2) if case.models[1] == "a" else (0,))
    ]
    for model, rate in controlled(twice)[0].items():
        assert astuple(rate) == pytest.approx(astuple(controlled(once)[0][model]))
