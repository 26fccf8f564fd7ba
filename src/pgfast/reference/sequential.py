"""Least squares for tasks with a future: a natural actor-critic that learns a batch at a time."""

import math
from typing import Any, NamedTuple

import numpy as np

from pgfast.reference.endings import Endings, Loudness
from pgfast.reference.equations import Array
from pgfast.reference.ridge import REACH, Covariance, Ridge
from pgfast.settings import EXPLORE

CRITIC_RIDGE, FARSIGHT, MOST_GAMMA = 0.01, 3, 0.999
ACTOR_RIDGE, KL, MOST_KL, YOUTH, OLDEST, SIZE_MEMORY = 0.003, 0.04, 0.2, 90, 1000, 30_000
WIDEST_GAP, LEAST_SD, MOST_SD, FINE_SD, FINE_COST = 10, 1e-3, 0.5, 0.1, 0.1
LEAST_SD_STEP, FULL_SD_STEP = 0.3, 1500
SLOW, RICH, MOST_HASTE = 0.1, 512, 1.75


class Dials(NamedTuple):
    """The settings. Steps and exploration are multiples of their defaults."""

    gamma: float
    lam: float
    offset: float
    actor: float
    critic: float
    reward: float
    exploration: float
    average_reward: bool


class Row(NamedTuple):
    """A transition, or a batch of them as arrays. A terminal state has the features 0."""

    x: Any
    x_next: Any
    goes_on: Any  # S′ is not terminal
    follows: Any  # S is the last row's S′
    taken: Any  # the features that the actor learns from
    score: Any  # ∇ln π with respect to the outputs; for a Gaussian, ε and then ε² − 1
    outputs: Any  # a Gaussian's μ and ln σ, or the widest gap between preferences
    reward: Any
    ratio: Any
    emphasis: Any


def lambda_errors(b: Row, errors: Array, decay: float, weights: Any = 1.0) -> Array:
    """Each row's λ-return less its value (12.10), from the TD errors."""
    sums, weights = errors.copy(), np.broadcast_to(weights, len(errors))
    for t in reversed(range(len(sums))):
        if t + 1 < len(sums) and b.follows[t + 1]:
            sums[t] += decay * sums[t + 1]
        sums[t] *= weights[t]
    return sums


def fitted_values(
    b: Row, covariance: Covariance, d: Dials, rewards: Any, offset: float, old: Array
) -> tuple[Array, Array]:
    """The w that fits the batch's λ-returns, and the advantages under it."""

    def td_errors(w: Array) -> Array:
        errors: Array = rewards + d.gamma * b.goes_on * (b.x_next @ w + offset) - b.x @ w - offset
        return errors

    w, ridge, batches = old, covariance.ridge, covariance.count / len(b.x)
    decay = d.gamma * (1 - (1 - d.lam) / FARSIGHT)
    for _ in range((2 if covariance.full else 6) if d.critic else 0):
        errors = lambda_errors(b, td_errors(w), decay, np.minimum(b.ratio, 1))
        moved = b.x @ (w - old)
        if covariance.full:
            w = old + covariance.solve((errors + moved) @ b.x, CRITIC_RIDGE)
            continue
        gradient = (errors - (batches - 1) * moved) @ b.x  # then the best step along it
        step = covariance.solve(gradient, CRITIC_RIDGE)
        curvature = batches * np.sum((b.x @ step) ** 2)
        curvature += CRITIC_RIDGE * ridge.length * step @ ridge.matrix() @ step
        w = w + step * (step @ gradient / curvature if curvature > 1e-280 else 0)
    return w, lambda_errors(b, td_errors(w), d.gamma * d.lam)


class Critic:
    """v by least squares."""

    def __init__(self, size: int) -> None:
        self.per_step: Array = np.zeros(size)
        self.mean_reward = 0.0
        self.endings, self.loudness = Endings(), Loudness()

    @property
    def in_doubt(self) -> bool:
        """Whether the agent would be learning the wrong thing, if it did have a say."""
        return self.loudness.magnification(self.endings) > 2

    def fit(
        self, b: Row, covariance: Covariance, d: Dials, w: Array, rate: float
    ) -> tuple[Array, float, Array, float]:
        """The new w and reward rate, the advantages, and how well the policy does."""
        if d.average_reward:
            errors = np.minimum(b.ratio, 1) * (b.reward - rate + (b.x_next - b.x) @ w)
            rate += errors.sum() * min(d.reward / covariance.count, 1 / len(errors))
        elif self.endings.shortest == math.inf:
            d = d._replace(gamma=min(d.gamma, MOST_GAMMA))
        w, advantages = fitted_values(b, covariance, d, b.reward - rate, d.offset, w)
        showing = rate if d.average_reward else float(np.mean(b.x @ w + advantages))
        if not (d.average_reward or self.endings.has_say):  # a constant reward may be only noise
            self.mean_reward += (b.reward - self.mean_reward).sum() / covariance.count
            self.per_step, noise = fitted_values(b, covariance, d, 1.0, 0.0, self.per_step)
            noise *= self.mean_reward
            advantages = self.loudness.blend(self.endings, advantages - noise, noise)
        return w, rate, advantages, showing


class Actor:
    """Steps along the natural gradient, with the features' covariance as the Fisher matrix."""

    def __init__(self) -> None:
        self.steps = self.age = self.size = self.peak = 0.0
        self.earlier: Any = 0.0
        self.centre: Any = 0.0  # the mean of the rows that are in the covariance

    @property
    def youth(self) -> float:
        return 1 / (1 + self.age / YOUTH)

    def step_size(self, size: float, share: float, rows: int) -> float:
        """The one that gives a set KL on average, from the KL of a unit step."""
        self.steps, self.age = self.steps + 1, min(self.age + share, OLDEST)
        rate = max(4 / (self.steps + 3), rows / SIZE_MEMORY)
        self.size += rate * (size - self.size)
        self.peak = max(size, (1 - rate) * self.peak)
        if self.size <= 1e-280:
            return 0.0
        return math.sqrt(min(KL * share * self.youth / self.size, MOST_KL / self.peak))

    def improve(
        self,
        b: Row,
        covariance: Covariance,
        theta: Array,
        advantages: Array,
        pace: tuple[float, float, bool],
    ) -> Array:
        """The new θ. `pace` is the step's multiple, the batch's share, and `afresh`."""
        (multiple, share, afresh), count, gaussian = pace, len(b.x), b.outputs.ndim == 2
        weights = b.emphasis * np.minimum(b.ratio, math.sqrt(count)) / count
        signal = weights * (advantages - advantages.mean())
        scores = np.split(b.score, 1 + gaussian, axis=1)
        gradient = b.taken.T @ (signal[:, None] * scores[0])
        direction = covariance.solve(covariance.count * gradient, ACTOR_RIDGE * covariance.count)
        metric = (
            covariance.sums / covariance.count if covariance.full else b.taken.T @ b.taken / count
        )
        size = float(np.sum(direction * (metric @ direction))) / 2
        if not gaussian:
            widest, gap = 1 if afresh else WIDEST_GAP, b.outputs.clip(0, REACH * WIDEST_GAP).mean()
            step = 2 * multiple * self.step_size(size, share, count)
            keep: float = min(1, widest / max(gap, 1e-9))
            return keep * theta + step * direction.reshape(theta.shape)

        means, log_sds = np.split(b.outputs, 2, axis=1)
        mean, log_sd = means.clip(-REACH, REACH).mean(axis=0), log_sds.mean(axis=0)
        persistence = np.where(abs(mean) <= 1, np.sum(direction * self.earlier, axis=0), 0)
        sd, is_fine = math.sqrt(count * signal @ signal), log_sd < math.log(FINE_SD)
        widening = signal @ scores[1] / 2 + persistence + FINE_COST * sd * is_fine
        widening *= np.clip(direction.size / FULL_SD_STEP, LEAST_SD_STEP, 1)
        self.earlier = gradient / (sd or math.inf)
        step = multiple * self.step_size(size + widening @ widening, share, count)
        wanted = log_sd + (math.inf if afresh else step * widening)
        wanted = np.clip(wanted, math.log(LEAST_SD), math.log(MOST_SD))
        self.centre = self.centre + (b.x - self.centre).sum(axis=0) / covariance.count
        level = covariance.solve(self.centre, CRITIC_RIDGE)  # the weights that predict 1
        level /= level @ self.centre or math.inf
        shifts = np.concatenate([mean.clip(-1, 1) - mean, wanted - log_sd])
        moves = np.hstack([step * np.exp(log_sd) * direction, 0 * direction])
        new: Array = theta + moves + np.outer(level, shifts)
        return new


class Showing:
    """How well the policy has done, batch by batch."""

    def __init__(self) -> None:
        self.batches, self.first, self.last, self.usual, self.jitter = 0, 0.0, 0.0, 0.0, 0.0
        self.drop = self.evidence = 0.0

    def is_setback(self, value: float) -> bool:
        """Whether it has lost half of its gains, for longer than chance would explain."""
        drop, setback = self.usual - value, False
        if self.batches > 8 and drop > max(self.usual - self.first, 4 * self.jitter, self.drop) / 2:
            self.drop = max(self.drop, drop)
            self.evidence += drop / max(drop, 5 * self.jitter)
            setback = self.evidence >= 4
            if not setback:
                return False
        self.drop = self.evidence = 0.0
        if setback or not self.batches:
            self.batches, self.first, self.last = 0, value, value
        self.batches += 1
        self.usual += (value - self.usual) / min(self.batches, 64)
        self.jitter += (abs(value - self.last) - self.jitter) / min(self.batches, 64)
        self.last = value
        return setback


class Sequential:
    """Gathers rows until a batch is complete, which comes sooner in a young agent."""

    def __init__(self, states: Ridge, taken: Ridge) -> None:
        self.size = len(states.mean)
        self.states, self.taken = (Covariance(r, self.size <= 640) for r in (states, taken))
        self.critic, self.actor, self.showing = Critic(self.size), Actor(), Showing()
        self.rows: list[Row] = []
        self.age, self.endings, self.horizon = 0, 0.0, 1.0
        self.moved = self.spread = 0.0

    @property
    def full_batch(self) -> float:
        return min(4 * (self.size + self.horizon), 1024)

    @property
    def exploring(self) -> float:
        """The share of steps that try another action."""
        return max(EXPLORE / self.horizon, self.critic.endings.doubt * self.critic.in_doubt)

    @property
    def haste(self) -> float:
        """The power of λ for one step: greater for fast states, many features and a young agent."""
        speed = self.moved / self.spread if self.spread > 1e-280 else 1
        haste = min(max(speed / SLOW, 1) * math.sqrt(min(self.size / RICH, 1)), MOST_HASTE)
        return haste * math.sqrt(self.actor.youth)

    def add(self, row: Row, ends: bool, gamma: float) -> bool:
        """Take in a row. True if the weights should be written."""
        self.rows.append(row)
        self.age += 1
        ridge = self.states.ridge
        units = np.where(ridge.unit > 1e-140, ridge.unit, math.inf)
        here, there = row.goes_on * (np.array([row.x, row.x_next]) - ridge.mean) / units
        self.moved += (there - here) @ (there - here)
        self.spread += there @ there + here @ here
        self.endings += 1 if ends else max(1 - gamma, 1 / 256)
        return len(self.rows) >= min(max(self.age / 8, 8 * self.horizon, 16), self.full_batch)

    def write(
        self, theta: Array, w: Array, rate: float, d: Dials, rewards_vary: bool
    ) -> tuple[Array, Array, float]:
        """The new θ, w and reward rate."""
        b, self.rows = Row(*map(np.array, zip(*self.rows, strict=True))), []
        share = min(len(b.x) / self.full_batch, 1)
        self.states.add(b.x)
        self.taken.add(b.taken)
        d = d._replace(lam=d.lam**self.haste)
        w, rate, advantages, showing = self.critic.fit(b, self.states, d, w, rate)
        afresh = self.showing.is_setback(showing)
        endings = self.critic.endings
        if endings.has_say and self.critic.in_doubt:
            afresh, self.critic.loudness.constant = True, 0.0
        if afresh:
            self.actor.steps = self.actor.age = 0.0
        if d.actor and (rewards_vary or endings.lengths_vary):
            theta = self.actor.improve(b, self.taken, theta, advantages, (d.actor, share, afresh))
        keep = 0.6 ** (share * min(d.critic or 1, 50))
        self.horizon, self.endings = self.states.count / self.endings, keep * self.endings
        self.moved, self.spread = keep * self.moved, keep * self.spread
        self.states.fade(keep)
        self.taken.fade(keep)
        return theta, w, rate
