import numpy as np
import pytest
from matplotlib.colors import to_rgb
from PIL import Image, ImageSequence

from abm_bandits import HawkerMarket, InputError, load_scenario, save_gif
from abm_bandits.viz.lanes import CLASH


def frames_of(file):
    with Image.open(file) as gif:
        return [np.asarray(frame.convert("RGB")) for frame in ImageSequence.Iterator(gif)]


def test_only_the_seller_who_mixes_prices_has_red_links(tmp_path):
    frames = frames_of(save_gif("hawker", tmp_path / "new" / "a.gif", days=6, every=2, width=600))
    assert len(frames) == 4  # Days 1, 3, 5 and 6.
    maps = frames[0][: int(0.85 * len(frames[0]))]
    red = (maps == np.rint(255 * np.array(to_rgb(CLASH)))).all(axis=2)
    assert red.shape[1] == 600
    assert red[:, :300].sum() > 200 and not red[:, 300:].any()


@pytest.mark.parametrize("name", ["policing-toy", "bernoulli", "hawker-fine"])
def test_other_worlds(name, tmp_path):
    assert len(frames_of(save_gif(name, tmp_path / "a.gif", days=2, width=300))) == 2


def test_names_are_not_read_as_mathematics(tmp_path):
    scenario = load_scenario("policing-toy", arm_names=[r"$\oops$", "_b", "c"])
    assert len(frames_of(save_gif(scenario, tmp_path / "a.gif", days=1, width=300))) == 1


def test_a_model_is_left_alone(tmp_path):
    model = HawkerMarket(rng=1, network={"size": 90})
    assert len(frames_of(save_gif(model, tmp_path / "a.gif", days=2, width=300))) == 2
    assert model.day == 0


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("a.png", {}, "end in .gif"),
        ("a.gif", {"days": 0}, "days"),
        ("a.gif", {"days": 10**9}, "memory"),
        ("a.gif", {"learners": ["ts-g1"] * 5}, "up to 4"),
    ],
)
def test_mistakes(name, options, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        save_gif("policing-toy", tmp_path / name, **options)
    assert not list(tmp_path.iterdir())
