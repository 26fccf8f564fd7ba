"""Learners of every kind, and a script of calls that is the same on every machine.

Its numbers come from `random.Random.random`, whose stream Python promises to keep. The golden
digests and the stored checkpoints depend on the script: add to it, but change nothing.
"""

from random import Random

import numpy as np

from pgfast import Agent, Predictor
from pgfast.features import (
    RBF,
    Dense,
    Fourier,
    HashedTiles,
    Nested,
    PerAction,
    Sparse,
    Tabular,
    Tiles,
    Waves,
)
from pgfast.spaces import Choices, Ranges


def numbers(draw, count):
    return [2 * draw() - 1 for _ in range(count)]


def below(draw, limit):
    return int(draw() * limit)


# A feature map, and how to draw one of its observations. The odd sizes reach the kernels' tails.
FEATURES = {
    "tabular": (Tabular((3, 2), start=(1, 0)), lambda d: (1 + below(d, 3), below(d, 2))),
    "tiles": (
        Tiles([-1, -1], [1, 1], tiles=(3, 2), tilings=19, wrap=(True, False)),
        lambda d: numbers(d, 2),
    ),
    "hashed": (HashedTiles([-1] * 5, [1] * 5, tilings=5, size=97, seed=3), lambda d: numbers(d, 5)),
    "fourier": (Fourier([-1] * 3, [1] * 3, order=2), lambda d: numbers(d, 3)),
    "rbf": (RBF(np.arange(-11, 11).reshape(11, 2) / 11, [0.5, 0.7]), lambda d: numbers(d, 2)),
    "dense": (Dense(53), lambda d: numbers(d, 53)),
    "sparse": (Sparse(60), lambda d: ([below(d, 60) for _ in range(5)], numbers(d, 5))),
    "per_action": (PerAction(13), lambda d: [numbers(d, 13) for _ in range(2 + below(d, 2))]),
    "nested": (
        Nested(Dense(3), {"z": 2, "a": [1]}),
        lambda d: {"a": [numbers(d, 1)], "z": numbers(d, 2)},
    ),
    "waves": (Waves(3, 9, frequency=1.5, seed=2), lambda d: numbers(d, 3)),
}

# Larger ones, which take ways of their own, each with the methods that lead there.
LARGER = {
    "long_sparse": (
        (Sparse(9000), lambda d: ([below(d, 300) * 30 for _ in range(61)], numbers(d, 61))),
        ["td_error", "reinforce", "many_actions"],
    ),
    "long_dense": (
        (Dense(517), lambda d: [number / 9 for number in numbers(d, 517)]),
        ["all_actions", "reinforce"],
    ),
    "many_rbf": (
        (RBF(np.arange(-75, 75).reshape(75, 2) / 75, 0.2), lambda d: numbers(d, 2)),
        ["gaussian_reinforce"],
    ),
    "tall": (
        (PerAction(5), lambda d: [numbers(d, 5) for _ in range(2 + below(d, 36))]),
        ["many_actions"],
    ),
}

# The actions, or None for a Predictor, and the settings.
METHODS = {
    "td_error": (3, dict(lam=0.8, entropy=0.05, discount_actor=True, initial_value=2.0)),
    "average": (3, dict(average_reward=True, lam=0.0, reward_step=0.05)),
    "many_actions": (37, dict(lam=0.5)),
    "joint_actions": (Choices((2, 3), (1, 0), "multi", (2,)), dict(lam=0.5)),
    "sampled": (3, dict(estimator="sampled", critic="sarsa", baseline=False, lam=0.7)),
    "all_actions": (5, dict(estimator="all_actions", gamma=0.9, lam=0.6, entropy=0.05)),
    "reinforce": (3, dict(estimator="reinforce", gamma=0.9, discount_actor=True)),
    "gaussian": (Ranges([-1, 0], [1, 4], "float32"), dict(lam=0.8)),
    "gaussian_reinforce": (Ranges([-2], [2], "float64"), dict(estimator="reinforce", gamma=0.8)),
    "natural": (3, dict(estimator="natural", lam=0.5, actor_decay=1)),
    "off_pac": (3, dict(estimator="td_error", critic="tdc", behaviour="uniform", lam=0.4)),
    "predictor": (None, dict(gamma=0.9, lam=0.8, initial_value=1.0)),
    "average_predictor": (None, dict(average_reward=True, lam=0.5, reward_step=0.05)),
}

CASES = [
    f"{features}-{method}-{rule}"
    for features in FEATURES
    for method in METHODS
    for rule in ("auto", "constant")
    if not (features == "per_action" and method.startswith(("gaussian", "joint")))
    if features != "waves" or (rule == "auto" and method in ("td_error", "gaussian"))
]
for name, (pair, methods) in LARGER.items():
    FEATURES[name] = pair
    CASES += [f"{name}-{method}-constant" for method in methods]


def build(case):
    features, method, rule = case.split("-")
    features, (actions, settings) = FEATURES[features][0], METHODS[method]
    if actions is None:
        return Predictor(features, step_rule=rule, step_size=0.02, **settings)
    steps = dict(actor_step=0.001, critic_step=0.02) if rule == "constant" else {}
    return Agent(features, actions, step_rule=rule, seed=7, **steps, **settings)


def observation(case, draw):
    return FEATURES[case.split("-")[0]][1](draw)


def play(learner, case, times):
    """Makes the script's calls for these times, and returns all that they answered."""
    answers = []
    for time in times:
        draw = Random(time).random
        obs, other = observation(case, draw), observation(case, draw)
        info = {"action_mask": mask(learner, obs, draw)} if time % 3 == 0 else {}
        if learner.done:
            answers.append(learner.start(obs, info))
        else:
            terminated = time % 58 == 28 and not learner.average_reward
            answers.append(learner.step(obs, 2 * draw() - 0.7, terminated, time % 29 == 28, info))
        if time % 6 == 0:
            answers.append(interlude(learner, obs, other, draw()))
        answers += [learner.td_error, learner.reward_rate, learner.value(other)]
    return np.concatenate([np.ravel(answer) for answer in answers if answer is not None])


def mask(learner, obs, draw):
    if isinstance(learner, Predictor) or isinstance(learner.actions, Ranges):
        return None
    count = len(obs) if isinstance(learner.features, PerAction) else learner.actions.count
    forbidden = below(draw, count)
    return [action != forbidden for action in range(count)]


def interlude(learner, obs, other, reward):
    """What a service does between steps."""
    if isinstance(learner, Predictor):
        return learner.update(other, reward)
    action = learner.act(other)
    if learner.estimator != "reinforce":
        learner.update(other, action, reward, obs, prob=0.5)
    return action


def weights(learner):
    parts = [learner.w] if isinstance(learner, Predictor) else [learner.theta, learner.w]
    return np.concatenate([part.ravel() for part in parts])
