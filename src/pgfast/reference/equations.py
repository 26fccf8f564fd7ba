"""The terms and the small equations that all algorithms share.

Throughout the reference, numbers in brackets are equations of Sutton & Barto, second edition. A
name that ends in ``_t`` belongs to the state S, and one in ``_next`` to its successor S′.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from pgfast.errors import DivergenceError

Array = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]
Numbers = TypeVar("Numbers", float, Array)


class State(NamedTuple):
    """An observation, its x(s) or its matrix of x(s, a), and the actions allowed."""

    obs: Any
    x: Array
    allowed: Mask
    critic_x: Array | None = None  # if the critic has features of its own

    @property
    def value_features(self) -> Array:
        """∇v(s): the features, or the mean of the allowed rows."""
        if self.critic_x is not None:
            return self.critic_x
        return self.x if self.x.ndim == 1 else self.x[self.allowed].mean(axis=0)


class Transition(NamedTuple):
    """S, A, R and S′, which is None if it is terminal."""

    state: State
    action: Any
    reward: float
    state_next: State | None
    truncated: bool = False
    emphasis: float = 1.0  # I, which is γᵗ or 1
    ratio: float = 1.0  # ρ, the importance weight
    online: bool = False  # it is part of the running episode, and so has traces
    mark: float = 0.0  # the uniform random number that will draw a discrete A′
    length: int = 1  # of the episode so far, with this step
    leaning: float = 0.0  # how much further than expected A went the way that the policy leans
    leak: float = 0.0  # what the step rule takes off γ
    off_policy: bool = False  # another policy chose the action
    chosen: Any = None  # and in the running episode A′ too
    along: Array | None = None  # x in each feature's own unit, divided by that once more
    norms: tuple[float, float, float] | None = None  # then its product with x, ‖x‖² and ‖x′‖²

    @property
    def direction(self) -> Array:
        """What stands for x in a step of the weights."""
        return self.state.x if self.along is None else self.along


def checked(numbers: Numbers) -> Numbers:
    """The numbers, unless one of them shows that learning has diverged."""
    if not np.all(np.abs(numbers) <= 1e150):
        raise DivergenceError("Learning has diverged. Lower the step sizes.")
    return numbers


def weight_gradient(x: Array, output_gradient: Array) -> Array:
    """The chain rule through the linear outputs ``x @ weights``.

    This is x ⊗ d for a feature vector, and Σ_a d(a) x(s, a) for a matrix with a row per action.
    """
    return np.outer(x, output_gradient) if x.ndim == 1 else output_gradient @ x


def normal_tail(z: float) -> float:
    """Q(z), the probability that a standard normal variable exceeds z."""
    return math.erfc(z / math.sqrt(2)) / 2


def normal_density(z: float) -> float:
    """φ(z)."""
    return math.exp(-z * z / 2) / math.sqrt(2 * math.pi)


def normal_hazard(z: float) -> float:
    """φ(z)/Q(z), which is the mean of a standard normal variable that exceeds z."""
    if z < 30:
        return normal_density(z) / normal_tail(z)
    # Both underflow further out, where a few terms of the continued fraction are exact.
    return z + 1 / (z + 2 / (z + 3 / (z + 4 / (z + 5 / (z + 6 / z)))))


def discounted_returns(rewards: Sequence[float], gamma: float, v_last: float) -> list[float]:
    """G_t = R_{t+1} + γ G_{t+1} (3.9), where the return after the last reward is `v_last`."""
    returns = [v_last]
    for reward in reversed(rewards):
        returns.append(reward + gamma * returns[-1])
    return returns[:0:-1]
