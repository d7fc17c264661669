"""`Grader` and `reward`, over HTTP."""

import asyncio
import gc
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import judgebench
from judgebench import Grader, InputError, JudgebenchError
from support.commands import wait_until
from support.files import write_jsonl
from support.servers import completion, error, padded

PRICED = "input_price=0,output_price=1000"


def told(request):
    wishes = re.findall(r"worth (\d+)", request.prompt)
    return f"Rating: [[{wishes[-1]}]]" if wishes else "No idea."


def rows_worth(*scores, about=""):
    return [{"question": f"{about} {n}?", "answer": f"worth {s}"} for n, s in enumerate(scores)]


@pytest.fixture
def grader(server):
    made = []
    server.script = told

    def make(task="single", **options):
        made.append(Grader(task, **{"judge": "openai/judge", "quiet": True, **options}))
        return made[-1]

    yield make
    for one in made:
        one.close()


def test_each_batch_has_its_own_results_and_all_share_the_cache(grader, server):
    one = grader()
    first, second = one.grade(rows_worth(2, 4)), one.grade(rows_worth(2, 4, 9))
    assert (first.value(), second.value()) == (3, 5)
    assert [(r.counts["calls"], r.counts["cached"]) for r in (first, second)] == [(2, 0), (1, 2)]
    judgebench.run("single", answers=rows_worth(2, 4, 9), judge="openai/judge", output=False)
    assert len(server.requests) == 3 and not list(Path().iterdir())


def test_it_connects_once_and_makes_one_trial_call(grader, server):
    threads = set()

    def slowly(request):
        threads.add(threading.current_thread())  # the server has one for each connection
        time.sleep(0.05)
        return told(request)

    server.script, one = slowly, grader(concurrency=8)
    for about in "abcd":
        one.grade(rows_worth(*[5] * 8, about=about))
    assert len(threads) <= 8 and max(r.in_flight for r in server.requests[8:10]) == 2


def test_threads_and_coroutines_share_one_grader(grader, server):
    server.script = lambda request: time.sleep(0.05) or told(request)
    one = grader(concurrency=6)
    with ThreadPoolExecutor(8) as pool:
        means = pool.map(lambda n: one.grade(rows_worth(n, n, n)).value(), range(1, 9))
        assert list(means) == list(range(1, 9))
    assert 3 < server.most_in_flight <= 6

    async def main():
        same = [one.agrade(rows_worth(9, 7, about="new")) for _ in range(5)]
        blocking = one.grade(rows_worth(1, about="in a loop"))
        return [results.value() for results in (*await asyncio.gather(*same), blocking)]

    assert asyncio.run(main()) == [8] * 5 + [1] and len(server.requests) == 24 + 2 + 1


def test_a_cancelled_batch_keeps_its_paid_calls_and_does_not_stop_another(grader, server):
    server.script = lambda request: time.sleep(0.1) or told(request)
    one, rows = grader(concurrency=2), rows_worth(*range(1, 9))

    async def main():
        first = asyncio.create_task(one.agrade(rows))
        await asyncio.to_thread(wait_until, lambda: server.requests)
        second = asyncio.create_task(one.agrade(rows))
        await asyncio.sleep(0.05)
        first.cancel()
        return await second

    assert asyncio.run(main()).counts["judged"] == len(server.requests) == 8


def test_one_cap_holds_over_all_batches(grader, server):
    server.script = completion(padded("[[5]]", 1000), usage=(10, 1000))  # $1 a call
    one = grader(judge_args=PRICED, max_cost=5.5)
    one.grade(rows_worth(1, 2, 3))
    with pytest.raises(JudgebenchError, match="max-cost"):
        one.grade(rows_worth(4, 5, 6))
    assert len(server.requests) == 5
    assert one.grade(rows_worth(1, 2, 3)).value() == 5  # the cache is free


def test_the_rate_that_it_has_learnt_outlasts_a_pause(grader, server):
    accepted = []

    def limited(request):
        with server.lock:
            if sum(time.monotonic() - at < 0.25 for at in accepted) >= 5:
                return error(429, "Rate limit reached", code="rate_limit_exceeded")
            accepted.append(time.monotonic())
        return "[[5]]"

    server.script, one = limited, grader()
    assert one.grade(rows_worth(*range(20))).counts["retries"]
    server.script, arrivals = lambda _: arrivals.append(time.monotonic()) or "[[5]]", []
    time.sleep(0.5)
    one.grade(rows_worth(*range(8), about="later"))
    assert arrivals[-1] - arrivals[0] > 0.1  # and not all at once


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (error(401, "Incorrect API key"), "key"),
        (error(429, "No credit", code="insufficient_quota"), "credit"),
        (error(503), "keeps failing|all failed"),
        (error(400, "Bad request"), "all failed"),
        ("I would rather not say.", "all failed"),
    ],
)
def test_a_judge_that_becomes_unusable_raises_and_may_recover(
    grader, server, short_waits, script, message
):
    one = grader(judge_args="patience=0.3,max_retries=1")
    assert one.reward(["a"], ["worth 3"]) == [3]
    server.script = script
    with pytest.raises(JudgebenchError, match=message):
        one.reward(["a", *["b"] * 4], [f"worth {n}" for n in (3, 1, 2, 3, 4)])  # one is cached
    server.script = told
    assert one.reward(["b"] * 4, [f"worth {n}" for n in range(1, 5)]) == [1, 2, 3, 4]


def test_single_rows_that_keep_failing_raise_too(grader):
    one = grader()
    assert [one.grade(rows_worth(text)).counts["failed"] for text in "ab"] == [1, 1]
    with pytest.raises(JudgebenchError, match="the last 3 new cases all failed"):
        one.grade(rows_worth("c"))


def test_it_closes_cleanly_also_when_it_is_forgotten(server, recwarn):
    def ours():
        return [thread for thread in threading.enumerate() if thread.name == "judgebench"]

    wait_until(lambda: not ours())
    with Grader("single", judge="openai/judge") as one:
        one.grade(rows_worth(1))
    one.close()
    with pytest.raises(JudgebenchError, match="closed"):
        one.grade(rows_worth(1))
    Grader("single", judge="openai/judge").grade(rows_worth(2))
    gc.collect()
    wait_until(lambda: not ours())
    assert not [w for w in recwarn if "nclosed" in str(w.message)]


def test_bad_input_costs_nothing_and_no_rows_is_not_the_sample(grader, server):
    with pytest.raises(InputError, match="OPENAI_API_KEY"):
        grader(judge_args="base_url=https://api.openai.com/v1")
    one = grader()
    for rows in ([], {}, [*rows_worth(1), {"question": "?"}]):
        with pytest.raises(InputError):
            one.grade(rows)
    assert one.reward([], []) == [] and not server.requests


def test_a_fork_is_told_to_make_its_own(grader, monkeypatch):
    one = grader()
    with monkeypatch.context() as child, pytest.raises(JudgebenchError, match="another process"):
        child.setattr("os.getpid", lambda: -1)
        one.grade(rows_worth(1))


def test_a_few_rows_that_always_fail_do_not_stop_a_cached_batch(grader):
    one, rows = grader(), rows_worth(1, 2, 3, "?", "!")
    assert [one.grade(rows).counts["failed"] for _ in range(4)] == [2] * 4


def test_a_loop_says_each_thing_once(grader, capsys):
    one = grader(quiet=False)
    for n in range(3):
        results = one.grade([{"prompt": f"{n}?", "response": "worth 5"}])
    assert capsys.readouterr().err.count("\n") == 1 and results.value() == 5


def test_models_are_compared_and_a_row_may_list_its_candidates(grader, server):
    def best(request):
        wishes = list(map(int, re.findall(r"worth (\d+)", request.prompt)))
        return f"[[{'ABC'[wishes.index(max(wishes))]}]]"

    server.script = best
    pairs = grader("pairwise").grade({"old": rows_worth(1, 9, 1, 1), "new": rows_worth(5, 5, 5, 5)})
    assert pairs.value(model="new") == 75
    row = {"question": "?", "answers": ["worth 1", "worth 8", "worth 3"]}
    assert set(grader("best_of_n").grade([row]).to_pandas().winner) == {"2"}


def test_reward_takes_what_trl_passes(grader, server):
    prompts = [
        [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Sum?"}]
    ] * 4
    texts = ["worth 9", "mumble", "<think>worth 1</think>worth 3", "worth 9"]
    one = grader()
    rewards = one.reward(
        prompts=prompts,
        completions=[[{"role": "assistant", "content": text}] for text in texts],
        completion_ids=[[1], [2], [3], [4]],
        trainer_state=object(),
        log_metric=print,
        id=[7] * 4,
        question=["the dataset's own wording"] * 4,
        answer=["forty-two"] * 4,
    )
    assert rewards == [9, 1, 3, 9] and one.reward.__name__ == "single"
    assert all(
        re.search(r"Be brief.*Sum\?.*<reference_answer>\nforty-two", p, re.S)
        for p in server.prompts
    )
    assert not any("own wording" in prompt or "worth 1" in prompt for prompt in server.prompts)


def test_reward_keeps_the_order_of_many_completions(grader):
    scores = [n * 7 % 10 + 1 for n in range(25)]
    prompts = [f"Question {n // 5}" for n in range(25)]
    assert grader().reward(prompts, [f"worth {score}" for score in scores]) == scores


def test_reward_on_a_task_with_its_own_questions_judges_only_those_asked(grader, server):
    questions = [{"id": n, "question": f"Q{n}?", "reference": f"R{n}"} for n in range(20)]
    one = grader(data=write_jsonl("questions.jsonl", questions))
    assert one.reward(["Q9?", "Q2?", "Q9?"], ["worth 4", "worth 5", "worth 6"]) == [4, 5, 6]
    assert sorted(re.search(r"R\d", prompt)[0] for prompt in server.prompts) == ["R2", "R9", "R9"]
    assert one.grade([{"id": 3, "answer": "worth 8"}]).counts["missing"] == 0


@pytest.mark.parametrize(
    ("reward_from", "reward"),
    [("style", 1), ({"accuracy": 3, "style": 1}, 2.5), ({"accuracy": 1, "style": -1}, 3)],
)
def test_a_rubric_says_what_makes_the_reward(grader, server, reward_from, reward):
    server.script = '{"accuracy": {"score": 3}, "style": {"score": 1}}'
    assert grader("rubric", reward_from=reward_from).reward(["?"], ["!"]) == [reward]


def test_what_has_no_reward_is_refused_before_any_call(grader, server):
    with pytest.raises(InputError, match="Did you mean style"):
        grader("rubric", reward_from="styl")
    for task, message in (("rubric", "reward_from='accuracy'"), ("pairwise", "compares answers")):
        with pytest.raises(InputError, match=message):
            grader(task).reward(["?"], ["!"])
    with pytest.raises(InputError, match="reference must be a list"):
        grader().reward(["?", "?"], ["!", "!"], reference=["one"])
    assert not server.requests


@pytest.mark.extras
def test_two_steps_of_the_real_grpo_trainer(grader, server):
    from datasets import Dataset
    from trl import GRPOConfig, GRPOTrainer

    given = []

    def by_length(request):
        answer = re.search(r"<answer>\n(.*)\n</answer>", request.prompt, re.S)[1]
        given.append(len(answer) % 10 + 1)
        return f"Rating: [[{given[-1]}]]"

    server.script = by_length
    rows = [
        {"prompt": [{"role": "user", "content": f"Name {n} fruits."}], "reference": "apple"}
        for n in range(4)
    ]
    settings = {"per_device_train_batch_size": 4, "num_generations": 4, "max_completion_length": 12}
    trainer = GRPOTrainer(
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        reward_funcs=grader(cache=False).reward,
        train_dataset=Dataset.from_list(rows),
        args=GRPOConfig(
            "trained",
            **settings,
            max_steps=2,
            logging_steps=1,
            use_cpu=True,
            bf16=False,
            report_to=[],
            save_strategy="no",
        ),
    )
    trainer.train()
    logged = [step["rewards/single/mean"] for step in trainer.state.log_history[:2]]
    assert logged == pytest.approx([sum(given[:4]) / 4, sum(given[4:]) / 4]) and len(given) == 8
    assert all("apple" in prompt for prompt in server.prompts)
