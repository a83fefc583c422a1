"""Nudges to households whose uptake depends on their neighbours'. Copy it to start your own."""

from typing import Any

import numpy as np

from abm_bandits import Arms, Bernoulli, Draw, Exposure, Trait, Unit, Words, World


class Household(Unit, vectorized=True, steady=True):
    """Takes a dose that is due more readily if it is nudged, and if its neighbours lean to it."""

    hesitancy = Trait(Draw("normal", mean=[-1.0, 1.0, 3.5], sd=0.5))

    def expected_outcome(self, exposure: Exposure) -> Any:
        around = exposure.neighbor_mean(lambda me, other: chance(other.push - other.hesitancy))
        return chance(exposure.push - self.hesitancy + exposure.peer_effect * around)


def chance(log_odds: Any) -> Any:
    return 1 / (1 + np.exp(-log_odds))


class Vaccination(World):
    """A clinic learns which nudge is worth its cost, which it counts in doses."""

    unit = Household
    words = Words(
        unit="household",
        arm="nudge",
        cluster="district",
        reward="net uptake",
        success="vaccinated",
        failure="not vaccinated",
        mean="Chance of vaccinating",
        premise="A nudge to one household also sways its neighbours.",
    )

    nudges: list[str] = ["none", "letter", "visit"]
    pushes: list[float] = [0.0, 1.5, 3.0]
    costs: list[float] = [0.0, 0.15, 0.4]
    peer_effect: float = 1.5

    def arms(self) -> Arms:
        return Arms(self.nudges, cost=self.costs, push=self.pushes)

    def outcomes(self) -> Bernoulli:
        return Bernoulli()
