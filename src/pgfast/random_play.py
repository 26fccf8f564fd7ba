"""Random play, from which `Agent.for_env` learns a task's ranges and its episodes' length."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from pgfast import borrowing, checks, vectors
from pgfast.interface import Interface, flags, mask_in
from pgfast.spaces import Choices, Ranges

Array = NDArray[np.float64]

_LEAST_DEPTH = 100  # steps in each stream of a vector environment, to get away from the start
_EPISODES = 3  # that must all last, since one may by chance


def play(
    env: Any, actions: Choices | Ranges, steps: int, seed: int, read: Callable[[Any], Array]
) -> Array:
    """Take random allowed actions, and return the observations as `read` flattens them."""
    wanderer = _Wanderer(actions, seed, read)
    with _borrowed(env):
        for _ in _rounds(env, wanderer, steps, seed):
            pass
    observations = np.array(wanderer.observations)
    if not (np.abs(observations) < 1e75).all():
        raise ValueError(
            f"In random play, the environment gave the observation {np.abs(observations).max():g}. "
            "Have it give finite numbers, below 1e75 in size."
        )
    return observations


def lasts(env: Any, actions: Choices | Ranges, length: int, seed: int) -> bool:
    """Return whether random play meets no terminal state, and no time limit below `length`."""
    wanderer = _Wanderer(actions, seed, lambda _: np.zeros(0))
    with _borrowed(env):
        for taken in _rounds(env, wanderer, _EPISODES * length, seed):
            if wanderer.has_terminated or (wanderer.was_truncated and taken < length):
                return False
    return True


@contextmanager
def _borrowed(env: Any) -> Iterator[None]:
    """A stream that the user has seeded goes on afterwards. Otherwise the play starts one."""
    stream = borrowing.random_stream(env) if borrowing.has_stream(env) else nullcontext()
    with stream, borrowing.statistics(env):
        yield


def _with_bar(steps: Any) -> Any:
    return tqdm(steps, "random play", unit=" steps", leave=False, delay=0.5, disable=None)


class _Wanderer:
    """Acts at random in any number of streams, and keeps what it sees."""

    def __init__(self, actions: Choices | Ranges, seed: int, read: Callable[[Any], Array]) -> None:
        self.actions, self.read = actions, read
        stream = np.random.SFC64(np.random.SeedSequence(seed, spawn_key=(5,)))
        self.random = np.random.Generator(stream)
        self.has_terminated = self.was_truncated = False
        self.observations: list[Array] = []

    def start(self, obs: Any, info: Any) -> Any:
        actions = self.actions
        self.observations.append(self.read(obs))
        if isinstance(actions, Choices):
            return pick(actions, self.random.random(), mask_in(obs, info))
        return actions.decode(self.random.uniform(actions.low, actions.high))

    def step(self, obs: Any, reward: Any, terminated: Any, truncated: Any, info: Any) -> Any:
        self.has_terminated |= bool(terminated)
        self.was_truncated |= bool(truncated)
        return None if terminated or truncated else self.start(obs, info)


def _rounds(env: Any, wanderer: _Wanderer, steps: int, seed: int) -> Iterator[int]:
    """Yield after each step how many each stream has taken."""
    if vectors.is_vector(env):
        return _take_in_streams(env, wanderer, steps, seed)
    return _take(Interface(env, wanderer.actions), wanderer, steps, seed)


def _take(env: Interface, wanderer: _Wanderer, steps: int, seed: int) -> Iterator[int]:
    over = True
    for t in _with_bar(range(steps)):
        if over:
            action = wanderer.start(*env.reset(None if t else seed))
        outcome = env.step(action)
        action, over = wanderer.step(*outcome), outcome[2] or outcome[3]
        yield t + 1


def _take_in_streams(envs: Any, wanderer: _Wanderer, steps: int, seed: int) -> Iterator[int]:
    count = vectors.Vector(envs).count
    rounds = vectors.play(envs, [wanderer] * count, seed)
    for t in _with_bar(range(1 + max(steps // count, _LEAST_DEPTH))):
        next(rounds)
        yield t


def pick(actions: Choices, uniform: float, mask: Any) -> Any:
    """Return the allowed action that a number in [0, 1) falls on."""
    index = int(uniform * actions.count)
    if mask is not None:
        allowed = np.flatnonzero(joint := flags(actions, mask))
        if joint.size > actions.count or not len(allowed):
            raise ValueError(
                f"The action mask is {checks.show(mask)}. Have the environment give a flag for "
                f"each of the {actions.count} actions, at least one of them set."
            )
        index = int(allowed[int(uniform * len(allowed))])
    return index + actions.start[0] if actions.kind == "discrete" else actions.decode(index)
