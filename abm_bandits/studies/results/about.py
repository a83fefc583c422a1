"""What a study's tables need beside them to be read without its scenario."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class About:
    name: str
    description: str
    kind: str
    seed: int
    runs: int
    days: int
    settling_days: int
    """The last days, in which a cluster's commonest arm is the one that it settled on."""
    units: int
    links: int
    clusters: int
    learners: list[str]
    arm_names: list[str]
    reward_name: str
    proven: dict[str, bool]
    """For each benchmark, whether no better assignment of its kind can exist."""
    no_regret_reason: str | None
    same_world: bool
    """False where each run has its own network or true means."""
    scenario: str
    """Every key that had an effect, as TOML."""
    notes: list[str] = field(default_factory=list)
    """What was read, dropped and overruled, from `Scenario.notes`."""

    @property
    def benchmarks(self) -> list[str]:
        return list(self.proven)

    @property
    def arm_word(self) -> str:
        return "price" if self.kind == "hawker" else "arm"

    @property
    def cluster_word(self) -> str:
        return "location" if self.kind == "hawker" else "cluster"
