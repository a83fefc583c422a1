"""The commands `effects` and `designs`."""

import json
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from abm_bandits.cli import advise, options
from abm_bandits.core.errors import InputError
from abm_bandits.core.progress import LOADING, stage

Level = Annotated[float, Option(metavar="0.95", help="The intervals' level.")]
Out = Annotated[
    Path | None, Option(metavar="DIR", help="Write each table as CSV, LaTeX and a PDF figure.")
]
Replace = Annotated[bool, Option("--replace", help="Replace the files that DIR has already.")]


def effects(
    log: Annotated[
        Path,
        Argument(metavar="LOG", help="A row for each unit and day: its arm, chances and outcome."),
    ],
    network: options.NetworkFile = None,
    nodes: options.NodesFile = None,
    clusters: options.Clusters = None,
    scope: Annotated[
        str | None, Option(metavar="NAME", help="Who shared a decision: iid, c1, cm or g1.")
    ] = None,
    hold_days: Annotated[int, Option(metavar="DAYS", help="How long a decision was held.")] = 1,
    chances: Annotated[
        str | None, Option(metavar="old=0.5,new=0.5", help="The arms' chances, if never changed.")
    ] = None,
    level: Level = 0.95,
    columns: advise.Columns = None,
    separator: advise.Separator = None,
    decimal: advise.Decimal = None,
    date_order: advise.DateOrder = None,
    sheet: advise.Sheet = None,
    encoding: advise.Encoding = None,
    assignments: Annotated[
        list[str] | None,
        Option(
            "--set", metavar="KEY=VALUE", help="How to read the network, as in network.radius=5."
        ),
    ] = None,
    out: Out = None,
    replace: Replace = False,
    as_json: options.Json = False,
) -> None:
    """Estimate from an experiment's log what each arm would give, used everywhere."""
    with stage(LOADING):
        from abm_bandits.config.document import parse_assignments
        from abm_bandits.effects.estimate import estimate_effects
        from abm_bandits.effects.result import TABLES
        from abm_bandits.networks.read.imported import read_network
        from abm_bandits.viz.effects import MOST_ROWS

    keys = {
        key.removeprefix("network."): v for key, v in parse_assignments(assignments or []).items()
    }
    keys |= {key: value for key, value in (("nodes", nodes), ("clusters", clusters)) if value}
    if keys and network is None:
        raise InputError("--nodes, --clusters and --set need --network")
    found = estimate_effects(
        log.expanduser(),
        read_network(network, **keys) if keys else network,
        scope,
        level=level,
        hold_days=hold_days,
        chances=None if chances is None else _chances(chances),
        columns=advise.named_columns(columns or []),
        separator=separator,
        decimal=decimal,
        date_order=date_order,
        sheet=sheet,
        encoding=encoding,
        option="give --{}",
    )
    both = {"": found} | ({} if found.experiment.prices is None else {"revenue_": found.revenue})
    parts = {f"{kind}{name}": (own, name) for kind, own in both.items() for name in TABLES}
    if out:
        tables = {key: getattr(*part) for key, part in parts.items()}
        shown = {key: own.display(name) for key, (own, name) in parts.items()}
        drawn = {
            key: partial(own.plot, name)
            for key, (own, name) in parts.items()
            if len(tables[key]) <= MOST_ROWS and tables[key].filter(["low", "naive"]).count().any()
        }
        tables |= {f"{kind}daily": own.daily for kind, own in both.items()}
        _write(out, tables, shown, drawn, replace)
    if as_json:
        records = {key: _records(getattr(*part)) for key, part in parts.items()}
        print(json.dumps({"sentences": found.sentences(), **records}, indent=2))
    else:
        print(found, *[f"Files: {out.resolve()}"] if out else [], sep="\n\n")


def designs(
    scenario: options.ScenarioName,
    learners: options.Learners = None,
    runs: Annotated[int | None, Option(metavar="N", help="How many runs.")] = None,
    days: options.Days = None,
    seed: Annotated[int | None, Option(metavar="S", help="The seed of the study.")] = None,
    level: Level = 0.95,
    assignments: options.Set = None,
    network: options.NetworkFile = None,
    nodes: options.NodesFile = None,
    clusters: options.Clusters = None,
    out: Out = None,
    replace: Replace = False,
    as_json: options.Json = False,
) -> None:
    """Compare learners as experiments: bias, coverage, width and power beside regret."""
    with stage(LOADING):
        from abm_bandits.studies.designs.comparing import compare_designs

    keys = {"learners": learners, "runs": runs, "days": days, "seed": seed}
    study = options.open_scenario(scenario, assignments, network, nodes, clusters, **keys)
    if out and not replace:  # Found out afterwards, it would cost the whole study.
        for path in out.glob("designs.*"):
            raise InputError(f"{path} exists already; choose another folder, or add --replace")
    found = compare_designs(study, level=level)
    tables = {"designs": found.table, "designs.details": found.details}
    if out:
        _write(out, tables, {"designs": found.display()}, {"designs": found.plot}, replace)
    if as_json:
        print(
            json.dumps(
                {"table": _records(found.table), "details": _records(found.details)}, indent=2
            )
        )
    else:
        print(found, *[f"Files: {out.resolve()}"] if out else [], sep="\n\n")


def _chances(text: str) -> dict[str, Any]:
    pairs = [pair.rpartition("=") for pair in text.split(",")]
    if not all(name for name, _, _ in pairs):
        raise InputError(f"write --chances as in old=0.5,new=0.5, not {text!r}")
    return {name.strip(): chance for name, _, chance in pairs}


def _records(table: Any) -> Any:
    return json.loads(table.to_json(orient="records", double_precision=15))


def _write(folder: Path, tables: dict, displays: dict, figures: dict, replace: bool) -> None:
    from abm_bandits.studies.results.export import export

    try:
        export(figures, displays, folder, replace, data=tables)
    except InputError as error:
        raise InputError(str(error).replace("pass replace=True", "add --replace")) from None
