"""π(·|s) in one state, built from the actor's linear outputs there.

Gradients are taken with respect to those outputs; `equations.weight_gradient` carries them to θ.
An action is held in the policy's own terms: an index, or a point with the bounds at ±1.
"""

from typing import Any

import numpy as np

from pgfast.reference import equations as eq
from pgfast.reference.equations import Array, Mask
from pgfast.spaces import Ranges


class Softmax:
    """π(a) ∝ exp h(a) over the allowed actions (13.2)."""

    def __init__(self, actions: Any, preferences: Array, allowed: Mask, floor: float) -> None:
        if not allowed.any():
            raise ValueError("The mask allows no action.")
        self.actions, self.allowed = actions, allowed
        self.h = np.where(allowed, preferences, -np.inf)
        odds = np.maximum(np.exp(self.h - self.h.max()), floor * allowed)
        self.pi: Array = odds / odds.sum()

    def pick(self, mark: float) -> int:
        """The action that a uniform random number stands for."""
        cumulative = np.cumsum(self.pi)
        return int(np.count_nonzero(cumulative <= mark * cumulative[-1]))

    def draw(self, rng: np.random.Generator) -> int:
        return self.pick(rng.random())

    def draw_uniformly(self, rng: np.random.Generator) -> tuple[int, float]:
        """An allowed action, and its probability."""
        allowed = np.flatnonzero(self.allowed)
        return int(allowed[int(rng.random() * len(allowed))]), 1 / len(allowed)

    def greedy(self) -> int:
        return int(self.h.argmax())

    def probability(self, action: int) -> float:
        return float(self.pi[action])

    def score(self, action: int) -> Array:
        """∂ ln π(A)/∂h = e_A − π (13.9)."""
        return np.where(np.arange(len(self.pi)) == action, 1 - self.pi, -self.pi)

    def leaning(self, action: int) -> float:
        return float(self.pi[action] - self.pi @ self.pi)

    def entropy_gradient(self) -> Array:
        """∂H/∂h = −π (ln π + H), with 0 ln 0 = 0."""
        log_pi = np.log(np.where(self.pi > 0, self.pi, 1.0))
        return -self.pi * (log_pi - float(self.pi @ log_pi))

    def decode(self, action: int) -> Any:
        decoded = self.actions.decode(action)
        return int(decoded) if self.actions.kind == "discrete" else decoded

    def encode(self, action: Any) -> Any:
        return self.actions.encode(self.actions.flatten(action))


class EpsilonGreedy(Softmax):
    """The allowed actions share the chance ε, and the best of them share the rest."""

    def __init__(self, actions: Any, q: Array, allowed: Mask, epsilon: float) -> None:
        super().__init__(actions, q, allowed, 0)
        self.best = self.h == self.h.max()
        self.pi = (1 - epsilon) * self.best / self.best.sum() + epsilon * allowed / allowed.sum()


class Gaussian:
    """A = μ + σε, with μ and s = ln σ linear (13.19). ±inf stands for all that clips to a bound."""

    def __init__(self, actions: Ranges, outputs: Array, log_sd_range: tuple[float, float]) -> None:
        self.actions, self.low, self.high = actions, actions.low.ravel(), actions.high.ravel()
        self.centre, self.half = (self.high + self.low) / 2, (self.high - self.low) / 2
        self.mean, self.s = np.split(outputs, 2)
        self.sd = np.exp(self.s.clip(*log_sd_range))

    def draw(self, rng: np.random.Generator) -> Array:
        u1, u2 = rng.random((len(self.mean), 2)).T
        action: Array = self.mean + self.sd * np.sqrt(-2 * np.log(1 - u1)) * np.cos(2 * np.pi * u2)
        return action

    def draw_uniformly(self, rng: np.random.Generator) -> tuple[Array, float]:
        """A point of the Box, and its density."""
        return 2 * rng.random(len(self.mean)) - 1, float(1 / np.prod(2 * self.half))

    def greedy(self) -> Array:
        return self.mean

    def probability(self, action: Array) -> float:
        """The density in the Box's units; a component at a bound counts with its tail's mass."""
        density = np.vectorize(eq.normal_density)((action.clip(-1, 1) - self.mean) / self.sd)
        tail = np.vectorize(eq.normal_tail)(self._distance_to_bound(action))
        return float(np.where(abs(action) < 1, density / (self.sd * self.half), tail).prod())

    def surprise(self, action: Array) -> tuple[Array, Array]:
        """ε and ε² − 1, or for a tail their means over it."""
        tail, z = np.isinf(action), self._distance_to_bound(action)
        hazard = np.vectorize(eq.normal_hazard)(z)
        noise = np.where(tail, np.sign(action) * hazard, (action - self.mean) / self.sd)
        return noise, np.where(tail, z * hazard, noise**2 - 1)

    def score(self, action: Array) -> Array:
        """∂ ln π/∂(μ, s) = (ε/σ, ε² − 1)."""
        noise, excess = self.surprise(action)
        return np.concatenate([noise / self.sd, excess])

    def leaning(self, action: Array) -> float:
        """Away from the middle of the range, and toward its own mean."""
        noise = self.surprise(action)[0].clip(-10, 10)
        return float(np.sum(noise * self.mean.clip(-1, 1) + (1 - noise**2) / 4))

    def entropy_gradient(self) -> Array:
        """∂H/∂(μ, s) = (0, 1)."""
        gradient: Array = np.repeat([0.0, 1.0], len(self.mean))
        return gradient

    def decode(self, action: Array) -> Any:
        return self.actions.decode(np.clip(self.centre + self.half * action, self.low, self.high))

    def encode(self, action: Any) -> Array:
        point = np.array(self.actions.flatten(action), float).ravel()
        bounds = [point <= self.low, point >= self.high]
        return np.select(bounds, [-np.inf, np.inf], (point - self.centre) / self.half)

    def _distance_to_bound(self, action: Array) -> Array:
        """How many σ the bound on the action's side lies beyond μ."""
        distance: Array = (1 - np.sign(action) * self.mean) / self.sd
        return distance
