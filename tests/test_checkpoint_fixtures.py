"""Files that earlier releases wrote still load, and mean what they meant.

The files of a released format are never written again. For a new format, add a folder of them:

    python tests/test_checkpoint_fixtures.py
"""

import json
from pathlib import Path
from random import Random

import numpy as np
import pytest
from scripted import build, observation, play, weights

import pgfast
from pgfast.checkpoint import FORMAT

DATA = Path(__file__).parent / "data"
FILES = sorted(DATA.glob("format*/*.npz"))
# Between them: every feature map, estimator, policy and step rule, and both kinds of learner.
CASES = [
    "tabular-joint_actions-constant",
    "tabular-average-auto",
    "tiles-average_predictor-constant",
    "hashed-td_error-auto",
    "hashed-td_error-constant",
    "fourier-gaussian-constant",
    "rbf-gaussian_reinforce-constant",
    "dense-predictor-auto",
    "sparse-sampled-constant",
    "per_action-all_actions-constant",
    "nested-reinforce-constant",
    "tiles-gaussian-auto",
    "fourier-td_error-auto",
    "rbf-gaussian-auto",
    "per_action-td_error-auto",
    "tiles-natural-constant",
    "dense-off_pac-constant",
    "sparse-td_error-auto",
    "waves-gaussian-auto",
    "long_sparse-reinforce-constant",
]
BANDITS = ["strings", "candidates"]
BEFORE, AFTER = range(37), range(37, 70)
every_file = pytest.mark.parametrize("path", FILES, ids=lambda p: f"{p.parent.name}/{p.stem}")


def knowledge(learner, case):
    """The values show that the features still lead to the weights that they led to."""
    values = [learner.value(observation(case, Random(seed).random)) for seed in range(10)]
    return np.concatenate([[learner.steps, learner.reward_rate], weights(learner), values])


def recorded(path):
    return json.loads(path.with_suffix(".json").read_text())


def test_the_current_format_has_its_files():
    assert {path.stem for path in FILES if path.parent.name == f"format{FORMAT}"} == set(CASES)


@every_file
def test_an_old_file_has_the_settings_weights_and_values_it_was_saved_with(path):
    learner = pgfast.load(path)
    with np.load(path) as file:
        settings = json.loads(file["header.json"])["settings"]
    assert {name: getattr(learner, name) for name in settings} == settings
    assert knowledge(learner, path.stem) == pytest.approx(recorded(path)["knowledge"], abs=1e-12)


@every_file
def test_an_old_file_resumes_its_episode(path):
    learner, then = pgfast.load(path), recorded(path)
    if learner.step_rule == "auto" and then["numerics"] != pgfast.NUMERICS:
        pytest.skip("only the equations of the constant rule are fixed across releases")
    assert not learner.done
    assert play(learner, path.stem, AFTER) == pytest.approx(then["answers"], rel=1e-6, abs=1e-9)


def visit(number, has_candidates):
    """A context, and the keywords that go with it."""
    context = {"city": f"by{number % 5}ø", "age": 20.0 + number % 7, "tags": {f"t{number % 3}"}}
    offers = [{"id": f"a{(number + k) % 4}", "price": 1.0 + k} for k in range(3)]
    return context, {"candidates": offers} if has_candidates else {}


def chances(bandit, kind):
    visits = [visit(number, kind == "candidates") for number in range(20)]
    return np.array([bandit.probs(context, **more) for context, more in visits])


@pytest.mark.parametrize("kind", BANDITS)
def test_an_old_bandit_hashes_its_strings_as_it_did(kind):
    paths = list(DATA.glob(f"format*/bandits/{kind}.npz"))
    assert paths
    for path in paths:
        assert chances(pgfast.load(path), kind) == pytest.approx(np.array(recorded(path)))


if __name__ == "__main__":
    folder = DATA / f"format{FORMAT}"
    (folder / "bandits").mkdir(parents=True, exist_ok=True)
    for kind in BANDITS:
        bandit = pgfast.Bandit(3, seed=0)
        for number in range(60):
            context, more = visit(number, kind == "candidates")
            action, prob = bandit.choose(context, **more)
            bandit.learn(context, action, float(action == number % 5 % 3), prob, **more)
        bandit.save(folder / "bandits" / f"{kind}.npz")
        record = json.dumps(chances(bandit, kind).tolist())
        (folder / "bandits" / f"{kind}.json").write_text(record + "\n")
    for case in CASES:
        learner = build(case)
        play(learner, case, BEFORE)
        learner.save(folder / f"{case}.npz")
        record = {"numerics": pgfast.NUMERICS, "knowledge": knowledge(learner, case).tolist()}
        record["answers"] = play(learner, case, AFTER).tolist()
        (folder / f"{case}.json").write_text(json.dumps(record) + "\n")
