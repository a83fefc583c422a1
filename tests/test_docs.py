"""The code in the README and the docs runs."""

import re
import sys
from pathlib import Path
from types import ModuleType

import pytest

import abm_bandits
from abm_bandits.config.scenario import StudySettings
from abm_bandits.networks.kinds import GENERATED
from abm_bandits.worlds.kinds import KINDS

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text(encoding="utf-8"))], ids=lambda p: p.name
)
def test_python_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", script)
    for block in BLOCK.findall(page.read_text(encoding="utf-8")):
        exec(compile(block, str(page), "exec"), vars(script))


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_references_are_complete():
    names = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in abm_bandits.__all__ if f"`{name}`" not in names] == []
    keys = (ROOT / "docs" / "scenarios.md").read_text(encoding="utf-8")
    tables = [StudySettings, *GENERATED.values(), *KINDS.values()]
    assert [key for table in tables for key in table.model_fields if f"`{key}`" not in keys] == []
