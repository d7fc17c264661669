"""How many calls go out, and how fast. Rates are checked on a simulated clock."""

import random
import threading
import time
from collections import Counter, deque

import pytest

from judgebench.engine.pacing import RateFinder
from support.files import answers_file
from support.servers import error

GOOD = "Rating: [[7]]"


def test_concurrency_rises_to_the_limit_and_never_past_it(cli, server):
    full = threading.Event()

    def script(request):
        if request.in_flight >= 20:
            full.set()
        if request.number > 30:
            full.wait(30)
        return GOOD

    server.script = script
    jury = ("--judge", "openai/a", "openai/b")
    assert (
        cli(
            "run", "--task", "single", "--answers", answers_file(100), *jury, "--concurrency", 20
        ).code
        == 0
    )
    assert server.most_in_flight == 20


@pytest.mark.usefixtures("short_waits")
def test_concurrency_comes_down_for_a_busy_server(judge, server):
    workers = threading.Semaphore(4)

    def script(request):
        if not workers.acquire(blocking=False):
            return error(503, "queue is full")
        time.sleep(0.03)
        workers.release()
        return GOOD

    server.script = script
    outcome = judge("single", "--answers", answers_file(200))
    assert outcome.counts["judged"] == 200 and outcome.counts["retries"] < 150


@pytest.mark.parametrize("limit", ["rpm=1200", "tpm=1200000"])
def test_a_stated_limit_spaces_the_calls(judge, server, limit):
    began = time.monotonic()
    judge("single", "--answers", answers_file(11), "--judge-args", limit)
    assert time.monotonic() - began >= 0.49 and len(server.requests) == 11


def test_the_same_request_from_two_cases_is_sent_once(judge, server):
    file = answers_file(10)
    outcome = judge("single", "--answers", f"a={file}", f"b={file}")
    assert (outcome.counts["judged"], len(server.requests)) == (20, 10)


def token_bucket(rate, burst):
    tokens, last = burst, 0.0

    def allows(now):
        nonlocal tokens, last
        tokens, last = min(burst, tokens + (now - last) * rate), now
        allowed = tokens >= 1
        tokens -= allowed
        return allowed

    return allows


def fixed_window(rate):
    used = Counter()
    return lambda now: used.update([int(now)]) or used[int(now)] <= rate


def sliding_window(rate):
    times = deque([-1.0], maxlen=rate)
    return lambda now: (len(times) < rate or times[0] <= now - 1) and not times.append(now)


LIMITERS = {
    "bucket of a second": lambda rate: token_bucket(rate, rate),
    "bucket of five seconds": lambda rate: token_bucket(rate, 5 * rate),
    "small bucket": lambda rate: token_bucket(rate, max(2, rate // 10)),
    "fixed window": fixed_window,
    "sliding window": sliding_window,
}


def simulate(allows, calls):
    """Returns the accepted rate, and the refusals per accepted call."""
    finder, now, accepted, refused = RateFinder(), 0.0, 0, 0
    while accepted < calls:
        finder.sent(now)
        if allows(now):
            accepted += 1
            finder.accepted()
        else:
            refused += 1
            finder.refused(now, now + 0.001)
        now += max(0.002, 1 / finder.rate)
    return accepted / now, refused / accepted


@pytest.mark.parametrize("rate", [2, 50, 300])
@pytest.mark.parametrize("limiter", LIMITERS)
def test_the_rate_that_a_server_allows_is_found(limiter, rate):
    achieved, refused = simulate(LIMITERS[limiter](rate), 1000 + 20 * rate)
    assert achieved >= (0.85 if rate >= 50 else 0.75) * rate and refused <= 0.1


@pytest.mark.parametrize(("before", "after"), [(100, 20), (20, 100), (100, 65)])
def test_a_limit_that_changes_is_followed(before, after):
    first, second = token_bucket(before, 10), token_bucket(after, 10)
    achieved, refused = simulate(
        lambda now: (first if now < 10 else second)(now), 10 * before + 90 * after
    )
    assert achieved >= 0.85 * (10 * before + 90 * after) / 100 and refused <= 0.1


@pytest.mark.parametrize("share", [0.02, 0.1, 0.2])
def test_refusals_that_ignore_the_rate_do_not_grind_the_run_to_a_halt(share):
    chance = random.Random(0)
    assert simulate(lambda _: chance.random() > share, 3000)[0] > 25
