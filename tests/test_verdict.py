"""`compare`'s verdict: it finds what an exact sign-flip test finds, and invents nothing."""

import numpy as np
import pytest
from scipy.stats import permutation_test

import judgebench
from judgebench.testing import ScriptedJudge
from support.files import write_jsonl


def scored(name="scores", **scores):
    rows = [
        {"question_id": n, "model": model, "judgment": "", "score": float(score)}
        for model, own in scores.items()
        for n, score in enumerate(own)
    ]
    return write_jsonl(f"{name}.jsonl", rows)


def p_values(*sources, **options):
    return [row["p"] for row in judgebench.compare(sources, quiet=True, **options).metrics]


@pytest.mark.parametrize("step", [1, 0.5, 0.001])
def test_p_is_that_of_the_exact_test(step):
    rng = np.random.default_rng(0)
    old, new = (rng.uniform([[2], [3.5]], [[7], [8.5]], (2, 13)) / step).round() * step
    exact = permutation_test((old, new), lambda a, b: np.mean(b - a), permutation_type="samples")
    assert p_values(scored(old=old, new=new)) == pytest.approx([exact.pvalue], rel=0.05)


def test_one_verdict_serves_compare_the_gate_and_the_table(cli):
    old = np.arange(30) % 5 + 4
    new = old - (np.arange(30) < 6)
    sources = scored("old", mine=old), scored("new", mine=new)
    assert p_values(*sources) == [2 / 2**6]
    outcome = cli("compare", *sources, "--fail-on-regression")
    assert outcome.code == 1 and "is worse than" in outcome.out
    assert "The interval holds zero though p is below 0.05. Go by p" in outcome.out
    assert "**6.00**" in cli("table", scored(old=old, new=new)).out


def test_most_pairs_of_many_close_models_are_told_apart():
    scores = 3 + np.arange(48)[:, None] / 6 + np.random.default_rng(0).normal(0, 1, (48, 30))
    source = scored(**{f"m{n}": own for n, own in enumerate(scores)})
    found = p_values(source, overrides={"scale": [-5, 20]})
    assert len(found) == 1128 and sum(p < 0.05 for p in found) >= 700


def test_no_gate_passes_where_no_loss_could_have_counted(cli):
    models = [f"m{n}" for n in range(7)]
    old, new = (scored(str(s), **dict.fromkeys(models, [s] * 8)) for s in (10, 1))
    outcome = cli("compare", old, new, "--fail-on-regression")
    assert outcome.code and "too few questions to tell" in outcome.out


def test_many_answers_against_one_are_not_a_difference_between_equal_models():
    """One answer in twenty fails. Thirty single answers often show no failure at all."""

    def run(name, samples, fails):
        rows = [
            {"id": n, "question": f"Q{n}?", "answer": f"{'BAD' if fails(n, k) else 'Fine'} {k}"}
            for n in range(30)
            for k in range(samples)
        ]
        judge = ScriptedJudge(lambda r: "[[1]]" if "BAD" in r.messages[-1].content else "[[10]]")
        options = {"output": name, "samples": samples if samples > 1 else None, "report": False}
        judgebench.run("single", answers={"mine": rows}, judge=judge, quiet=True, **options)
        return name

    many = run("many", 10, lambda n, k: n < 15 and k == n % 10)
    assert p_values(run("one", 1, lambda n, k: False), many, force=True)[0] > 0.05
    assert p_values(run("bad", 1, lambda n, k: True), many, force=True)[0] < 0.001
