import numpy as np
import pytest
from scipy import integrate, special, stats

from cutline.items import Items
from cutline.model import regression
from cutline.model.belief import fit_belief
from cutline.model.inputs import inputs_from
from cutline.model.noise import Noise
from cutline.model.propagation import Observations
from cutline.question import Question
from cutline.scales import Units
from cutline.scales.evidence import Evidence


@pytest.mark.parametrize(
    ("t", "m", "mean", "variance"),
    [(1, 1, 0, 1), (3, 0, 1, 4), (200, 0.8, -2, 0.5), (40, 0, -3, 2), (2, 0.5, 1, 0.01)],
)
def test_a_site_moves_the_prediction_as_the_trials_do(t, m, mean, variance):
    def moment(power):
        def density(x):
            return (
                x**power
                * stats.norm.pdf(x, mean, variance**0.5)
                * stats.binom.pmf(t * m, t, special.expit(x))
            )

        reach = 12 * variance**0.5
        return integrate.quad(density, mean - reach, mean + reach, limit=200, epsabs=0)[0]

    total, first, second = map(moment, range(3))
    seen = Observations(np.zeros(1, int), *np.array([[t], [m]], float), Noise(True, Units(), 1.0, np.inf))
    (precision,), (pull,) = seen.sites(*np.array([[mean], [variance]], float))
    narrowed, exact = 1 / (1 / variance + precision), second / total - (first / total) ** 2
    assert narrowed * (mean / variance + pull) == pytest.approx(first / total, abs=0.01 * exact**0.5)
    assert narrowed == pytest.approx(exact, rel=0.03)


def test_a_prediction_leaves_the_items_own_values_out():
    """With the variances held, changing one item's values must move every prediction but its own."""
    random, count = np.random.default_rng(0), 240
    columns = {
        "x": random.normal(size=count),
        "class": np.array([f"c{k // 4}" for k in range(count)], object),
        "file": np.array([f"f{k // 40}" for k in range(count)], object),
    }
    m = columns["x"] + np.repeat(random.normal(size=60), 4) + random.normal(size=count)
    noise, inputs = Noise(False, Units(), 1.0, np.inf), inputs_from(columns)
    assert inputs.grouped_by == "class"
    model = regression._Regression(inputs, seen := Observations(np.arange(count), np.ones(count), m, noise))

    def predictions(values):
        model.observe(slice(None), seen._replace(m=values))
        model.solve(learn=False)
        return model.mean

    moved = predictions(m + 50 * (np.arange(count) == 5)) - predictions(m)
    assert abs(moved[5]) < 1e-9
    assert moved[[4, 6, 7]].min() > 1


@pytest.mark.parametrize("count", [1500, 9000], ids=["all", "from a sample"])
def test_chances_are_calibrated_and_credit_goes_to_what_matters(count):
    random = np.random.default_rng(1)
    x, groups = random.normal(size=(3, count)), random.integers(count // 10, size=count)
    effects = 1.5 * np.sin(2 * x[0]), x[1], random.normal(size=count)[groups]
    rates = special.expit(sum(effects) + 0.5 * random.normal(size=count))
    n = random.integers(0, 7, count)
    yes = random.binomial(n, rates).astype(float)
    columns = {"wave": x[0], "slope": np.exp(x[1]), "junk": x[2], "group": groups.astype(str).astype(object)}
    items = Items(list(range(count)), {f"feature:{name}": column for name, column in columns.items()})
    belief = fit_belief(Question.parse(0.6), items, Evidence(n, yes, yes), 64)
    above = belief.posterior(Evidence(n, yes, yes), belief.strata).right[:, 1]
    for chosen in (n == 0, n > 0):
        doubt = np.minimum(above, 1 - above)[chosen]
        wrong = np.count_nonzero(((above > 0.5) != (rates >= 0.6))[chosen])
        assert wrong == pytest.approx(doubt.sum(), abs=4 * np.sqrt(doubt @ (1 - doubt)))
    assert min(belief.shares[name] for name in ("wave", "slope", "group")) > 0.1
    assert belief.shares.get("junk", 0) < 0.02


def test_quantiles_are_those_of_a_beta_posterior():
    """So few items leave the population at Jeffreys' prior."""
    evidence = Evidence(np.array([10, 40]), np.array([3.0, 30.0]), np.array([3.0, 30.0]))
    belief, levels = fit_belief(Question.parse(0.5), Items([0, 1]), evidence), np.array([0.02, 0.5, 0.9])
    exact = stats.beta.ppf(levels[:, None], evidence.total + 0.5, evidence.n - evidence.total + 0.5)
    assert belief.quantiles(evidence, np.zeros(2, int), levels) == pytest.approx(exact, abs=0.003)


def test_useless_features_are_not_used_merely_because_the_default_population_is_far_off():
    """Of 60 items measured so far, hardly any has given a yes. A test at the 5% level may still err twice."""
    used = 0
    for random in np.random.default_rng(0).spawn(8):
        n = (np.arange(600) < 60).astype(int)
        yes = random.binomial(n, 0.03).astype(float)
        items = Items(
            list(range(600)), {"feature:junk": random.integers(20, size=600).astype(str).astype(object)}
        )
        used += fit_belief(Question.parse(0.02), items, Evidence(n, yes, yes)).strata is not None
    assert used <= 2
