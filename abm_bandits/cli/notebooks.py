"""The command `notebooks`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from abm_bandits.core.errors import InputError
from abm_bandits.core.resources import shipped


def notebooks(
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder to copy them to.")],
) -> None:
    """Copy the teaching notebooks to a folder. Files already there are kept."""
    folder = folder.expanduser()
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; give a folder for the notebooks")
    folder.mkdir(parents=True, exist_ok=True)
    for source in sorted(shipped("notebooks").glob("*.ipynb")):
        target, content = folder / source.name, source.read_bytes()
        try:
            with target.open("xb") as stream:
                stream.write(content)
        except FileExistsError:
            print(f"Kept {target}, which exists already")
        else:
            print(f"Wrote {target}")
