"""The two approximate shortcuts, against exact laws.

Run this file as a script for the worst errors over many more cases.
"""

import numba
import numpy as np
import pytest
from scipy import stats
from scipy.interpolate import BSpline, CubicSpline

from abm_bandits import make_learner
from abm_bandits.learners.thompson import highest_draw
from abm_bandits.learners.thompson.posteriors import moments

BOUND = 0.001
SHAPES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "uniform": lambda rng, n: rng.random(n),
    "lognormal": lambda rng, n: rng.lognormal(0, rng.uniform(0.3, 2), n),
    "negative skew": lambda rng, n: -rng.exponential(size=n),
    "heavy tails": lambda rng, n: rng.standard_t(rng.uniform(1, 4), n),
    "two humps": lambda rng, n: (rng.random(n) < rng.random()) + 0.02 * rng.normal(size=n),
    "mostly zero": lambda rng, n: (rng.random(n) < 0.3) * rng.exponential(size=n),
    "rounded": lambda rng, n: rng.normal(0, 8, n).round(),
    "outliers": lambda rng, n: np.append(rng.normal(size=n - 2), rng.normal(0, 0.4 * n**0.5, 2)),
    "widening": lambda rng, n: rng.normal(size=n) * np.geomspace(0.01, 1, n),
    "far from zero": lambda rng, n: 1e6 + rng.normal(size=n),
}


def dirichlet_cdf(values, weights, points):
    """P(sum of gamma(weight) * (value - point) <= 0), by inverting its characteristic function."""
    distance = values[None, :, None] - points[:, None, None]
    scale = np.sqrt((weights[:, None] * distance**2).sum(axis=1, keepdims=True))
    step = 0.08
    turned = distance / scale * np.exp(np.arange(-16, 8, step))
    size = np.exp(-0.5 * weights @ np.log1p(turned**2))
    return 0.5 - step / np.pi * (size * np.sin(weights @ np.arctan(turned))).sum(axis=1)


def literal_cdf(history, points):
    """A flat Dirichlet mean's density is the B-spline whose knots are the values."""
    integral = BSpline.basis_element(np.sort(history), extrapolate=False).antiderivative()
    area = np.ptp(history) / (len(history) - 1)
    return integral(points.clip(history.min(), history.max() - 1e-9 * np.ptp(history))) / area


def npts_after(rng, shortest, longest):
    """An npts learner of one arm, and its history with the fake reward."""
    shape = rng.choice(list(SHAPES))
    rewards = SHAPES[shape](rng, int(np.exp(rng.uniform(np.log(shortest), np.log(longest)))))
    if not np.ptp(rewards):
        return npts_after(rng, shortest, longest)
    bound = rewards.mean() + rewards.std() * rng.choice([0, 1, 2, 3, 5, 10])
    learner = make_learner("npts-g1", arms=1, bound=bound)
    for day in np.array_split(rewards, rng.choice([1, 5, 17])):
        learner.update([0] * len(day), [0] * len(day), day)
    return learner.engine, np.append(rewards, bound)


@numba.njit
def moments_of(family, tally, kept):
    return moments(family, tally, kept, 0, 0)


def atoms_of(engine):
    atoms = engine.atoms[0, 0, : engine.summary["atoms"][0, 0]]
    return np.array([atoms["value"], atoms["weight"]])


def random_belief(rng, kind):
    """The four moments and size that the integral takes, and the exact distribution function."""
    if kind == "npts":
        engine, history = npts_after(rng, 4, 1000)
        told = moments_of(*engine.belief)
        return told, len(history) - 1, lambda x: literal_cdf(history, x)
    a, b = np.exp(rng.uniform(np.log(5), np.log(2000), 2))
    law = {"beta": stats.beta(a, b), "gamma": stats.gamma(a), "student": stats.t(a + 6)}[kind]
    mean, variance, skew, kurtosis = map(float, law.stats("mvsk"))
    return (mean, variance**0.5, skew, kurtosis), a + b if kind == "beta" else np.inf, law.cdf


def integral_error(rng, kind, trials=12):
    """The worst error among copies of one belief, shifted and scaled, and a narrow rival.

    A narrow rival reads the distribution function at one point, and copies pile their errors up.
    An arm that is dropped as hopeless counts too. None if every trial was declined.
    """
    (mean, sd, skew, kurtosis), size, cdf = random_belief(rng, kind)
    standard = np.linspace(-12, 12, 961)
    exact = CubicSpline(standard[::8], cdf(mean + sd * standard[::8]))(standard)
    if rng.random() < 0.3:  # As where the goal is to minimise.
        exact, skew = 1 - exact[::-1], -skew
    errors = []
    for _ in range(trials):
        copies = rng.choice([1, 1, 2, 4, 9, 30])
        centre = rng.normal(size=copies) * rng.choice([0, 1, 5])
        width = np.exp(rng.normal(size=copies) * rng.choice([0, 1]))
        rival = (centre.max() + rng.uniform(-3, 4), rng.choice([0.02, 0.3]))
        arms = np.zeros(copies + 1, highest_draw.DRAW)
        arms["mean"][:-1], arms["sd"][:-1] = centre, width
        arms["skew"][:-1], arms["kurtosis"][:-1] = skew, kurtosis
        arms["size"][:-1] = size
        arms[["mean", "sd", "size"]][-1] = *rival, np.inf
        contends, chances = np.empty(len(arms), bool), np.empty(len(arms))
        floor = highest_draw.find_contenders(arms, contends)
        if not highest_draw.win_chances(arms, contends, floor, chances):
            continue
        x = np.unique(arms["mean"][:, None] + arms["sd"][:, None] * standard)
        x = x[:: max(1, len(x) // 8000)]
        below = [np.interp(x, c + w * standard, exact) for c, w in zip(centre, width, strict=True)]
        below = np.array([*below, stats.norm.cdf(x, *rival)]).clip(1e-9, 1)
        middle = (below[:, 1:] + below[:, :-1]) / 2
        truth = (np.diff(below) * middle.prod(axis=0) / middle).sum(axis=1)
        errors.append(np.abs(chances - truth).max())
    return max(errors, default=None)


def summary_error(rng):
    """The worst error in the chance that 1, 3 or 10 copies of an arm all draw under some level."""
    engine, history = npts_after(rng, 17, 400)
    points = history.mean() + history.std() / len(history) ** 0.5 * np.linspace(-4, 5, 46)
    exact, summarised = literal_cdf(history, points), dirichlet_cdf(*atoms_of(engine), points)
    return max(np.abs(exact**copies - summarised**copies).max() for copies in (1, 3, 10))


def bootstrap_error(rng):
    """The same for a resampled mean, against a Gaussian rival a twentieth as wide."""
    rewards = SHAPES[rng.choice(list(SHAPES))](rng, int(np.exp(rng.uniform(4.2, 7))))
    learner, n = make_learner("bootstrap-g1", arms=1), len(rewards)
    learner.update([0] * n, [0] * n, rewards)
    u, points = np.arange(0.1, 80, 0.2), np.linspace(-4, 4, 81)[:, None]

    def cdf(values, weights):
        standard = (values - rewards.mean()) / rewards.std() / n**0.5
        function = (weights @ np.exp(1j * np.outer(standard, u)) / n) ** n
        function *= np.exp(-((u / 20) ** 2) / 2)
        return 0.5 - 0.2 / np.pi * ((function * np.exp(-1j * u * points)).imag / u).sum(axis=1)

    exact, summarised = cdf(rewards, np.ones(n)), cdf(*atoms_of(learner.engine))
    return max(np.abs(exact**copies - summarised**copies).max() for copies in (1, 3, 10))


def test_the_two_exact_references_agree():
    history, points = np.random.default_rng(0).exponential(size=30), np.linspace(0.3, 2.5, 20)
    inverted = dirichlet_cdf(history, np.ones(30), points)
    assert inverted == pytest.approx(literal_cdf(history, points), abs=1e-6)
    coin = dirichlet_cdf(np.array([0.0, 1.0]), np.array([7.5, 3.2]), points / 3)
    assert coin == pytest.approx(stats.beta.cdf(points / 3, 3.2, 7.5), abs=1e-6)


@pytest.mark.parametrize("kind", ["beta", "gamma", "student", "npts"])
def test_the_integral_is_within_its_bound_wherever_it_answers(kind):
    rng = np.random.default_rng(1)
    errors = [error for _ in range(25) if (error := integral_error(rng, kind)) is not None]
    assert len(errors) >= 10
    assert max(errors) < BOUND


@pytest.mark.parametrize("error", [summary_error, bootstrap_error])
def test_a_summary_is_within_its_bound(error):
    rng = np.random.default_rng(2)
    assert max(error(rng) for _ in range(40)) < BOUND


def test_few_distinct_rewards_are_kept_exactly():
    rewards = np.random.default_rng(3).integers(0, 16, 5000).astype(float)
    learner = make_learner("npts-g1", arms=1, bound=20)
    learner.update([0] * 5000, [0] * 5000, rewards)
    values, counts = np.unique(np.append(rewards, 20), return_counts=True)
    assert dict(atoms_of(learner.engine).T) == dict(zip(values, counts, strict=True))


@pytest.mark.parametrize("shape", SHAPES)
def test_a_long_history_keeps_five_moments_in_a_fixed_room(shape):
    rewards = SHAPES[shape](np.random.default_rng(4), 50_000)
    learner = make_learner("npts-g1", arms=1, bound=rewards.max())
    room = learner.engine.atoms.size
    for day in rewards.reshape(10, -1):
        learner.update([0] * len(day), [0] * len(day), day)
    values, weights = atoms_of(learner.engine)
    history = np.append(rewards, rewards.max())
    for power in range(6):
        kept, whole = (((x - rewards.mean()) / rewards.std()) ** power for x in (values, history))
        assert weights @ kept == pytest.approx(whole.sum(), rel=1e-5, abs=0.01)
    assert learner.engine.atoms.size == room


@pytest.mark.parametrize("gap", [0.35, 0.6, 1.0])
def test_long_shots_win_exactly_as_often_as_they_should(gap):
    rng = np.random.default_rng(5)
    learner = make_learner("npts-iid", arms=3, bound=5, rng=6)
    histories = [rng.normal(gap, 1, 4000), *(rng.normal(size=n).round() for n in (15, 60))]
    for arm, history in enumerate(histories):
        history -= history.mean() * (arm > 0) + 0.4 * (arm == 1)
        learner.update([0] * len(history), [arm] * len(history), history)
    x = np.linspace(-3, 5, 4001)
    leader = stats.norm.cdf(x, (histories[0].sum() + 5) / 4001, histories[0].std() / 4000**0.5)
    below = np.array([leader, *(literal_cdf(np.append(y, 5), x) for y in histories[1:])])
    middle = (below[:, 1:] + below[:, :-1]).clip(1e-12) / 2
    exact = (np.diff(below) * middle.prod(axis=0) / middle).sum(axis=1)
    draws = 1_000_000
    found = np.bincount(learner.choose(np.zeros(draws, int)), minlength=3) / draws
    assert (np.abs(found - exact) < 4 * np.sqrt(exact * (1 - exact) / draws) + 1e-6).all()
    assert found[1] > 0


if __name__ == "__main__":
    generator = np.random.default_rng(2026)
    for name, cases in {"beta": 200, "gamma": 100, "student": 100, "npts": 400}.items():
        found = [integral_error(generator, name) for _ in range(cases)]
        print(f"integral, {name}: {max(filter(None, found)):.5f} over {cases} beliefs", flush=True)
    for measure, cases in {summary_error: 2000, bootstrap_error: 200}.items():
        worst = max(measure(generator) for _ in range(cases))
        print(f"{measure.__name__}: {worst:.5f} over {cases} histories", flush=True)
