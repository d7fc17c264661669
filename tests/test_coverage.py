"""Coverage when events are rare. benchmarks/coverage.py has the scenarios, and the whole grid."""

import runpy

import numpy as np
import pytest
from scipy.stats import binom

from judgebench import stats
from judgebench.stats.differences import paired_difference
from support.files import ROOT

pytestmark = pytest.mark.slow

BENCHMARK = runpy.run_path(str(ROOT / "benchmarks/coverage.py"))


@pytest.mark.parametrize("size", [20, 30, 59, 60, 100, 300, 1000])
def test_exact_coverage_of_every_rate_from_half_a_percent(size):
    events, rates = np.arange(size + 1), np.geomspace(0.005, 0.5, 500)[:, None]
    found = [stats.mean(np.arange(size) < count, scale=(0, 1)) for count in events]
    holds = (rates >= [e.low for e in found]) & (rates <= [e.high for e in found])
    assert (binom.pmf(events, size, rates) * holds).sum(axis=1).min() >= 0.93


@pytest.mark.parametrize(
    ("scenario", "size", "trials"),
    [
        ("mean, ceiling, 2.0%", 59, 1000),
        ("mean, ceiling, 2.0%", 60, 1000),
        ("mean, ceiling, 0.5%", 1000, 3000),
        ("mean, ties, 1.0%", 100, 1000),
        ("mean, battles, 2.0%", 60, 500),
        ("mean, turns, 2.0%", 60, 500),
        ("open scale, normal", 20, 2000),
        ("ratio, ceiling, 2.0%", 60, 500),
        ("average, 2 tasks, 2.0%", 60, 300),
        ("average, same questions, 2.0%", 60, 200),
        ("difference, equal events, 1.0%", 100, 1000),
        ("difference, ceiling, 2.0%", 100, 1000),
        ("difference, scores, 5.0%", 30, 1000),
        ("difference, battles, 1.0%", 100, 1000),
        ("difference, ratios, 2.0%", 60, 1000),
        ("rating, ties, 2.0%", 60, 300),
        ("rating, rare wins, 2.0%", 100, 600),
        ("correction, good judge, 2.0%", 60, 500),
        ("correction, poor judge, 2.0%", 60, 500),
        ("kappa, 0.9, 2.0%", 100, 500),
        ("kappa, 0.4, 10.0%", 60, 1000),
    ],
)
def test_intervals_hold_the_truth(scenario, size, trials):
    assert BENCHMARK["coverage"](scenario, size, trials, seed=0) >= 0.93


def test_correlations_hold_the_truth_about_as_often():
    # Each trial resamples 500 times, so there are few, and the bound allows for their luck.
    assert BENCHMARK["coverage"]("correlation, spread", 30, 100, seed=0) >= 0.9


def test_equal_models_are_rarely_called_different_at_any_level():
    for p in BENCHMARK["equal_models"](40, 600, seed=0).values():
        for level in (0.05, 0.001):
            assert np.sum(p < level) <= binom.ppf(0.99, len(p), level)


@pytest.mark.parametrize(("gains", "chances"), [([0, 1], [0.5, 0.5]), ([0, 9], [0.97, 0.03])])
def test_the_questions_needed_suit_gaps_in_whole_steps(gains, chances):
    def compared(gaps):
        return paired_difference(np.zeros(len(gaps)), gaps, span=9)

    rng = np.random.default_rng(0)
    size = compared(rng.choice(gains, 50_000, p=chances)).questions_needed()
    found = [compared(gaps).p < 0.05 for gaps in rng.choice(gains, (400, size), p=chances)]
    assert 0.7 <= np.mean(found) <= 0.97
