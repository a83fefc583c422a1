"""Every notebook runs, and `abm-bandits notebooks` hands them out."""

import nbformat
import pytest
from nbclient import NotebookClient

from abm_bandits.cli import main
from abm_bandits.core.resources import shipped

NOTEBOOKS = sorted(shipped("notebooks").glob("*.ipynb"))


@pytest.mark.parametrize("file", NOTEBOOKS, ids=lambda file: file.stem)
def test_a_notebook_is_stored_clean_and_runs_without_warnings(file, tmp_path):
    notebook = nbformat.read(file, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert not [out.text for out in outputs if "Warning" in out.get("text", "")]
    assert any("image/png" in output.get("data", {}) for output in outputs)


def copy_to(folder):
    with pytest.raises(SystemExit) as stop:
        main(["notebooks", str(folder)])
    return stop.value.code


def test_the_command_copies_them_and_never_overwrites(tmp_path, capsys):
    folder = tmp_path / "new" / "course"
    assert copy_to(folder) == 0 and len(NOTEBOOKS) >= 4
    edited, deleted = folder / NOTEBOOKS[0].name, folder / NOTEBOOKS[1].name
    edited.write_text("my answers", encoding="utf-8")
    deleted.unlink()
    assert copy_to(folder) == 0
    assert edited.read_text(encoding="utf-8") == "my answers"
    assert f"Kept {edited}" in capsys.readouterr().out
    assert all((folder / file.name).read_bytes() == file.read_bytes() for file in NOTEBOOKS[1:])
    assert copy_to(edited) == 2
    assert "is a file" in capsys.readouterr().err
