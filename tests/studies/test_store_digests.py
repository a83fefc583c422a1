import os
import subprocess
import sys
from importlib import import_module

import pytest

from abm_bandits import load_scenario
from abm_bandits.studies.storage.digests import digest
from abm_bandits.studies.storage.identity import difference, identify

CELL = """
import dataclasses, enum, functools, re
import networkx as nx, numba, numpy as np, pandas as pd, scipy.stats
import abm_bandits as ab
import digest_helpers

WEIGHTS = np.array([0.25, 0.5])
TABLE = pd.DataFrame({"street": ["High", "Low"], "rent": [31, 32]})
NAMES = {"ann", "bob", "cy"}
PATTERN, LAW, GRAPH = re.compile("a+"), scipy.stats.norm(0, 1.5), nx.path_graph(4)
UNUSED = 1

class Mood(enum.Enum):
    GLAD = 41

@dataclasses.dataclass
class Taste:
    salt: float = 0.11

TASTE = Taste()

@functools.lru_cache
def cached():
    return 0.12

@numba.njit
def jitted():
    return 0.13

def deep(n, scale=0.14):
    from digest_lazy import lazy
    return deep(n - 1) if n else scale * cached() * jitted() * digest_helpers.markup() * lazy()

class Parent(ab.Buyer):
    gamma = 0.15
    @staticmethod
    def still():
        return 0.16
    @property
    def mood(self):
        return Mood.GLAD, 0.17

class Child(Parent):
    loyalty = ab.Trait(0.18)
    shock = ab.Noise("normal", sd=0.19)
    def utility(self, offer):
        known = WEIGHTS, TABLE, NAMES, PATTERN, LAW, TASTE, GRAPH, "x" in {"p", "q", "r"}
        return deep(2) + np.sin(1) + (lambda: 0.21)()  # A comment.
"""
FILES = {
    "digest_helpers": "RATE = 0.22\ndef markup():\n    return RATE\n",
    "digest_lazy": "def lazy():\n    return 0.23\n",
}


@pytest.fixture
def define(tmp_path, monkeypatch):
    """Runs the cell as a notebook would, with no file, after one edit."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(old="", new=""):
        assert old in CELL + "".join(FILES.values())
        for name, text in FILES.items():
            (tmp_path / f"{name}.py").write_text(text.replace(old, new))
            sys.modules.pop(name, None)
        namespace = {"__name__": "__main__"}
        exec(CELL.replace(old, new), namespace)
        return namespace

    return run


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *((f"0.{n}", "0.9") for n in (*range(11, 20), 21, 22, 23, 25)),
        ("np.sin", "np.cos"),
        ("deep(2) +", "deep(2) -"),
        ('"High"', '"Main"'),
        ('"bob"', '"bo"'),
        ("a+", "b+"),
        ("1.5)", "2.5)"),
        ("= 41", "= 42"),
        ("path_graph", "cycle_graph"),
    ],
)
def test_any_edit_to_what_a_class_uses_shows(define, old, new):
    assert digest(define()["Child"]) != digest(define(old, new)["Child"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("A comment", "Another"),
        ("UNUSED = 1", "\n\nUNUSED = 2"),
        ("offer):\n", 'offer):\n        """Why."""\n'),
    ],
)
def test_comments_and_other_names_do_not_count(define, old, new):
    assert digest(define()["Child"]) == digest(define(old, new)["Child"])


def test_using_a_class_does_not_change_its_digest(define):
    names = define()
    before = digest(names["Child"])
    for agent in ("Child", "Parent"):
        load_scenario(agent=names[agent], regret=False).model().step()
    assert names["GRAPH"].edges and names["GRAPH"].degree
    assert digest(names["Child"]) == before


def test_digests_are_the_same_in_another_process(define, tmp_path):
    expected = digest(define()["Child"])
    code = f"{CELL}\nfrom abm_bandits.studies.storage.digests import digest\nprint(digest(Child))"
    environment = os.environ | {"PYTHONHASHSEED": "123"}
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment)
    assert output.decode().strip() == expected


def test_the_loaded_code_counts_and_not_its_file(define, tmp_path):
    define()
    markup = import_module("digest_helpers").markup
    before = digest(markup)
    (tmp_path / "digest_helpers.py").write_text("def markup():\n    return 5\n")
    assert digest(markup) == before


def test_learners_arrivals_and_trait_functions_are_part_of_a_study():
    import abm_bandits as ab

    def study(arm=0, quota=1, spread=1):
        class Stubborn(ab.Learner):
            def choose(self, day):
                return arm

            def update(self, day, arms, outcomes):
                pass

        class Few(ab.Arrivals):
            def quotas(self, day, rng):
                return self.stratified * 0 + quota

        traits = {"alpha": lambda network, rng: rng.normal(0, spread, network.units)}
        return identify(load_scenario(learners=[Stubborn], arrival_process=Few, traits=traits))

    assert difference(study(), study()) is None
    assert difference(study(), study(arm=1)).endswith("Stubborn changed")
    assert difference(study(), study(quota=2)).endswith("Few changed")
    assert difference(study(), study(spread=2)) == "world.traits changed"
