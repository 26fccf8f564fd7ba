"""The step rules: how far an error moves the weights. A rule is a value, and never changes.

docs/defaults.md states the auto rule and gives the reason for each part.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from pgfast.reference.equations import State, Transition
from pgfast.reference.rewards import BELIEF, Rewards, running_mean
from pgfast.settings import Settings


@dataclass(frozen=True)
class ConstantRule:
    """The textbook's: the steps are as given."""

    features: Any
    actions: Any

    limit = gap = math.inf  # on the actor's signal, and between preferences
    level = 0.0  # what it adds to every value, and has taken out of the rewards
    share = 1.0  # of a step that each feature takes
    lead = 0.0  # what it has added to the reward rate

    def size_up(self, s: Settings, t: Transition) -> tuple[Self, Transition]:
        """The rule once it has seen a transition, and the transition as it is to be learned."""
        return self, t

    def temper(self, s: Settings, t: Transition, delta: float) -> tuple[Self, float]:
        """The rule once it has seen δ, and δ as far as it is to be believed."""
        return self, delta

    def actor_step(self, s: Settings) -> float:
        return s.actor_step

    def critic_step(self, s: Settings) -> float:
        return s.critic_step

    def reward_step(self, s: Settings) -> float:
        return s.reward_step

    def entropy(self, s: Settings) -> float:
        return s.entropy


@dataclass(frozen=True)
class AutoRule:
    """Frees the steps of the units of rewards and features."""

    features: Any
    actions: Any
    rewards: Rewards = field(default_factory=Rewards)
    count: int = 0
    age: int = 0  # the steps since the latest setback
    size: float = 0.0  # the running mean of |δ|
    peak: float = 0.0  # its record, which fades slowly
    ends: float = 0.0  # the running mean of 1 − γ, where γ is 0 as an episode ends
    usual_gap: float = math.inf
    ratio_record: float = 1.0
    norm_record: float = 0.0  # of ‖x‖²
    usual_norm: float = 0.0

    # For the transition under way.
    youth: float = 1.0
    scale: float = 0.0
    error_size: float = 0.0
    share: float = 0.0  # 1 / ‖x‖², or less
    breadth: float = 1.0  # √n for n active features
    trust: float = 1.0
    ratio: float = 1.0
    ripeness: float = 1.0  # from 0 up to 1, over the first few hundred horizons

    @property
    def level(self) -> float:
        return self.rewards.level

    @property
    def lead(self) -> float:
        return self.rewards.lead

    @property
    def limit(self) -> float:
        return 100 * self.scale

    @property
    def firmness(self) -> float:
        """Just after a setback, the policy may have only this share of its usual sharpness."""
        return min(self.age / 1000, 1) if self.age < self.count else 1

    @property
    def least_log_sd(self) -> float:
        """To which a Gaussian is pulled back."""
        doubt = self.rewards.doubt
        return max(-6 * self.firmness, math.log(doubt / 3) / 2 if doubt else -math.inf)

    @property
    def gap(self) -> float:
        return self.usual_gap * self.firmness if self.usual_gap < math.inf else math.inf

    def size_up(self, s: Settings, t: Transition) -> tuple[Self, Transition]:
        scale = max(1.4 * self.size, self.peak / 10)
        r = replace(self, count=self.count + 1, scale=scale, error_size=self.size)
        r = replace(r, age=r.age + 1, youth=1 / (1 + (r.age + 1) / 30_000))._with_features(t)
        if r.actions is not None and not s.episodic:
            rewards, t = r.rewards.receive(s, t, r.count, r.age, 1.5 * r.youth / r.breadth**2)
            rewards, fallen = rewards.compared(r.size, r.peak)
            r = replace(r, rewards=rewards, age=0 if fallen and r.age > 1000 else r.age)
            r = r._timed(s, t)
        ratio = min(t.ratio, BELIEF * r.ratio_record)
        r = replace(r, ratio=ratio, ratio_record=max(r.ratio_record, t.ratio))
        return r, t._replace(ratio=ratio)

    def _with_features(self, t: Transition) -> Self:
        norm, size, size_next = t.norms or (_norm(t.state), 0, _norm(t.state_next))
        size = max(size, norm)
        active = np.count_nonzero(t.state.x) if self.features._is_sparse else math.inf
        larger = max(size, size_next, 1e-300)
        usual = max(min(norm, self.norm_record), (1 - 1e-4) * self.usual_norm)
        return replace(
            self,
            trust=min(1, BELIEF**2 * self.norm_record / larger) if self.norm_record else 1,
            share=1 / max(size, usual) if max(size, usual) > 1e-150 else 0,
            breadth=math.sqrt(np.clip(active, 1, 32)),
            usual_norm=usual,
            norm_record=max(norm, (1 - 1 / self.count) * self.norm_record),
        )

    def _timed(self, s: Settings, t: Transition) -> Self:
        """Exploration is measured in horizons, which the end of an episode cuts short."""
        over, leak = t.state_next is None or t.truncated, 1 - s.discount or 1e-3
        ends = running_mean(self.ends, 1 if over else leak, self.count)
        if s.continuous:
            return replace(self, ends=ends, ripeness=min(self.age * max(ends, 0.01) / 300, 1))
        if not self.features._is_sparse or (not over and self.count > 1):
            return replace(self, ends=ends)
        trying = max(0.02 * ends, 2 * self.rewards.doubt)
        return replace(self, ends=ends, usual_gap=math.log(self.actions.count / trying))

    def temper(self, s: Settings, t: Transition, delta: float) -> tuple[Self, float]:
        delta *= self.trust
        size = abs(delta if s.learns_q else t.ratio * delta)
        peak = max(abs(delta), (1 - 0.25 * max(1 / self.count, 1e-5)) * self.peak)
        if self.actions is not None and not s.learns_q and self.scale:
            delta = min(max(delta, -self.limit), self.limit)
        return replace(self, peak=peak, size=running_mean(self.size, size, self.count)), delta

    def pace(self, s: Settings) -> float:
        """The actor's step for a signal that is not in the rewards' unit."""
        return s.actor_step * self.share * (1 + 3 * self.youth) / 4

    def actor_step(self, s: Settings) -> float:
        return self.pace(s) / self.scale if self.scale else 0.0

    def critic_step(self, s: Settings) -> float:
        excess = 1 if s.learns_q else max(1, self.ratio * min(s.critic_step, 1))
        return s.critic_step * self.share / excess

    def reward_step(self, s: Settings) -> float:
        capped = self.ratio / max(1, self.ratio * min(s.reward_step, 1))
        return s.reward_step * (1 if s.learns_q else capped)

    def entropy(self, s: Settings) -> float:
        return s.entropy * self.error_size


def _norm(state: State | None) -> float:
    """‖x‖², or the largest of the rows'."""
    return 0.0 if state is None else float(np.max(np.sum(state.x**2, axis=-1)))


RULES = {"constant": ConstantRule, "auto": AutoRule}
