"""Bandit learners acting on networked Mesa agents who affect each other."""

from typing import Any

from abm_bandits.core.progress import load

__version__ = "0.4.0"

# Names are imported on first use, so that the command line and the learners need not load Mesa.
_MODULES = {
    "advice.advisor": ["advise"],
    "advice.output.result": ["Advice"],
    "agents.buyer": ["Buyer"],
    "agents.controller_day": ["NO_OFFER"],
    "agents.controllers": ["Controller", "Police", "Seller"],
    "agents.exposure": ["Exposure"],
    "agents.neighborhood": ["Neighborhood"],
    "agents.sources": ["Column", "Draw"],
    "agents.traits": ["Noise", "Trait"],
    "agents.unit": ["Unit"],
    "app.page": ["live_page"],
    "config.scenario": ["Scenario", "load_scenario"],
    "effects.estimate": ["estimate_effects"],
    "effects.result": ["Effects"],
    "engine.arrivals": ["Arrivals"],
    "engine.outcomes": ["Additive", "Bernoulli"],
    "core.words": ["Words"],
    "core.errors": ["BehaviorError", "InputError"],
    "learners.by_hand.bandit": ["Bandit"],
    "learners.base": ["Beliefs", "BlockLearner"],
    "learners.batch": ["Batch"],
    "learners.checks.suite": ["check_learner"],
    "learners.custom": ["Day", "Learner", "Policy"],
    "learners.by_hand.factory": ["make_learner"],
    "learners.problem": ["Problem"],
    "learners.by_hand.loading": ["load_learner"],
    "learners.scopes": ["BlockPolicy"],
    "networks.read.imported": ["read_network"],
    "networks.network": ["Network"],
    "studies.describe.facts": ["describe"],
    "studies.designs.comparing": ["compare_designs"],
    "studies.designs.designs": ["Designs"],
    "studies.reproduce.runner": ["reproduce"],
    "studies.results.results": ["Results"],
    "studies.execution.runner": ["run_study"],
    "studies.storage.loading": ["load_results"],
    "studies.sweeps.runner": ["load_sweep", "run_sweep"],
    "studies.sweeps.results": ["Sweep"],
    "viz.animation": ["save_gif"],
    "viz.posteriors": ["plot_posteriors"],
    "worlds.arms": ["Arms"],
    "worlds.checking": ["check_agents"],
    "worlds.classic": ["ClassicBandit"],
    "worlds.hawker": ["HawkerMarket"],
    "worlds.model": ["BanditModel"],
    "worlds.policing": ["PolicingCity"],
    "worlds.settings": ["World"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(load(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
