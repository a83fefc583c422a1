import io

import numpy as np
import pytest
from scipy import stats

from abm_bandits import InputError, load_scenario
from abm_bandits.viz.posteriors import plot_posteriors


def test_the_curves_are_the_beta_posteriors_of_that_run():
    model, counts = load_scenario("bernoulli").model("ts-g1", 3), np.ones((2, 2))
    for _ in range(30):
        model.step()
        counts[model.units[0].arm, 0 if model.units[0].outcome else 1] += 1
    prior, later = plot_posteriors(after=[30, 0], run=3).axes
    assert prior.lines[0].get_ydata() == pytest.approx(1)
    for arm, truth in enumerate([0.6, 0.2]):
        x, density = later.lines[2 * arm].get_data()
        assert density == pytest.approx(stats.beta.pdf(x, *counts[arm]))
        assert later.lines[2 * arm + 1].get_xdata()[0] == pytest.approx(truth)


@pytest.mark.parametrize(
    ("scenario", "learner", "keys"),
    [
        ("hawker", "ts-cm", {"cluster": 8}),
        ("policing-aligned", "ts-c1", {}),
        ("gaussian", "ts-g1", {}),
    ],
)
def test_a_density_is_of_the_reward_and_closes_in_on_the_truth(scenario, learner, keys):
    figure = plot_posteriors(scenario, learner, [0, 150], **keys)
    lines = figure.axes[1].lines
    curve, truth = max(
        zip(lines[::2], lines[1::2], strict=True), key=lambda p: max(p[0].get_ydata())
    )
    x, density = curve.get_data()
    assert abs(np.trapezoid(density, x)) == pytest.approx(1, abs=0.01)
    assert x.mean() == pytest.approx(truth.get_xdata()[0], rel=0.2)
    figure.savefig(io.BytesIO(), format="svg")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"learner": "sd-g1"}, "choose a ts learner"),
        ({"cluster": 1}, "from 0 to 0"),
        ({"after": []}, "after: "),
        ({"after": [-1]}, "after: "),
    ],
)
def test_bad_input(keys, message):
    with pytest.raises(InputError, match=message):
        plot_posteriors(**keys)
