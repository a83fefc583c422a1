"""A study's outcome in words."""

import tomllib
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from abm_bandits.core.errors import unknown
from abm_bandits.core.words import Words, counted, listed, one, plural
from abm_bandits.learners.batch import SCOPES
from abm_bandits.studies.results.about import About
from abm_bandits.studies.results.tabulation import spread
from abm_bandits.viz.wording import aligned, number, percent, printable

MOST_NAMED = 12
"""With more clusters than this, the verdict counts them instead of naming them."""


def compare(about: About, runs: pd.DataFrame) -> pd.DataFrame:
    """Learners meet the same arrivals and noise in a run, so their gaps are taken run by run."""
    from scipy.special import stdtrit

    reward = runs["reward"].to_numpy().reshape(len(about.learners), -1, about.runs)[:, 0]
    order = np.argsort(-reward.mean(axis=1), kind="stable")
    gaps = reward[order[0]] - reward[order]
    gaps[np.abs(gaps) <= 1e-12 * np.abs(reward[order])] = 0
    gap, _, error = spread(gaps)
    reach = stdtrit(max(about.runs - 1, 1), 0.975) * error
    return pd.DataFrame(
        {
            "learner": [about.learners[i] for i in order],
            "reward_mean": reward.mean(axis=1)[order],
            "gap_mean": gap,
            "gap_se": error,
            "gap_low": gap - reach,
            "gap_high": gap + reach,
            "runs_behind": (gaps > 0).sum(axis=1),
            "runs_ahead": (gaps < 0).sum(axis=1),
        }
    )


def commonest(about: About, settled: pd.DataFrame, learner: str) -> pd.DataFrame:
    """For each cluster, the row of the arm that it most often settled on. Arm -1 is none."""
    if learner not in about.learners:
        raise unknown("learner", learner, about.learners)
    arms = len(about.arm_names)
    first = about.learners.index(learner) * about.clusters * arms
    own = settled.iloc[first : first + about.clusters * arms]
    top = own["runs"].to_numpy().reshape(-1, arms).argmax(axis=1)
    rows = own.iloc[np.arange(about.clusters) * arms + top]
    return rows.assign(arm=np.where(rows["runs"] > 0, top, -1))


def paragraphs(
    about: About,
    comparison: pd.DataFrame,
    summary: pd.DataFrame,
    settled: pd.DataFrame,
    shares: pd.DataFrame | None = None,
    changes: pd.DataFrame | None = None,
) -> list[str]:
    """The verdict. Its first paragraph is one sentence, which can stand alone."""
    headline, *evidence = _earnings(about, comparison)
    leader = comparison["learner"][0]
    if about.same_world and shares is not None and leader in by_unit(about):
        choices = _choices_by_unit(about, summary, shares, leader)
    else:
        choices = _choices(about, settled, leader)
    found = (
        [headline],
        evidence,
        choices,
        _detections(about, changes),
        _terms(about),
        caveats(about, summary),
    )
    return [printable(" ".join(sentences)) for sentences in found if sentences]


def _detections(about: About, changes: pd.DataFrame | None) -> list[str]:
    """Where nothing was scheduled, a rare false alarm goes unmentioned."""
    found = []
    for label, own in () if changes is None else changes.groupby("learner", sort=False):
        so_far = own["detections"].to_numpy()
        if so_far[-1] >= (0.05 if about.change_days else 0.5):
            day = own["day"].to_numpy()[so_far >= min(so_far[-1], 1) / 2][0]
            found.append(f"{label} detected {so_far[-1]:.1f} changes a run, from about day {day}.")
        elif about.change_days:
            found.append(f"{label} watched for change, and detected next to none.")
    return found


def _names(about: About) -> dict[str, str]:
    """What each learner's label stands for, such as "ts-cm"."""
    tables = tomllib.loads(about.scenario).get("learners", {})
    return {label: tables.get(label, {}).get("use", label) for label in about.learners}


def by_unit(about: About) -> list[str]:
    """The learners that can settle on different arms within a cluster."""
    return [
        label
        for label, name in _names(about).items()
        if name in ("network", "contextual")
        or (":" in name and name.rpartition("-")[2] not in SCOPES)
        if about.units > about.clusters
    ]


def benchmark_plays(name: str, words: Words) -> str:
    among = {"g1": "all", "c1": f"each {words.cluster}", "full": f"each {words.unit}"}[name]
    return f"the best {'single ' * (name == 'g1')}{words.arm} for {among}"


def _terms(about: About) -> list[str]:
    """What the learners aimed at, and what the short names mean."""
    words, found = about.words, [f"The aim was to maximise {about.reward_name}."]
    if lowered := minimised(tomllib.loads(about.scenario)):
        found = [f"The aim was to minimise {lowered}, so the {words.reward} is its fall."]
    arm, cluster = words.arm, words.cluster
    habits = {
        "iid": f"picks {one(arm)} for each {words.unit}",
        "g1": f"picks one {arm} for all",
        "c1": f"picks {one(arm)} for each {cluster} from one memory",
        "cm": f"learns each {cluster}'s own {arm}",
    }
    used = [scope for scope in habits if any(n.endswith(f"-{scope}") for n in about.learners)]
    if used and about.units > 1:
        meanings = (
            f"{'' if i else 'A learner whose name ends in '}-{s} {habits[s]}"
            for i, s in enumerate(used)
        )
        found.append(f"{'; '.join(meanings)}.")
    if about.benchmarks:
        plays = listed(f"{name} plays {benchmark_plays(name, words)}" for name in about.benchmarks)
        found.append(f"Regret is what was lost against a benchmark that knows the world: {plays}.")
    return found


def minimised(scenario: Mapping[str, Any]) -> str:
    """What the reward of a scenario's world is the fall in, if anything."""
    world = scenario.get("world", {})
    named = {"policing": "crime", "classic": "the outcome"}.get(world.get("kind"), "")
    return named if world.get("goal") == "minimize" else ""


def _choices_by_unit(
    about: About, summary: pd.DataFrame, shares: pd.DataFrame, learner: str
) -> list[str]:
    words = about.words
    late = shares[
        (shares["learner"] == learner) & (shares["day"] > about.days - about.settling_days)
    ]
    units = late.groupby("arm")["units"].sum().nlargest(6) / max(late["units"].sum(), 1)
    parts = [f"{words.named(about.arm_names[k])} to {percent(v)}" for k, v in units.items() if v]
    if not parts:
        return []
    found = [f"{learner} picks for each {words.unit}. In the end it gave {listed(parts)} of them."]
    if "full" in about.benchmarks:
        share = summary.query("learner == @learner and benchmark == 'full'")["on_best_share"].item()
        found.append(f"It ended on {benchmark_plays('full', words)} in {percent(share)} of runs.")
    return found


def _earnings(about: About, comparison: pd.DataFrame) -> list[str]:
    leader, *others = comparison.itertuples()
    what, amount = about.reward_name, number(leader.reward_mean)
    amount += f" in {counted(about.days, 'day')}" + " on average" * (about.runs > 1)
    lowered = minimised(tomllib.loads(about.scenario))
    most = f"lowered {lowered} the most" if lowered else f"earned the most {what}"
    if not others:
        did = f"lowered {lowered} by" if lowered else f"earned {one(what)} of"
        return [
            f"{leader.learner} {did} {amount}.",
            "No other learner ran, so there is nothing to compare it with.",
        ]
    tied = [o for o in others if o.gap_mean <= 0]
    rest = [o for o in others if o.gap_mean > 0]
    always = not any(o.runs_behind for o in tied)
    close = [o for o in rest if o.gap_low <= 0]
    names = listed(row.learner for row in (leader, *tied))
    if not rest:
        tie = f"tied in every run, with {one(what)} of" if always else f"{most} alike:"
        return [f"{names} {tie} {amount}."]
    amount = "by " * bool(lowered) + amount
    if about.runs == 1:
        headline = f"In one run, {names} {most}: {amount}."
    else:
        headline = f"{names} {most}: {amount}"
        headline += ", but the lead is not certain." if close else "."
    found, second = [headline] + ["They tied in every run."] * bool(tied and always), rest[0]
    lead = f"That is {number(second.gap_mean)}{_relative(about, second)} more than {second.learner}"
    if about.runs == 1:
        return [*found, f"{lead}. One run cannot tell skill from luck."]
    found.append(
        f"{lead} (95% interval {number(second.gap_low)} to {number(second.gap_high)}, paired over "
        f"runs), which was behind in {second.runs_behind:,} of {about.runs:,} runs."
    )
    if close:
        found.append(f"The lead over {listed(o.learner for o in close)} could be chance.")
    else:
        found.append(f"The lead{' over every other learner' * (len(rest) > 1)} is clear.")
    if len(rest) > 1:
        last = rest[-1]
        gap = f"{number(last.gap_mean)}{_relative(about, last)}"
        found.append(f"The widest lead is {gap}, over {last.learner}.")
    return found


def _relative(about: About, row: Any) -> str:
    """A gap is given as a share only where the reward has a natural zero."""
    if not about.words.money or row.reward_mean <= 0 or row.gap_mean <= 0:
        return ""
    return f" ({percent(row.gap_mean / row.reward_mean)})"


def _choices(about: About, settled: pd.DataFrame, learner: str) -> list[str]:
    if not about.same_world:
        return [f"Each run has a world of its own, so no one {about.words.arm} is best in all."]
    rows, place = commonest(about, settled, learner), about.words.cluster
    seen, parts = rows[rows["arm"] >= 0], []
    if seen.empty:
        return []
    groups = sorted(seen.groupby("arm"), key=lambda group: -len(group[1]))
    for _, group in sorted(groups[:6], key=lambda group: group[0]):
        name = group["arm_name"].iloc[0]
        if about.clusters == 1:
            where = ""
        elif len(group) == about.clusters:
            where = f" in every {place}"
        elif about.clusters <= MOST_NAMED:
            where = (
                f" in {plural(place) if len(group) > 1 else place} {listed(group['cluster_name'])}"
            )
        else:
            where = f" in {counted(len(group), place)}"
        parts.append(about.words.named(name) + where)
    if len(groups) > 6:
        parts.append(f"{counted(len(groups) - 6, f'other {about.words.arm}')} elsewhere")
    found = [f"{learner} {'most often ' * (about.runs > 1)}settled on {'; '.join(parts)}."]
    if len(seen) < len(rows):
        empty = counted(len(rows) - len(seen), place)
        found.append(f"It chose no {about.words.arm} for anyone in {empty} in the last days.")
    if "best" in seen:
        # Of two arms that tie, a benchmark plays one. So the other is never called worse.
        known, right = "" if about.proven.get("c1", True) else " found", int(seen["best"].sum())
        if about.clusters > 1:
            among = f"{right:,} of the {counted(len(rows), place)}"
            found.append(f"This matches the best assignment{known} in {among}.")
        elif right:
            found.append(f"This is the best {about.words.arm}.")
        else:
            found.append(f"The benchmark plays {settled['arm_name'][settled['best']].iloc[0]}.")
    if about.runs > 1:
        low, high = percent(seen["share"].min()), percent(seen["share"].max())
        shares = f"{low} of runs" if low == high else f"{low} to {high} of runs, by {place}"
        found.insert(1, f"It did so in {shares}.")
    return found


def caveats(about: About, summary: pd.DataFrame) -> list[str]:
    """What a reader must know before trusting a figure of regret."""
    if about.no_regret_reason:
        return [f"Learners are compared on {about.reward_name} alone: {about.no_regret_reason}."]
    found = []
    for name, proven in about.proven.items():
        if not proven:
            found.append(
                f"The {name} benchmark is the best that a search found and is not proven, "
                f"so {name} regret may be too low."
            )
    below = summary[summary["regret_mean"] < -1e-9 * summary["reward_mean"].abs()]
    if len(below):
        names = listed(below["benchmark"].unique())
        found.append(f"Negative {names} regret means that a learner beat that benchmark.")
    return found


def with_error(mean: float, error: float) -> str:
    """The mean has as many decimals as its standard error needs.

    >>> with_error(599.123, 1.93), with_error(1825.4, 72.5), with_error(3.0, float("nan"))
    ('599.1 ± 1.9', '1,825 ± 72', '3.00')
    """
    if not 1e-5 <= error < 1e15:
        return f"{number(mean)} ± {number(error)}" if np.isfinite(error) else number(mean)
    decimals = max(0, 1 - int(np.floor(np.log10(error))))
    return f"{mean:z,.{decimals}f} ± {error:,.{decimals}f}"


def compact_table(about: About, summary: pd.DataFrame) -> str:
    """A line for each learner, best first, for the terminal."""
    rows = [["learner", about.reward_name, *(f"{name} regret" for name in about.benchmarks)]]
    ranked = summary.sort_values("reward_mean", ascending=False, kind="stable")
    for label, own in ranked.groupby("learner", sort=False):
        reward = with_error(own["reward_mean"].iloc[0], own["reward_se"].iloc[0])
        regrets = map(with_error, own["regret_mean"], own["regret_se"]) if about.benchmarks else ()
        rows.append([label, reward, *regrets])
    note = f"\nMeans over {about.runs:,} runs ± standard errors." if about.runs > 1 else ""
    return aligned(rows) + note
