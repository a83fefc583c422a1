"""One product's mixed model.

    link(demand) = shared effects + the location's departures + a shock that all share that period

Every effect has a Gaussian prior. The size of each term's prior is learned by marginal likelihood,
with the updates of MacKay (1992), "Bayesian interpolation", so an absent effect costs little.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from abm_bandits.advice.fit.design import ELASTICITY, SIZES, Design
from abm_bandits.advice.fit.noise import SHOCK_SD, Noise, Working, smoothed
from abm_bandits.core.arrays import Array, Floats, Ints

STEPS, SETTLED = 15, 0.05
"""The fit stops after this many steps, or once it moves by this share of the noise."""


@dataclass(frozen=True, eq=False)
class Posterior:
    """Given the shared effects, the locations' departures are independent of each other."""

    shared: Floats
    covariance: Floats
    local: Floats
    """Locations by the first columns."""
    local_covariance: Array
    coupling: Floats
    """By how much each departure falls as each shared effect rises."""

    def effects(self, place: int) -> Floats:
        effects = self.shared.copy()
        effects[: self.local.shape[1]] += self.local[place]
        return effects

    def loadings(self, place: int, rows: Array) -> tuple[Floats, Floats]:
        """How the rows' values at a location depend on the shared effects, and on its own."""
        own = rows[:, : self.local.shape[1]]
        return rows - own @ self.coupling[place], own

    def variance(self, place: int, rows: Array) -> Floats:
        shared, own = self.loadings(place, rows)
        local = (own @ self.local_covariance[place] * own).sum(axis=1)
        return (shared @ self.covariance * shared).sum(axis=1) + local

    def moved(self, direction: Floats, mean: float, variance: float) -> Self:
        """The posterior in which one sum of shared effects has this mean and variance."""
        along = self.covariance @ direction
        before = direction @ along
        move = along * (mean - direction @ self.shared) / before
        return replace(
            self,
            shared=self.shared + move,
            covariance=self.covariance - np.outer(along, along) * (before - variance) / before**2,
            local=self.local - self.coupling @ move,
        )


class Fit(NamedTuple):
    posterior: Posterior
    noise: Noise
    shared_shock: float
    sizes: dict[str, Floats]
    """Each term's prior variance: of a shared effect, and of a departure."""
    linked: Floats
    """Each entry's fitted value, without any shock."""
    surprise: Floats
    """Each entry's residual from that, in standard deviations."""
    freedom: float


class _Equations(NamedTuple):
    """The data's information and score, with the shared shocks integrated out."""

    shared: Floats
    across: Floats
    local: Floats
    scores: Floats
    leverage: Floats
    """Periods by columns: how each shared shock falls as each effect rises."""


def fit_regression(design: Design, matrix: Array) -> Fit:
    log, width, term = design.log, design.local, design.term
    when, places = design.days.searchsorted(log.day), len(log.locations)
    active = log.periods_open > 0
    centre, local = np.zeros(len(term)), np.zeros((places, width))
    levels = smoothed(
        log.total(log.sales), np.maximum(log.total(log.exposure), 1e-9), log.has_offers
    )
    centre[term == "level"], centre[0] = levels[active].mean(), ELASTICITY
    local[:, term[:width] == "level"] = ((levels - levels[active].mean()) * active)[:, None]
    shared, floors = centre * (term == "level"), design.floors()
    # The log-odds must move further than the log of demand, the more offers sell.
    stretch = 1 / max(1 - log.has_offers * log.sales.sum() / log.exposure.sum(), 0.25) ** 2
    likely = {name: np.square(SIZES[name][:2]) * stretch for name in dict.fromkeys(term.tolist())}
    dated = log.period != "test"
    sizes, noise = dict(likely), Noise(np.full(places, 4 * SHOCK_SD**2 * dated), np.ones(places))
    together = len(log) > len(design.days) and dated
    shocks, shock = np.zeros(len(design.days)), SHOCK_SD**2 * together
    linked = _linked(design, matrix, shared, local)

    for step in range(STEPS):
        working = noise.working(log, linked + shocks[when])
        residual = working.residual + shocks[when]
        weights = np.bincount(when, working.weight)
        left = shock / (1 + shock * weights)
        equations = _equations(design, matrix, when, working._replace(residual=residual), left)
        prior = np.array([sizes[name] for name in term])
        variance = np.maximum(prior[:, 0], floors[active].mean(axis=0))
        local_variance = np.maximum(prior[:, 1], floors)[:, :width]
        posterior = _solve(equations, shared, local, centre, variance, local_variance)
        shared, local, before = posterior.shared, posterior.local, linked
        linked = _linked(design, matrix, shared, local)
        shocks = left * np.bincount(when, working.weight * (residual - linked + before))

        # How far the data, and not the prior, settle each effect.
        settled = 1 - posterior.covariance.diagonal() / variance
        spread = (posterior.coupling @ posterior.covariance * posterior.coupling).sum(axis=2)
        spread += posterior.local_covariance.diagonal(axis1=1, axis2=2)
        local_settled = 1 - spread / local_variance
        # An effect that is held wide says nothing of the size of the others.
        free = floors[:, :width] <= prior[:width, 1]
        for name, belief in likely.items():
            own, near = term == name, (term[:width] == name) & free
            squares = np.array([shared[own] @ shared[own], local[near] @ local[near]])
            counts = np.array([settled[own].sum(), local_settled[near].sum()]).clip(0)
            # The likely size counts as one effect, and as less where many can speak for themselves.
            weight = np.maximum([own.sum(), near.sum()], 1) ** -0.6
            sizes[name] = (squares + weight * belief) / (counts + weight)
            sizes[name][0] = sizes[name][0] if SIZES[name].learned else belief[0]
        fitted = settled.sum() + local_settled.sum()
        if together:
            common = np.linalg.inv(equations.shared + np.diag(1 / variance))
            taken = (equations.leverage @ common * equations.leverage).sum() / shock
            count = max(float(left @ weights - taken), 0)
            shock, fitted = (
                (float(shocks @ shocks) + 0.01**2) / (count + 0.1),
                fitted + count,
            )
        freedom = max(len(log) - fitted, 0)
        if dated:
            noise = noise.updated(log, noise.working(log, linked + shocks[when]), freedom)
        if step >= 5 and np.mean((linked - before) ** 2 * working.weight) < SETTLED**2 / 4:
            break
    working = noise.working(log, linked)
    surprise = working.residual * np.sqrt(working.weight / (1 + shock * working.weight))
    return Fit(posterior, noise, shock, sizes, linked, surprise.clip(-4, 4), freedom)


def _linked(design: Design, matrix: Array, shared: Floats, local: Floats) -> Floats:
    effects = np.tile(shared, (len(local), 1))
    effects[:, : design.local] += local
    return np.concatenate([matrix[own] @ effects[i] for i, own in enumerate(design.log.slices)])


def _equations(
    design: Design, matrix: Array, when: Ints, working: Working, left: Floats
) -> _Equations:
    """The shocks' coupling of two locations' departures is left out of the information.

    That keeps it block-diagonal. The score is exact, so the steps still lead to the true mode.
    """
    width, columns, slices = design.local, matrix.shape[1], design.log.slices
    weight, sums = working.weight, np.zeros((len(left), columns))
    if left.any():
        for start in range(0, len(when), 100_000):
            part = slice(start, start + 100_000)
            cells = weight[part], when[part], np.arange(len(when[part]) + 1)
            sums += sparse.csc_array(cells, (len(left), len(when[part]))) @ matrix[part]
    leverage = left[:, None] * sums
    shocks = left * np.bincount(when, weight * working.residual)
    residual = working.residual - shocks[when]
    shared, scores = -sums.T @ leverage, np.zeros((len(slices), columns))
    across, local = np.zeros((len(slices), width, columns)), np.zeros((len(slices), width, width))
    root = np.sqrt(weight)[:, None]
    for place, own in enumerate(slices):
        rows = matrix[own] * root[own]
        information = rows.T @ rows
        shared += information
        scores[place] = (residual[own] * root[own, 0]) @ rows
        local[place] = information[:width, :width]
        across[place] = information[:width] - (rows[:, :width] * root[own]).T @ leverage[when[own]]
    return _Equations(shared, across, local, scores, leverage)


def _solve(
    equations: _Equations,
    shared: Floats,
    local: Floats,
    centre: Floats,
    variance: Floats,
    local_variance: Floats,
) -> Posterior:
    """One step of Newton's method, with the departures eliminated location by location."""
    width, columns = local.shape[1], len(shared)
    local_covariance = np.linalg.inv(equations.local + np.eye(width) / local_variance[:, None])
    coupling = local_covariance @ equations.across
    flat = coupling.reshape(-1, columns)
    information = equations.shared - equations.across.reshape(-1, columns).T @ flat
    # Rounding must not leave a direction with less than no information.
    scale = np.sqrt(variance)
    values, vectors = np.linalg.eigh(information * np.outer(scale, scale))
    root = vectors * scale[:, None] / np.sqrt(values.clip(0) + 1)
    covariance = root @ root.T
    local_score = equations.scores[:, :width] - local / local_variance
    score = equations.scores.sum(axis=0) - (shared - centre) / variance
    move = covariance @ (score - local_score.ravel() @ flat)
    local_move = (local_covariance @ local_score[..., None])[..., 0] - coupling @ move
    return Posterior(shared + move, covariance, local + local_move, local_covariance, coupling)
