"""The checks of sampled figures pass what chance can give, and little more."""

from math import comb, exp, lgamma, log

import pytest

from support.chance import FALSE_ALARMS, likely_count, likely_hits
from support.stacks import Stacks


def assert_tight(bounds, chances):
    least, most = bounds
    assert 1 - sum(chances[least : most + 1]) < FALSE_ALARMS
    margin = 1 + (most - least) // 8
    assert 1 - sum(chances[least + margin : most + 1 - margin]) > FALSE_ALARMS


@pytest.mark.parametrize("count, share", [(1, 0.5), (40, 0.995), (600, 0.25), (1000, 0.01)])
def test_hits_are_binomial(count, share):
    chances = [comb(count, n) * share**n * (1 - share) ** (count - n) for n in range(count + 1)]
    assert_tight(likely_hits(count, share), chances)


@pytest.mark.parametrize("mean", [0.4, 15, 100, 5000])
def test_counts_are_poisson(mean):
    chances = [exp(n * log(mean) - mean - lgamma(n + 1)) for n in range(9000)]
    assert_tight(likely_count(mean), chances)


@pytest.mark.parametrize(
    "check, truth, wrong",
    [
        (Stacks.assert_share, 0.25, 0.4),
        (Stacks.assert_share, 0.25, 0.12),
        (Stacks.assert_at_least, 0.25, 0.4),
        (Stacks.assert_weight, 150, 75),
        (Stacks.assert_weight, 150, 300),
    ],
)
def test_a_wrong_figure_fails(check, truth, wrong):
    stacks = Stacks({"main;parse": 165, "main;print": 435})
    check(stacks, "parse", truth)
    with pytest.raises(AssertionError):
        check(stacks, "parse", wrong)


def test_too_few_samples_excuse_no_absence():
    with pytest.raises(AssertionError):
        Stacks({"[broken: why];burn": 1}).assert_callers("^main;")
