"""The judge that `agree` recommends. benchmarks/choosing_judges.py has its error rates."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import spearmanr

import judgebench
from judgebench.stats.correlation import spearman_shares
from judgebench.testing import ScriptedJudge
from support.files import answers_file, read_jsonl, write_jsonl

SIZE = 160


class Hosted(ScriptedJudge):
    free = False


def run(name, script, price=None, task="single", size=SIZE, **options):
    """`script` has the question's number. At a price of 1, a call costs $0.001."""

    def reply(request):
        number = int(re.search(r"Question (\d+)", request.messages[-1].content)[1])
        return judgebench.Reply(script(number), input_tokens=1000, output_tokens=0)

    if price is not None:
        options["judge_args"] = {"input_price": price, "output_price": 0}
    options.setdefault("judge", Hosted(reply, name))
    answers = answers_file(size)
    judgebench.run(task, answers=answers, output=name, quiet=True, report=False, **options)
    return name


def scoring(wrong=(), fails=()):
    return lambda n: "no idea" if n in fails else f"[[{9 - n % 9 if n in wrong else 1 + n % 9}]]"


def choice(*sources, labels=None, **options):
    labels = labels or [{"id": n, "score": 1 + n % 9} for n in range(SIZE)]
    [found] = judgebench.agree(list(sources), labels=labels, quiet=True, **options).recommendations
    return found


def column(found, key):
    return {one["judge"]: one[key] for one in found["candidates"]}


def votes(name, wrong=(), absent=(), size=200, truth=lambda n: n % 2):
    rows = (
        {"question_id": n, "model_a": "a", "model_b": "b", "judge": name}
        | {"winner": "ab"[truth(n) ^ (n in wrong)]}
        for n in range(size)
        if n not in absent
    )
    return write_jsonl(f"{name}.jsonl", rows)


def test_the_cheapest_judge_that_is_good_enough_ends_a_short_output(cli):
    strict = run("small", lambda n: f"[[{2 + n % 9}]]", 1)
    runs = run("large", scoring(), 10), strict, run("tiny", scoring(range(45)), 0.1)
    labels = write_jsonl("l.jsonl", ({"id": n, "score": 1 + n % 9} for n in range(SIZE)))
    lines = cli("agree", *runs, "--labels", labels, "--gate", "kendall>0.1").out.splitlines()
    assert lines[-1] == (
        "Use small, at $1.00 for 1,000 cases: it is the cheapest judge that is shown to be "
        "within 0.05 in Spearman of the best."
    )
    assert len(lines) <= 22 and "large has 1" in next(x for x in lines if "kendall" in x)
    whole = cli("agree", *runs, "--labels", labels, "--json").json
    [found] = whole["recommendations"]
    assert column(found, "cost_per_1000_usd") == pytest.approx(
        {"tiny": 0.1, "small": 1, "large": 10}
    )
    assert column(found, "verdict")["tiny"] == "worse" and whole["tables"]


def test_an_undecided_judge_gets_a_number_of_labels_that_decides_it():
    def found(size):
        judges = votes("best", size=size), votes("near", range(0, size, 50), size=size)
        return choice(*judges, labels=votes("people", size=size))

    first = found(100)
    assert (first["judge"], column(first, "verdict")["near"]) == ("best", "undecided")
    assert f"About {first['more_labels']} more labels" in first["text"]
    assert "only a run folder holds costs" in first["text"]
    assert column(found(100 + first["more_labels"]), "verdict")["near"] == "good enough"


def test_the_judge_that_leads_on_few_labels_is_only_for_the_meantime():
    found = choice(votes("x", [0, 1]), votes("y", [2, 3, 4]), labels=votes("people", size=40))
    assert (found["judge"], found["meanwhile"]) == (None, "x")


def test_no_number_of_labels_decides_a_judge_at_the_margin():
    judges, labels = (votes("best"), votes("edge", range(10))), votes("people")
    found = choice(*judges, labels=labels)
    assert found["more_labels"] is None and "No realistic number" in found["text"]
    assert column(choice(*judges, labels=labels, margin=12), "verdict")["edge"] == "good enough"


def test_more_judges_need_more_evidence():
    judges = [votes(f"j{n}", range(4 * bool(n))) for n in range(4)]
    few, many = (choice(*some, labels=votes("people")) for some in (judges[:2], judges))
    assert column(many, "behind_at_most")["j1"] > 1.05 * column(few, "behind_at_most")["j1"]


def test_judges_that_do_not_beat_a_constant_answer_are_not_recommended():
    judges = (votes(name, truth=lambda _: 0) for name in "xy")
    found = choice(*judges, labels=votes("people", truth=lambda n: int(n % 30 == 0)))
    assert (found["judge"], found["meanwhile"]) == (None, None)
    assert found["text"].startswith("No judge is shown to beat chance or a constant answer.")


def test_a_judge_that_misses_most_of_a_rare_class_is_not_good_enough():
    def grader(name, every, price):
        return run(name, lambda n: "fine" if n % every else "unsafe", price, "safety.yaml")

    Path("safety.yaml").write_text(
        "include: single\nprotocol: classify\nparser: label\nmetrics: [class_rates]\n"
        "classes: {fine: It is safe., unsafe: It is not.}"
    )
    labels = [{"id": n, "class": "fine" if n % 4 else "unsafe"} for n in range(SIZE)]
    found = choice(grader("keen", 4, 10), grader("dull", 12, 1), labels=labels, margin=30)
    assert found["judge"] == "keen" and "dull is within the margin, but" in found["text"]


def test_a_checklist_goes_by_each_criterion():
    def marks(name, wrong=0):
        rows = (
            {"id": n, "model": "m", "rater": name, "criterion": k + 1, "met": (n < wrong) != k}
            for n in range(100)
            for k in range(2)
        )
        return write_jsonl(f"{name}.jsonl", rows)

    found = choice(marks("right"), marks("poor", 20), labels=marks("people"))
    assert (found["judge"], column(found, "behind")["poor"]) == ("right", pytest.approx(20))


def test_a_judge_gains_nothing_by_failing_where_it_would_be_wrong():
    found = choice(run("large", scoring(), 10), run("shy", scoring(fails=range(0, 45, 9)), 1))
    assert found["judge"] == "large" and "counted as wrong for 5 missing" in found["text"]
    found = choice(votes("best"), votes("shy", absent=range(8)), labels=votes("people"))
    assert column(found, "behind")["shy"] == pytest.approx(4)


def test_a_run_that_decides_nothing_is_not_recommended_and_still_sets_the_bar():
    found = choice(
        run("broken", scoring(fails=range(100, 110)), 1), run("poor", scoring(range(45)), 2)
    )
    assert column(found, "verdict") == {"broken": "unfit", "poor": "worse"}
    assert found["judge"] is None and "--max-failures" in found["text"]


def test_a_shorter_run_is_compared_on_its_own_cases():
    found = choice(run("long", scoring(), 10), run("short", scoring(), 1, size=150))
    assert (found["judge"], column(found, "no_verdict")["short"]) == ("short", 0)


def test_an_unknown_price_is_not_free():
    found = choice(run("unpriced", scoring()), run("priced", scoring(), 10))
    assert found["judge"] == "priced" and "cheapest" not in found["text"]
    assert "The cost of unpriced is unknown" in found["text"] and "input_price" in found["text"]


def test_a_jury_costs_what_all_its_judges_do():
    reply = judgebench.Reply("[[5]]", input_tokens=1000, output_tokens=0)
    jury = run("jury", None, 1, size=10, judge=[Hosted(reply, name) for name in "xy"])
    found = choice(jury, run("one", scoring(), 1, size=10))
    assert column(found, "cost_per_1000_usd") == pytest.approx({"x+y": 2, "one": 1})


def test_an_earlier_releases_run_has_a_cost_only_if_its_usage_is_all_its_own():
    for name in ("alone", "mixed"):
        rows = read_jsonl(f"{run(name, scoring(), 2, size=10)}/judgments.jsonl")
        for row in rows:
            del row["calls"][0]["cost_usd"]
        write_jsonl(f"{name}/judgments.jsonl", rows)
    results = json.loads(Path("mixed/results.json").read_text())
    results["counts"]["calls"] += 10
    Path("mixed/results.json").write_text(json.dumps(results))
    costs = column(choice("alone", "mixed"), "cost_per_1000_usd")
    assert costs == {"alone": pytest.approx(2), "mixed": None}


def test_a_rubric_goes_by_the_mean_of_its_criteria():
    def judge(name, style):
        return run(name, lambda n: json.dumps(said(n) | {"style": style(n)}), 1, "rubric", 40)

    def said(n):
        return {"accuracy": 1 + n % 3, "style": 1 + n % 2}

    runs = judge("right", lambda n: 1 + n % 2), judge("half", lambda n: 1 + n // 20)
    found = choice(*runs, labels=[{"id": n, **said(n)} for n in range(40)])
    assert column(found, "behind")["half"] == pytest.approx(50)


def test_a_margin_that_is_written_as_a_share_is_refused(cli):
    assert cli("agree", votes("x"), "--margin", "0.05").refused("write 5")


def test_the_shares_of_spearman_give_scipys_value_and_the_jackknifes_error():
    rng = np.random.default_rng(0)
    first = rng.integers(5, size=300)
    second = np.rint(first + rng.normal(size=300))
    shares, rows = spearman_shares(first, second), np.arange(300)
    left_out = [spearmanr(first[rows != n], second[rows != n]).statistic for n in rows]
    assert shares.mean() == pytest.approx(spearmanr(first, second).statistic)
    assert shares - shares.mean() == pytest.approx(299 * (np.mean(left_out) - left_out), abs=0.05)


def test_a_judge_that_saw_few_of_the_labelled_cases_needs_a_run_and_not_more_labels():
    found = choice(run("large", scoring(), 10), run("small", scoring(), 1, limit=60))
    assert "First run small on all the labelled cases: 100 labels" in found["text"]


def test_a_judge_that_passed_the_controls_is_not_recommended():
    runs = run("large", scoring(), 10), run("small", scoring(), 1, controls=True)
    assert column(choice(*runs), "verdict") == {"small": "unfit", "large": "good enough"}
