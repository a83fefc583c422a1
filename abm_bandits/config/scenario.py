"""A checked scenario: a world, a network and a study."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

import tomli_w
from pydantic import Field

from abm_bandits.config.document import Table, changed, find_file, read_file, writable
from abm_bandits.config.inputs import FILE_KEYS, published, trait_inputs
from abm_bandits.config.mistakes import not_a_scenario
from abm_bandits.core.errors import InputError, unknown
from abm_bandits.core.progress import stage
from abm_bandits.core.settings import Count, Seed, Settings
from abm_bandits.core.streams import stream
from abm_bandits.engine.world import BuiltWorld
from abm_bandits.learners.names import LEARNERS, POLICIES, RIVALS
from abm_bandits.learners.registry import LearnerSpec, bound_notes, members_of
from abm_bandits.networks.kinds import network_settings
from abm_bandits.networks.network import Network
from abm_bandits.worlds.changes import build_world
from abm_bandits.worlds.kinds import KINDS, load_kind, open_model
from abm_bandits.worlds.model import BanditModel
from abm_bandits.worlds.own_model import OwnModel
from abm_bandits.worlds.settings import World, named_classes

_TABLES = ("world", "network", "study", "learners")
_MODELS_OWN = {"kind": "model"}
"""The `[network]` table of a Mesa model that builds its own."""


class StudySettings(Settings):
    days: Annotated[int, Field(ge=1, le=10**8)] = 500
    runs: Annotated[int, Field(ge=1, le=10**9)] = 1000
    seed: Seed = 0
    learners: Annotated[list[Any], Field(min_length=1)] = ["ts-g1", "ts-cm"]
    redraw_network: bool = False
    """Whether each run has a network of its own."""
    curve_points: Count = 1000
    """Daily results are kept for at most this many days, evenly spaced."""
    settle_days: Count | None = None
    """A run of rivals stops early, once no seller's strategy has changed for this many days."""


class Scenario:
    """Made by `load_scenario`. `folder` is where its files and classes are sought."""

    def __init__(self, table: Mapping[str, Any], name: str, folder: Path | None) -> None:
        self.table, self.name, self.folder = dict(table), name, folder
        for key, value in table.items():
            if key not in (*_TABLES, "description", "inputs"):
                raise unknown("key", key, [*_TABLES, *_qualified(key)])
            if key in _TABLES and not isinstance(value, Mapping | Network):
                raise InputError(f"{key} must be a table, as in [{key}], not {value!r}")
        self.description = str(table.get("description", ""))
        self.study = StudySettings.parse(table.get("study", {}), "study.")
        keys, network = dict(table.get("world", {})), table.get("network")
        kind = load_kind(keys.pop("kind", "hawker"), folder)
        self.own_model: OwnModel | None = None
        """A user's Mesa model that each run steps. Its keywords are the keys of `[world]`."""
        self.network_settings: Any = None
        """The checked `[network]` table, a `Network` given whole, or None for a model's own."""
        if issubclass(kind, BanditModel):
            self.own_model = OwnModel(kind, keys | named_classes(keys, folder))
            if network and network != _MODELS_OWN:
                self.network_settings = self._network(network, kind.Settings)
            sample = self.own_model.on(self._first_network).sample()
            self.world_settings: World = sample.world.settings
            if self.network_settings is None and sample.origin["network"] is None:
                del self._first_network
                self.network_settings = self._network(None, kind.Settings)
        else:
            self.world_settings = kind.parse(keys, "world.").with_classes(folder)
            self.network_settings = self._network(network, kind)
        self.learners = [self.learner(entry) for entry in self.study.learners]
        self._check_learners()

    def __repr__(self) -> str:
        return f"<Scenario {self.name!r}: {len(self.learners)} learners, {self.study.runs} runs>"

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker gets the built world and the classes themselves, so it needs none of the files.
        self.world()
        return object.__new__, (type(self),), vars(self)

    def with_settings(self, changes: Mapping[str, Any]) -> "Scenario":
        """A copy with dotted keys set, as in `{"world.gamma": 0.2}`."""
        return Scenario(changed(self.table, changes), self.name, self.folder)

    def learner(self, entry: Any) -> LearnerSpec:
        """A learner, with the options that the `[learners]` tables give its family and label."""
        if isinstance(entry, LearnerSpec):
            return entry
        tables = self.table.get("learners", {})
        own = dict(_options(tables, entry)) if isinstance(entry, str) else {}
        if members := members_of(own.get("use", entry)):
            spec = LearnerSpec.line_up([self.learner(member) for member in members])
        else:
            spec = LearnerSpec.parse(own.get("use", entry), self.folder)
        label = entry if own.pop("use", None) else spec.label
        inherited = {**_options(tables, spec.family), **_options(tables, spec.label)}
        inherited.pop("use", None)
        return spec.with_options(label, **(inherited | own))

    def world(self, run: int = 0) -> BuiltWorld:
        """The built world. It is the same for every run, unless each has its own network."""
        if run == 0 or not self.study.redraw_network:
            return self._first_world
        seed = int(stream(self.network_settings.seed, run, "redraw").integers(2**31))
        network = self.network_settings.model_copy(update={"seed": seed}).build()
        return self._build(network)

    def model(self, learner: Any = None, run: int = 0, **keywords: Any) -> BanditModel:
        """The Mesa model that replays one run of the study. By default, of its first learner."""
        world, spec = self.world(run), self.learner(learner or self.learners[0])
        model = open_model(world, spec, keywords.pop("rng", self.study.seed), run, **keywords)
        model.origin = self
        return model

    def notes(self) -> list[str]:
        """What a reader of the results should know: what was read, dropped and overruled."""
        world = self.world()
        traits = trait_inputs(self.world_settings, world.population)["notes"]
        if self.own_model:
            name = self.own_model.cls.__name__
            traits.append(f"Each run steps the model {name}, whose code may change the traits.")
        return [*world.network.notes, *traits, *bound_notes(world.problem, self.learners)]

    def inputs(self) -> Table:
        """The `[inputs]` table: the notes, each trait's source, and the keys that had no effect."""
        return trait_inputs(self.world_settings, self.world().population) | {"notes": self.notes()}

    def resolved(self, folder: Path | None = None) -> Table:
        """Every key that had an effect, and `[inputs]`. Paths start from `folder`, or from here."""
        return published(self.declared() | {"inputs": self.inputs()}, folder)

    def to_toml(self, folder: Path | None = None) -> str:
        """The text of a scenario file that is to be saved in `folder`."""
        return tomli_w.dumps(self.resolved(folder))

    def declared(self) -> Table:
        """Every key as it was set or left, with absolute paths. This tells studies apart.

        Objects that a file cannot hold appear by their names.
        """
        network, own = self.network_settings, self.own_model
        tables = {label: dict(own) for label, own in self.table.get("learners", {}).items()}
        for spec in (one for each in self.learners for one in (each, *each.members)):
            if spec.label != spec.name or (spec.options and spec.family not in tables):
                tables[spec.label] = {"use": spec.name, **spec.options}
        table = {
            "description": self.description,
            "world": {"kind": own.cls, **own.keywords} if own else _keys(self.world_settings),
            "network": {"kind": "file", "source": network}
            if isinstance(network, Network)
            else _keys(network)
            if network
            else _MODELS_OWN,
            "study": dict(self.study) | {"learners": [spec.label for spec in self.learners]},
            "learners": tables,
        }
        return writable(table)

    @cached_property
    @stage("Building the network")
    def _first_network(self) -> Any:
        network = self.network_settings
        return network if isinstance(network, Network | None) else network.build()

    @cached_property
    def _first_world(self) -> BuiltWorld:
        kind = getattr(self.network_settings, "kind", "file")
        if self.study.redraw_network and kind in ("file", "listed"):
            raise InputError("study.redraw_network needs a generated network")
        world = self._build(self._first_network)
        if self.study.settle_days and not world.sellers:
            raise InputError("study.settle_days needs rivals, so set world.sellers to 2 or more")
        return world

    def _build(self, network: Network) -> BuiltWorld:
        if self.own_model is None:
            return build_world(self.world_settings, network, self.study.days)
        world = self.own_model.on(network).world()
        for first in (first for first, _ in world.change_days if first > self.study.days):
            raise InputError(f"a change on day {first} is after the last day, {self.study.days}")
        return world

    def _network(self, given: Any, kind: type[World]) -> Any:
        """A table with no kind and no source changes the world's default network."""
        if isinstance(given, Network):
            return given
        given = given or {}
        usual = {"kind": "file"} if given.keys() & {"kind", "source"} else kind.default_network
        return network_settings(self._located({**usual, **given}))

    def _located(self, network: Mapping[str, Any]) -> Table:
        """The table with its files' paths taken from the scenario's folder, or else from here."""
        located = dict(network)
        for key in FILE_KEYS:
            if isinstance(located.get(key), str | PathLike):
                if str(located[key]).endswith(" from Python>"):
                    raise InputError(f"network.{key} was {located[key]}; pass it again, or a file")
                places = [(self.folder or Path()) / located[key], Path(located[key])]
                located[key] = str(next(filter(Path.exists, places), places[0]).resolve())
        return located

    def _check_learners(self) -> None:
        label, times = Counter(spec.label for spec in self.learners).most_common(1)[0]
        if times > 1:
            raise InputError(
                f"the learner {label!r} is listed twice; to compare two settings, give each a "
                f'table, as in [learners.other] with use = "{label}"'
            )
        families = {
            *POLICIES,
            *LEARNERS,
            *RIVALS,
            *(own.family for s in self.learners for own in s.each),
            *(own.label for s in self.learners for own in (s, *s.each)),
        }
        for name, options in self.table.get("learners", {}).items():
            if (
                name not in families
                and "use" not in _options({name: options}, name)
                and ":" not in name
            ):
                LearnerSpec.parse(name)


def _keys(settings: Any) -> Table:
    return {"kind": settings.kind, **dict(settings)}


def _options(tables: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    options = tables.get(name, {})
    if not isinstance(options, Mapping):
        raise InputError(f"learners.{name} must be a table of options, not {options!r}")
    return options


def _qualified(key: str) -> list[str]:
    """Where a bare key belongs, for the suggestion in an error."""
    homes: list[Any] = [
        ("study", StudySettings),
        *(("world", kind) for kind in KINDS.values()),
    ]
    return [f"{table}.{key}" for table, settings in homes if key in settings.model_fields]


def load_scenario(
    scenario: Any = "hawker",
    settings: Mapping[str, Any] | None = None,
    *,
    network: Any = None,
    nodes: Any = None,
    clusters: str | int | None = None,
    **keys: Any,
) -> Scenario:
    """A scenario from a shipped name, a TOML file or nested tables, with any changes.

    A `World` class, or a subclass of one of this package's Mesa models, stands for its `kind`.
    `settings` sets dotted keys, as in `{"world.gamma": 0.2}`. Other keywords are keys of `[study]`
    or `[world]`, such as `runs=100` or `agent=MyBuyer`. `network` replaces the network by a graph,
    matrix, frame, file, `Network` or `[network]` table.

    >>> load_scenario("hawker", runs=10, gamma=0.2).resolved()["world"]["gamma"]
    0.2
    """
    if isinstance(scenario, Scenario):
        table, name, folder = scenario.table, scenario.name, scenario.folder
    elif isinstance(scenario, Mapping):
        table, name, folder = dict(scenario), "study", None
    elif isinstance(scenario, str | PathLike):
        file = find_file(scenario)
        table, name, folder = read_file(file), file.stem, file.parent
    elif isinstance(scenario, type) and issubclass(scenario, World | BanditModel):
        table, name, folder = {"world": {"kind": scenario}}, scenario.__name__, None
    elif isinstance(scenario, World):
        kind = type(scenario)
        table, name, folder = {"world": {"kind": kind, **dict(scenario)}}, kind.__name__, None
    else:
        raise not_a_scenario(scenario)
    if not isinstance(settings, Mapping | None):
        raise InputError(f"settings must map dotted keys to values, not {settings!r}")
    changes: Table = {}
    if network is not None:
        whole = isinstance(network, Mapping | Network)
        table = {
            **table,
            "network": network if whole else {"kind": "file", "source": _here(network)},
        }
    for key, value in (("nodes", _here(nodes)), ("clusters", clusters)):
        if value is not None:
            changes[f"network.{key}"] = value
    for key, value in keys.items():
        if value is not None:
            listed = value.split(",") if key == "learners" and isinstance(value, str) else value
            changes[f"{'study' if key in StudySettings.model_fields else 'world'}.{key}"] = listed
    changes = {**(settings or {}), **changes}
    if isinstance(scenario, Scenario) and table is scenario.table and not changes:
        return scenario
    return Scenario(changed(table, changes), name, folder)


def _here(source: Any) -> Any:
    """A path given by the caller is taken from the current folder, not the scenario's."""
    return str(Path(source).resolve()) if isinstance(source, str | PathLike) else source
