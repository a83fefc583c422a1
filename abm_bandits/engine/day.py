"""The day. Its order is written here, and nothing else plays any part of it."""

from abm_bandits.engine.state import DayRecord, State
from abm_bandits.engine.totals import run_means


def play_day(state: State) -> DayRecord:
    """One day of every learner and run in a block. Arrays have a row for each learner.

    Rivals are the learners of one world: a buyer answers them all at once, and buys from one.
    """
    # Arrive: scheduled changes, the day's declared draws, and who comes.
    came = state.arrive()
    world, controllers = state.world, state.controllers

    # Decide: an arm for each unit present. One that is offered nothing counts as absent.
    batch, arms = controllers.decide(came)

    # Respond: nothing changes, so the units can also be asked about arms that are not played.
    answer = state.responses.asking(batch, arms)
    best = state.benchmarks.score(came)
    for watch in state.watchers:
        watch(batch, arms)
    answers = answer()

    # Settle: chance turns answers into wishes, which the controller serves and prices.
    wanted = world.outcomes.draw(answers, arms, batch.layout, state.noise)
    outcomes = controllers.serve(batch, arms, wanted)
    means, runs = world.outcomes.means(answers, arms), batch.layout.run_start
    if (unserved := controllers.unserved) is not None:
        means = means * ~unserved
    expected, reward, pulls = state.totals(runs, arms, means, outcomes)
    reward = controllers.reward(batch, arms, outcomes, reward)

    # Learn.
    controllers.learn(batch, arms, world.feedback(arms, outcomes), reward)

    # Reflect: the units first, then the controller, who finds the day's results in the model.
    measured = state.reflect(batch, arms, outcomes)
    measures = {name: run_means(runs, values) for name, values in measured.items()}
    today = DayRecord(
        batch, arms, means, outcomes, reward, expected, best, pulls, measures, unserved
    )
    state.record(today)
    controllers.end_of_day(batch, reward)
    return today
