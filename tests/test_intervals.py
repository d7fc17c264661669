"""Intervals, against SciPy and in seeded simulations."""

import numpy as np
import pytest
from scipy import stats as scipy_stats

from judgebench import stats
from support.files import needs_shared, read_jsonl
from support.replay import review_file


def test_wins_and_losses_give_about_the_jeffreys_interval():
    estimate = stats.mean([1] * 20 + [0] * 180, scale=(0, 1))
    assert (estimate.low, estimate.high) == pytest.approx(
        scipy_stats.beta(20.5, 180.5).interval(0.95), abs=0.003
    )


@pytest.mark.parametrize("size", [300, 5000])
def test_many_scores_give_about_students_interval(size):
    values = np.random.default_rng(0).normal(5, 2, size)
    estimate, theirs = stats.mean(values), scipy_stats.ttest_1samp(values, 0).confidence_interval()
    assert (estimate.low, estimate.high) == pytest.approx(
        theirs, abs=0.08 * (theirs.high - theirs.low)
    )


def test_copies_of_a_question_add_no_certainty_and_order_changes_nothing():
    values = np.random.default_rng(0).integers(1, 11, 40).tolist()
    once, twice = (
        stats.mean(values, scale=(1, 10)),
        stats.mean(values * 2, [*range(40)] * 2, scale=(1, 10)),
    )
    assert (twice.low, twice.high) == pytest.approx((once.low, once.high))
    assert stats.mean(values[::-1], scale=(1, 10)) == once


def test_few_or_no_questions():
    assert stats.mean([]) == stats.ratio([1], [0]) == stats.Estimate(None)
    assert stats.mean([1, 2, 6]) == stats.Estimate(3)
    perfect = stats.mean([10] * 10, scale=(1, 10))
    assert perfect.low < 9 and perfect.high == 10


def coverage(questions, trials):
    """Two strongly correlated turns, with most scores near the top, as judges give them."""
    rng = np.random.default_rng(1)

    def draw(size):
        return np.clip(
            np.round(8 + rng.normal(0, 3, (size, 1)) + rng.normal(0, 1, (size, 2))), 1, 10
        )

    truth, ids = draw(500_000).mean(), np.repeat(range(questions), 2).tolist()
    found = (stats.mean(draw(questions).ravel(), ids, scale=(1, 10), seed=n) for n in range(trials))
    return np.mean([estimate.low <= truth <= estimate.high for estimate in found])


@pytest.mark.slow
def test_coverage_with_correlated_turns():
    assert 0.93 <= coverage(60, 1000) <= 0.97


@needs_shared
@pytest.mark.slow
def test_coverage_of_a_relative_score_on_real_reviews():
    pairs = np.array([row["tuple"] for row in read_jsonl(review_file(1))])
    samples = np.random.default_rng(0).choice(pairs, (1000, 60))
    found = [stats.ratio(sample[:, 1], sample[:, 0], seed=n) for n, sample in enumerate(samples)]
    assert (
        0.93
        <= np.mean([e.low <= pairs[:, 1].sum() / pairs[:, 0].sum() <= e.high for e in found])
        <= 0.97
    )


@pytest.mark.parametrize("chances", [[0.35, 0.3, 0.35], [0.85, 0.1, 0.05]])
def test_coverage_of_a_win_rate(chances):
    samples = np.random.default_rng(0).choice([0, 0.5, 1], (1000, 60), p=chances)
    found = [stats.mean(sample, scale=(0, 1), seed=n) for n, sample in enumerate(samples)]
    assert 0.93 <= np.mean([e.low <= np.dot(chances, [0, 0.5, 1]) <= e.high for e in found]) <= 0.97


def test_small_groups_are_covered_at_least_as_well():
    assert coverage(10, 500) >= 0.93
