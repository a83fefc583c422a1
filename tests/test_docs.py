"""The code in the README and the docs runs."""

import re
import shlex
import sys
import tomllib
from pathlib import Path
from types import ModuleType

import pytest

import abm_bandits
from abm_bandits import behaviors
from abm_bandits.cli import main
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


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda p: p.name)
def test_anchors_lead_to_a_heading(page):
    for file, anchor in re.findall(r"\]\(([^)#:]*)#([^)]*)\)", page.read_text(encoding="utf-8")):
        text = (page.parent / (file or page.name)).read_text(encoding="utf-8")
        headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        slugs = [re.sub(r"[^\w -]", "", own.lower()).replace(" ", "-") for own in headings]
        assert anchor in slugs, f"{file}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_commands_have_their_options_and_toml_parses(page):
    text = page.read_text(encoding="utf-8")
    for block in re.findall(r"^```toml\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        tomllib.loads(block)
    for command in re.findall(r"(?:^|`)abm-bandits ([^`\n]+)", text, re.MULTILINE):
        with pytest.raises(SystemExit) as stop:  # An unknown option is refused before any help.
            main([*shlex.split(command, comments=True), "--help"])
        assert stop.value.code == 0, command


def test_every_page_and_shipped_behaviour_can_be_found():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
    listed = (ROOT / "docs" / "behaviour.md").read_text(encoding="utf-8")
    assert [name for name in behaviors.__all__ if f"`{name}`" not in listed] == []


def test_the_references_are_complete():
    names = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in abm_bandits.__all__ if f"`{name}`" not in names] == []
    keys = (ROOT / "docs" / "scenarios.md").read_text(encoding="utf-8")
    tables = [StudySettings, *GENERATED.values(), *KINDS.values()]
    assert [key for table in tables for key in table.model_fields if f"`{key}`" not in keys] == []
