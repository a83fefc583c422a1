"""The folders that are installed with the package."""

from pathlib import Path


def shipped(folder: str) -> Path:
    """`scenarios` or `notebooks`: inside the installed package, or beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / folder if (package / folder).is_dir() else package.parent / folder


def scenario_files() -> dict[str, Path]:
    """The shipped scenarios, by name."""
    return {file.stem: file for file in sorted(shipped("scenarios").glob("*.toml"), key=str)}
