"""Intervals and p-values, against SciPy and statsmodels, and on awkward data."""

import subprocess
import sys
from itertools import combinations

import numpy as np
import pytest
from scipy import stats as scipy_stats
from statsmodels.emplike.descriptive import DescStatUV

from judgebench import stats
from judgebench.stats.correction import corrected_mean
from judgebench.stats.differences import difference_from_draws, holm, paired_difference
from judgebench.stats.intervals import of_totals, ratio
from judgebench.stats.ratings import bradley_terry
from support.files import needs_shared, read_jsonl
from support.replay import review_file


def test_wins_and_losses_give_about_the_jeffreys_interval():
    estimate = stats.mean([1] * 20 + [0] * 180, scale=(0, 1))
    assert (estimate.low, estimate.high) == pytest.approx(
        scipy_stats.beta(20.5, 180.5).interval(0.95), abs=0.003
    )


def test_noisy_scores_give_the_empirical_likelihood_interval():
    values = np.random.default_rng(0).exponential(size=1000)
    estimate = stats.mean(values)
    assert (estimate.low, estimate.high) == pytest.approx(DescStatUV(values).ci_mean(), abs=0.001)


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
    assert stats.mean([]) == ratio([1], [0]) == stats.Estimate(None)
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
    found = (stats.mean(draw(questions).ravel(), ids, scale=(1, 10)) for n in range(trials))
    return np.mean([estimate.low <= truth <= estimate.high for estimate in found])


@pytest.mark.slow
def test_coverage_with_correlated_turns():
    assert 0.93 <= coverage(60, 1000) <= 0.97


@needs_shared
@pytest.mark.slow
def test_coverage_of_a_relative_score_on_real_reviews():
    pairs = np.array([row["tuple"] for row in read_jsonl(review_file(1))])
    samples = np.random.default_rng(0).choice(pairs, (1000, 60))
    found = [ratio(sample[:, 1], sample[:, 0], scale=(1, 10)) for sample in samples]
    assert (
        0.93
        <= np.mean([e.low <= pairs[:, 1].sum() / pairs[:, 0].sum() <= e.high for e in found])
        <= 0.97
    )


@pytest.mark.parametrize("chances", [[0.35, 0.3, 0.35], [0.85, 0.1, 0.05]])
def test_coverage_of_a_win_rate(chances):
    samples = np.random.default_rng(0).choice([0, 0.5, 1], (1000, 60), p=chances)
    found = [stats.mean(sample, scale=(0, 1)) for n, sample in enumerate(samples)]
    assert 0.93 <= np.mean([e.low <= np.dot(chances, [0, 0.5, 1]) <= e.high for e in found]) <= 0.97


def test_small_groups_are_covered_at_least_as_well():
    assert coverage(10, 500) >= 0.93


def width(estimate):
    return estimate.high - estimate.low


def one_win(size):
    return np.append(1, np.full(size - 1, 0.5))


def labelled_ties(size):
    labels = np.append(one_win(size), np.full(4 * size, np.nan))
    return corrected_mean(np.tile(one_win(size), 5), labels, scale=(0, 1))


ONE_WIN_AMONG_TIES = {
    "mean": (lambda n: stats.mean(one_win(n), scale=(0, 1)), 0.5),
    "open scale": (lambda n: stats.mean(one_win(n)), 0.5),
    "ratio": (lambda n: ratio(one_win(n), [0.5] * n, scale=(0, 1)), 1),
    "difference": (lambda n: paired_difference([0.5] * n, one_win(n), span=1).estimate, 0),
    "rating": (lambda n: bradley_terry([0] * n, [1] * n, one_win(n)).ratings[0], 1000),
    "correction": (labelled_ties, 0.5),
}


@pytest.mark.parametrize("kind", ONE_WIN_AMONG_TIES)
def test_one_win_among_ties_is_no_lead_and_one_more_question_makes_no_step(kind):
    estimate, even = ONE_WIN_AMONG_TIES[kind]
    for size in [*range(20, 70), 400, 2000]:
        before, after = estimate(size), estimate(size + 1)
        assert before.low < even < before.value
        assert 1 - 1.5 / size < width(after) / width(before) < 1


def test_many_distinct_scores_make_no_step():
    values = np.random.default_rng(0).uniform(9.99, 10, 2001)
    before, after = (stats.mean(values[:size], scale=(1, 10)) for size in (2000, 2001))
    assert width(after) == pytest.approx(width(before), rel=0.002)
    assert after.low < after.value - 9 / 2001  # it allows for a 1 that was not seen


def test_values_outside_the_scale_stretch_it():
    values = [-1] * 3 + [0] + [1] * 16
    assert stats.mean(values, scale=(1, 10)) == stats.mean(values, scale=(-1, 10))
    assert stats.mean(values, scale=(1, 10)).low < np.mean(values) < 1
    relative = ratio(values, [9] * 20, scale=(1, 10))
    assert relative.low < relative.value < relative.high


def test_a_ratio_whose_denominator_could_be_zero_has_no_interval():
    assert ratio([1] * 11, [1] * 6 + [-1] * 5) == stats.Estimate(11)


def test_a_reference_mean_of_zero_gives_no_difference():
    for over in (([0] * 9, [1] * 9), ([1] * 9, [1, -1, 0] * 3)):
        found = paired_difference([1] * 9, [2] * 9, over=over)
        assert (found.estimate, found.p, found.questions_needed()) == (
            stats.Estimate(None),
            1,
            None,
        )


@pytest.mark.parametrize(("gains", "losses"), [(1, 0), (4, 0), (8, 1), (20, 8), (40, 5)])
def test_pass_or_fail_gives_mcnemars_p(gains, losses):
    first = np.repeat([0, 1, 1], [gains, losses, 1000])
    second = np.repeat([1, 0, 1], [gains, losses, 1000])
    exact = scipy_stats.binomtest(gains, gains + losses).pvalue
    assert paired_difference(first, second, span=1).p == pytest.approx(exact)


def test_clear_differences_survive_the_correction_for_fifty_models():
    rng = np.random.default_rng(0)
    scores = np.repeat([3, 7], 25)[:, None] + rng.integers(-2, 3, (50, 100))
    pairs = list(combinations(range(50), 2))
    found = holm([paired_difference(scores[a], scores[b], span=9).p for a, b in pairs])
    assert [p < 0.05 for p in found] == [a < 25 <= b for a, b in pairs]


def test_differences_and_fits_import_neither_scipy_nor_scikit_learn():
    program = """
import sys, numpy
from judgebench.stats.differences import paired_difference
from judgebench.stats.logistic import lasso_logistic
paired_difference(range(20), range(1, 21), span=20).questions_needed()
lasso_logistic(numpy.eye(2), numpy.ones(2), numpy.ones(2), 0.1)
assert not {"scipy", "sklearn"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("shift", [0, 0.3, 1.5])
def test_a_difference_from_draws_of_a_mean_is_students(shift):
    rng = np.random.default_rng(0)
    gaps = rng.normal(shift, 1, 60)
    found = difference_from_draws(gaps.mean(), rng.choice(gaps, (20_000, 60)).mean(1), 60)
    theirs = scipy_stats.ttest_1samp(gaps, 0)
    assert (found.estimate.low, found.estimate.high) == pytest.approx(
        theirs.confidence_interval(), abs=0.005
    )
    assert np.log(found.p) == pytest.approx(np.log(theirs.pvalue), rel=0.03)
    assert found.questions_needed() == pytest.approx(
        (2.8 * gaps.std(ddof=1) / gaps.mean()) ** 2, rel=0.1, abs=7
    )


def test_a_difference_from_draws_has_p_at_the_level_when_its_interval_touches_zero():
    draws = np.random.default_rng(0).normal(size=200)
    margin = difference_from_draws(0, draws, 40).estimate.high
    assert difference_from_draws(margin, draws + margin, 40).p == pytest.approx(0.05)
    no_draws = difference_from_draws(1, [np.nan] * 200, 40)
    assert (no_draws.estimate, no_draws.p) == (stats.Estimate(1), 1)


def test_a_corrected_mean_respects_the_weights():
    rng = np.random.default_rng(0)
    won = rng.random(20_000) < 0.5
    weights, labels = 1 + 2 * won, np.where(np.arange(20_000) < 2000, won, np.nan)
    weighed = corrected_mean(won, labels, weights=weights, scale=(0, 1))
    plain = corrected_mean(won, labels, scale=(0, 1))
    assert (weighed.value, plain.value) == pytest.approx((0.75, 0.5), abs=0.015)
    alone = stats.mean(won[:2000], weights=weights[:2000], scale=(0, 1))
    assert width(weighed) < width(alone) / 2


def test_two_models_ratings_have_the_interval_of_their_win_rate():
    points = [1] * 3 + [0.5] * 10 + [0] * 27
    rate = stats.mean(points, scale=(0, 1))
    rating = bradley_terry([0] * 40, [1] * 40, points).ratings[0]
    chances = [1 / (1 + 10 ** ((1000 - end) / 200)) for end in (rating.low, rating.high)]
    assert chances == pytest.approx([rate.low, rate.high], abs=1e-4)


def test_perfect_agreement_on_a_rare_label_is_not_certain():
    tables = np.eye(4)[[0] * 58 + [3] * 2].reshape(-1, 2, 2)
    kappa = of_totals(stats.cohen_kappa, tables)
    assert kappa.low < 0.7 and kappa.value == kappa.high == pytest.approx(1)
