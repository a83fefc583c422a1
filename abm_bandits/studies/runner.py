"""Running a study."""

from collections.abc import Mapping
from typing import Any

from abm_bandits.config.scenario import load_scenario
from abm_bandits.studies.blocks import block_size, run_block
from abm_bandits.studies.results import Results, tabulate
from abm_bandits.worlds.checking import check_world


def run_study(
    scenario: Any = "hawker",
    settings: Mapping[str, Any] | None = None,
    *,
    workers: int | None = None,
    progress: bool = False,
    **keys: Any,
) -> Results:
    """Run every learner of a scenario. `settings` and other keywords go to `load_scenario`."""
    study = load_scenario(scenario, settings, **keys)
    check_world(study.world())
    size, runs = block_size(study), range(study.study.runs)
    return tabulate(study, [run_block(study, runs[i : i + size]) for i in runs[::size]])
