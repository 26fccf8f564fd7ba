"""Feature maps of many sizes, with random observations, and a race against Numba on each."""

import itertools
import shutil
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from gymnasium.spaces import Box

import pgfast
from bench import replay, timing, traffic
from pgfast import features


@dataclass(frozen=True)
class Shape:
    name: str
    features: object
    active: int
    draw: Callable  # (rng, actions) -> an observation

    def episodes(self, actions):
        """A few milliseconds' worth. A real observation is in the cache, so these are few."""
        rng = np.random.default_rng(0)
        count = np.clip(30_000 // np.size(self.draw(rng, actions)), 3, 500)
        pool = itertools.cycle([self.draw(rng, actions) for _ in range(count)])
        repeats = np.clip(10_000 // (self.active * (1 + actions)), 1, 20)
        return replay.invented(lambda rng: next(pool), 500) * repeats

    def settings(self):
        steps = {"actor_step": 0.01 / self.active, "critic_step": 0.1 / self.active}
        return {"step_rule": "constant", "gamma": 0.9, **steps}

    def __str__(self):
        return self.name


def vector(inputs):
    return lambda rng, actions: rng.uniform(-1, 1, inputs)


def bounds(inputs):
    return [-1.0] * inputs, [1.0] * inputs


def tabular(size):
    return Shape(
        f"Tabular, {size:,} states",
        features.Tabular(size),
        1,
        lambda rng, _: int(rng.integers(size)),
    )


def tiles(inputs, tiles, tilings):
    grid = features.Tiles(*bounds(inputs), tiles=tiles, tilings=tilings)
    return Shape(f"Tiles, {tilings} of {tiles}^{inputs}", grid, tilings, vector(inputs))


def hashed_tiles(inputs, tilings):
    hashed = features.HashedTiles(*bounds(inputs), tilings=tilings)
    return Shape(f"HashedTiles, {tilings} over {inputs} inputs", hashed, tilings, vector(inputs))


def fourier(inputs, order):
    basis = features.Fourier(*bounds(inputs), order=order)
    return Shape(f"Fourier, {order + 1}^{inputs}", basis, basis.size, vector(inputs))


def rbf(inputs, size):
    centers = np.random.default_rng(0).uniform(-1, 1, (size, inputs))
    basis = features.RBF(centers, 0.3 * inputs**0.5)
    return Shape(f"RBF, {size:,} over {inputs} inputs", basis, size, vector(inputs))


def dense(size):
    return Shape(f"Dense, {size:,}", features.Dense(size), size, vector(size))


def sparse(active, size):
    def draw(rng, actions):
        return rng.choice(size, active, replace=False)

    return Shape(f"Sparse, {active:,} of {size:,}", features.Sparse(size), active, draw)


def per_action(size):
    def draw(rng, actions):
        return rng.uniform(-1, 1, (actions, size))

    return Shape(f"PerAction, {size:,}", features.PerAction(size), size, draw)


def build(shape, actions, kind):
    """A learner and its peer's settings. `kind`: an estimator, gaussian, predictor or default."""
    settings = shape.settings()
    if kind == "predictor":
        own = {"step_rule": "constant", "gamma": 0.9, "step_size": settings["critic_step"]}
        return pgfast.Predictor(shape.features, **own), settings | {"actions": 0}
    if kind == "default":
        return pgfast.Agent(shape.features, actions, seed=0), None
    if kind == "gaussian":
        settings |= {"actions": Box(-1, 1, (actions,)), "actor_step": settings["actor_step"] / 100}
    else:
        settings |= {"actions": actions, "estimator": kind}
    return pgfast.Agent(shape.features, **settings, seed=0), settings


def race_steps(race, shape, actions, kind="td_error", target=2):
    """`step` against one Numba call, on tables that both have already touched, as rows to record.

    A step that misses the target is excused if it is near the traffic that it cannot avoid.
    """
    from bench.peers import numba_features, numba_textbook

    episodes = shape.episodes(actions)
    agent, settings = build(shape, actions, kind)
    encoder = numba_features.encoder_of(shape.features, episodes[0][0])
    learner = numba_textbook.learner(encoder, shape.features, **settings)
    in_numba = [
        replay.repeating(episodes, built, *built.new(), run=replay.replay_in_numba)
        for built in replay.at_each_width(learner)
    ]
    ours, peer = race(replay.repeating(episodes, agent), in_numba)
    replay.assert_learned_the_same(agent, learner, peer.result, episodes)
    rows = [(ours.ns, "Numba, one call", peer.ns, target)]
    if peer.ns < target * ours.ns and shutil.which("cc"):
        parts = traffic.of_step(shape.features, episodes, actions, kind)
        ours, *parts = timing.race(replay.repeating(episodes, agent), *parts)
        floor = sum(part.ns for part in parts)
        if floor >= traffic.NEAR * ours.ns:
            return [(*rows[0][:3], None), (ours.ns, traffic.AGAINST, floor, traffic.NEAR)]
        rows.append((ours.ns, traffic.AGAINST, floor, None))
    return rows
