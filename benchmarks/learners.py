"""Every learner in every world, through each interface, at a small and a large size."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from measure import COMMAND, Row, cpu_seconds, in_turns, run_process

from abm_bandits import Bandit, InputError, Scenario, load_scenario, run_study
from abm_bandits.learners.names import learner_names
from abm_bandits.studies.execution.blocks import block_size, run_block

# Each is a scenario, its changed keys, and how many runs a study of it has.
WORLDS: dict[str, tuple[str, dict[str, Any], int]] = {
    "hawker, 900": ("hawker", {"study.days": 200}, 100),
    "hawker, 90,000": ("hawker", {"study.days": 50, "network.size": 90_000}, 4),
    "policing, 250": ("policing-switching", {"study.days": 200}, 100),
    "policing, 25,000": ("policing-switching", {"study.days": 50, "network.size": 25_000}, 4),
    "classic, 2 arms": ("bernoulli", {"study.days": 500}, 500),
    "classic, 8 arms": ("linear", {"study.days": 500}, 500),
}
THESIS = ["hawker", "policing-aligned", "policing-switching", "blocks-aligned", "blocks-switching"]
WHOLE = {
    "pooled": ["hawker-shock", "blocks-switching", "policing-displacement"],
    "network": ["hawker-shock", "blocks-switching", "policing-displacement"],
    "demand": ["hawker-shock", "hawker-fine"],
    "stock": ["hawker-stock", "ferreira"],
    "contextual": ["hawker-segments"],
}
"""The scenarios in which each whole learner is timed."""
INTERFACES = ["run_study", "model.step", "standalone"]


def applicable(scenario: Scenario) -> list[str]:
    names = []
    for name in learner_names():
        try:
            run_block(load_scenario(scenario, learners=[name], days=2), [0])
        except InputError:
            continue
        names.append(name)
    return names


def drive(learner: Bandit, record: list[Any]) -> None:
    for clusters, units, outcomes in record:
        learner.update(clusters, learner.choose(clusters, units), outcomes, units)


def costs(scenario: Scenario, name: str, runs: int) -> list[float]:
    """Nanoseconds for a decision through each of `INTERFACES`."""
    own = load_scenario(scenario, learners=[name], runs=runs)
    days, model, record = own.study.days, own.model(), []
    decisions = days * own.world().arrivals
    study = cpu_seconds(partial(run_study, own, workers=1, progress=False))
    stepping = cpu_seconds(
        lambda: [record.append(model.step() or model.today) for _ in range(days)]
    )
    needs_units = model.learner.problem.network is not None
    record = [
        (day.batch.cluster, day.batch.unit if needs_units else None, day.outcomes[0])
        for day in record
    ]
    learner = own.model().learner
    drive(learner, record[:1])
    standalone = cpu_seconds(partial(drive, learner, record))
    return [1e9 * seconds / decisions for seconds in (study / runs, stepping, standalone)]


def matrix() -> Iterator[list[str]]:
    """Rows of a table with a column for each world."""
    columns, command = {}, []
    for title, (name, settings, runs) in WORLDS.items():
        scenario = load_scenario(name, settings)
        # Building a large network again for each learner would swamp what is measured.
        built = load_scenario({**scenario.table, "network": scenario.world().network})
        names = applicable(built)
        columns[title] = {learner: costs(built, learner, runs) for learner in names}
        sets = [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]
        usage = run_process(
            *COMMAND,
            "run",
            name,
            *sets,
            "--runs",
            runs,
            "--workers",
            1,
            "--learners",
            ",".join(names),
        )
        decisions = runs * len(names) * scenario.study.days * scenario.world().arrivals
        command.append(f"{usage.cpu * 1e9 / decisions:,.0f}")
    yield [" / ".join(INTERFACES) + ", ns a decision", *WORLDS]
    for learner in learner_names():
        cells = (column.get(learner, []) for column in columns.values())
        yield [learner, *(" / ".join(f"{cost:,.0f}" for cost in cell) for cell in cells)]
    yield ["all of them, by the command", *command]


def relative_cost(scenario: str, learner: str, reference: str) -> float:
    studies = [load_scenario(scenario, learners=[name]) for name in (learner, reference)]
    runs = range(min(40, *map(block_size, studies)))
    own, other = in_turns(*(partial(run_block, study, runs) for study in studies), rounds=3)
    return own / other


def rows() -> Iterator[Row]:
    scopes = ("iid", "g1", "c1", "cm")
    for what, policies, limit in (
        ("Dearest thesis learner", ("npts", "sd", "ucb", "etc"), 5),
        ("Dearest baseline", ("bootstrap", "uniform"), 5),
    ):
        ratios = {
            f"`{policy}-{scope}` on `{name}`": relative_cost(
                name, f"{policy}-{scope}", f"ts-{scope}"
            )
            for name in THESIS
            for policy in policies
            for scope in scopes
        }
        worst = max(ratios, key=ratios.__getitem__)
        yield Row(f"{what}, against `ts` in its scope", worst, ratios[worst], at_most=limit)

    ratios = {
        f"`{learner}` on `{name}`": relative_cost(name, learner, "ts-cm")
        for learner, names in WHOLE.items()
        for name in names
    }
    worst = max(ratios, key=ratios.__getitem__)
    yield Row("Dearest whole learner, against `ts-cm`", worst, ratios[worst], at_most=10)

    growth = {}
    for name in applicable(load_scenario("blocks-switching")):
        model = load_scenario("blocks-switching").model(name)
        early, _, late = (
            cpu_seconds(lambda days=days, model=model: [model.step() for _ in range(days)])
            for days in (500, 4000, 500)
        )
        growth[f"`{name}`"] = late / early
    yield Row(
        "Days 4,501-5,000 against days 1-500, median learner",
        f"at most {max(growth.values()):.2f}",
        float(np.median(list(growth.values()))),
    )
