"""Reading a finished folder back."""

from os import PathLike
from pathlib import Path
from typing import Any

from abm_bandits.config.scenario import Scenario, load_scenario
from abm_bandits.core.errors import InputError
from abm_bandits.core.progress import stage
from abm_bandits.studies.results.results import Results
from abm_bandits.studies.storage.identity import identify
from abm_bandits.studies.storage.manifest import MANIFEST, Manifest


@stage("Reading the results")
def load_results(folder: str | PathLike[str], scenario: Any = None) -> Results:
    """The results that a study stored in `folder`.

    Only `history` needs the study's world. It is rebuilt from the manifest, or taken from
    `scenario`, which a study of a graph or function given in Python needs.
    """
    place = Path(folder).expanduser()
    manifest = finished_manifest(place, "study").located(place)

    def same_scenario() -> Scenario:
        if scenario is None and " from Python>" in str(manifest.scenario):
            raise InputError(
                f"the study in {place} used objects given in Python; to replay it, pass "
                "load_results(folder, scenario=load_scenario(...)) with the same ones"
            )
        home = Path(manifest.scenario_folder) if manifest.scenario_folder else None
        given = Scenario(manifest.scenario, manifest.name, home) if scenario is None else scenario
        study = load_scenario(given, runs=manifest.tabulated[""])
        if found := manifest.change("", identify(study)):
            raise InputError(f"cannot replay the study in {place}: {found}")
        if manifest.version.startswith(
            ("0.1.", "0.2.", "0.3.")
        ):  # Then no learner watched for change.
            blind = [
                s.with_options(restart=False) if getattr(s.cls, "restarts", 0) else s
                for s in study.learners
            ]
            return load_scenario(study, learners=blind)
        return study

    return Results.read(place, same_scenario)


def finished_manifest(folder: Path, kind: str) -> Manifest:
    """The manifest of a folder whose tables are all there as they were written."""
    if not folder.is_dir():
        raise InputError(f"there is no folder {folder}")
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} holds no {kind}: it has no {MANIFEST}")
    manifest = Manifest.read(folder)
    if manifest.kind != kind:
        opener = "load_sweep" if manifest.kind == "sweep" else "load_results"
        raise InputError(f"{folder} holds a {manifest.kind}; open it with {opener}")
    if not manifest.tabulated:
        raise InputError(f"the {kind} in {folder} is unfinished; run it again to resume it")
    # Parquet's own checksums leave out the headers of its pages, and its footer.
    for name in manifest.files:
        if name.endswith((".parquet", ".json")) and manifest.edited(folder, name):
            raise InputError(
                f"{folder / name} is damaged or edited; move it away and run the {kind} again"
            )
    return manifest
