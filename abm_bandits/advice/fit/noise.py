"""How sales scatter about the model: as counts do, and by each period's own shock.

The regression is fitted by reweighted least squares. This turns sales into its residuals and
weights, on the scale of the log of units or the log-odds of a sale.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, log_ndtr, logit

from abm_bandits.advice.log.sales import SalesLog
from abm_bandits.core.arrays import Floats

SHOCK_SD = 0.15
"""The belief before any sales, which counts as much as two periods."""
HUBER, WILD = 1.5, 3.5
"""Past this many standard deviations a period pulls no harder on the fit, or on the variance."""
OWN_PERIODS = 20
"""A location's own scatter counts as much as all locations' once it has this many periods."""


def link(rate: Floats, has_offers: bool) -> Floats:
    return logit(rate) if has_offers else np.log(rate)


def unlink(linked: Floats, has_offers: bool) -> Floats:
    return expit(linked.clip(-25, 25)) if has_offers else np.exp(linked.clip(-30, 30))


def smoothed(sales: Floats, exposure: Floats, has_offers: bool) -> Floats:
    """The link of a rate, with half a sale added so that it is finite."""
    return link((sales + 0.5) / (exposure + has_offers), has_offers)


class Working(NamedTuple):
    residual: Floats
    weight: Floats
    square: Floats
    """The squared residual to expect, given what was seen."""
    counting: Floats
    """The variance that a Poisson or binomial count would have."""


@dataclass(frozen=True)
class Noise:
    shock: Floats
    """Each location's variance of a period's shock."""
    steadiness: Floats
    """Its variance of units as a share of a Poisson count's. Regulars bring it below 1."""

    def working(self, log: SalesLog, linked: Floats) -> Working:
        binary, exposure, shock = log.has_offers, log.exposure, self.shock[log.series]
        steadiness = self.steadiness[log.series]
        if log.period == "test":
            shock = SHOCK_SD**2 / exposure * (not binary)

        def counting(rate: Floats) -> Floats:
            return 1 / (exposure * rate * (1 - rate * binary))

        # Linearizing at the rate with the period's own shock makes the residual that of a
        # Poisson regression for small counts, and of a regression of logs for large ones.
        usual, seen = unlink(linked, binary), log.sales / exposure
        rate = usual + (seen - usual) * shock / (shock + steadiness * counting(usual))
        rate = rate.clip(1e-13, 1 - 1e-13 if binary else None)
        residual = link(rate, binary) - linked + (seen - rate) * exposure * counting(rate)
        variance = steadiness * counting(rate) + shock
        # Small counts are skewed, so a period is odd only if it is odd on both scales.
        expected = smoothed(usual * exposure, exposure, binary)
        apart = np.abs(smoothed(log.sales, exposure, binary) - expected)
        apart /= np.sqrt(steadiness * counting(unlink(expected, binary)) + shock)
        oddness = np.maximum(np.minimum(apart, np.abs(residual) / np.sqrt(variance)), 1e-9)
        # The ordinary luck of counts is no reason to distrust a period.
        limit = HUBER + (WILD - HUBER) * (1 - shock / variance) * (steadiness > 0.5)
        weight = np.minimum(1, limit / oddness) / variance if log.period != "test" else 1 / variance
        square = (residual * np.minimum(1, WILD / oddness)) ** 2
        if (out := log.sold_out).any():
            # Tobit: all that is known is that demand reached the sales.
            sd = np.sqrt(steadiness * counting(usual) + shock)[out]
            least = (np.maximum(log.sales - 0.5, log.sales / 2) / exposure)[out].clip(1e-12)
            bound = ((link(least, binary) - linked[out]) / sd).clip(-6, WILD)
            hazard = np.exp(-(bound**2) / 2 - log_ndtr(-bound)) / np.sqrt(2 * np.pi)
            residual[out], weight[out] = sd / (hazard - bound), hazard * (hazard - bound) / sd**2
            square[out], rate[out] = sd**2 * (1 + bound * hazard), usual[out]
            # Trimming only the periods that did not sell out would tilt the fit.
            whole = (log.mean(out) > 0.02)[log.series] & ~out
            weight[whole] = (np.minimum(1, WILD / oddness) / variance)[whole]
        return Working(residual, weight, square, counting(rate))

    def updated(self, log: SalesLog, working: Working, freedom: float) -> Self:
        """By moments. `freedom` is the number of entries less the effects fitted to them."""
        counting, share = working.counting, freedom / len(log)
        # A single offer cannot vary more than its own chance allows.
        weight = (1 - log.has_offers / log.exposure) / (counting + self.shock[log.series]) ** 2
        excess = log.total(weight * (working.square - share * counting))
        scale, each = share * log.total(weight), np.maximum(log.mean(weight), 1e-9)
        typical = max(weight.mean(), 1e-9)
        prior = 2 * min(typical, SHOCK_SD**-4)
        pooled = (excess.sum() + prior * SHOCK_SD**2) / (scale.sum() + prior)
        if pooled < 0 and not log.has_offers:
            # Steadier sales than a count's are believed only so far as that is beyond doubt.
            own = share * log.total() + 2
            ratio = (log.total(working.square / counting) + 2) / own
            steadiness = np.minimum(ratio * np.exp(np.sqrt(2 / own)), 1)
            return replace(self, shock=0 * self.shock, steadiness=steadiness)
        lent = OWN_PERIODS * each
        shock = (excess + lent * max(pooled, 0)) / (scale + lent)
        return replace(self, shock=shock.clip(0, 9), steadiness=np.ones(len(shock)))
