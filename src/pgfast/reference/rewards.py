"""What the auto rule makes of rewards."""

import math
from typing import NamedTuple, Self

from pgfast.reference.endings import HEARING, Endings
from pgfast.reference.equations import Transition, checked
from pgfast.settings import ESTIMATORS, Settings

BELIEF = 10  # a number may beat all earlier ones by this factor
LOUDEST = 6  # spreads: so large a constant already decides a choice


def running_mean(mean: float, number: float, count: int) -> float:
    """The plain mean of the first 10,000 numbers, which then forgets at that rate."""
    return mean + max(1 / count, 1e-4) * (number - mean)


class Rewards(NamedTuple):
    """Tames a wild reward, and finds the level of the values unless it was given."""

    record: float = 0.0  # of a reward's distance from the mean
    mean: float = 0.0
    spread: float = 0.0  # the mean distance
    widest: float = 0.0  # the largest spread so far
    best: float = 0.0  # the largest mean since the latest setback
    hazard: float = 0.0  # the mean of 1 − γ, where γ is 0 at termination
    endings: Endings = Endings()
    excess: float = 0.0  # the part of the mean that is taken out, though lengths vary
    level: float = 0.0
    lead: float = 0.0  # the level of the reward rate

    @property
    def doubt(self) -> float:
        """The share of steps that must explore, while most of the mean is taken out on trust."""
        return self.endings.doubt if 2 * abs(self.excess) > abs(self.mean) else 0

    def receive(
        self, s: Settings, t: Transition, count: int, age: int, hope: float
    ) -> tuple[Self, Transition]:
        """The critic never sees the level. It is paid each reward less the level's share of it."""
        reward = checked(t.reward)
        if count > 1 and abs(reward - self.mean) > BELIEF * self.record:
            reward = self.mean + math.copysign(self.record, reward - self.mean)
        # Nothing tells whether the first reward is wild, so the second takes its place.
        mean = running_mean(self.mean, reward, count) if count > 2 else reward
        r = self._replace(
            record=max(abs(t.reward - self.mean), (1 - 1 / count) * self.record),
            mean=mean,
            spread=running_mean(self.spread, abs(reward - mean), count),
        )
        constant = not r.spread and count > 100  # such a cost gives no unit but itself
        r = r._replace(widest=max(r.widest, -mean if constant else r.spread))
        if s.initial_value is None and s.average_reward:
            lead = mean + 2 * r._bonus(hope, age)
            r = r._replace(lead=max(lead, r.lead) if count > 2 else lead)
        elif s.initial_value is None:
            r, t = r._timed(s, t)
            has_ended = self.endings.shortest < math.inf
            r, charge = r._levelled(s, t, r._bonus(hope, age), count, has_ended)
            reward -= charge
        return r, t._replace(reward=reward)

    def compared(self, usual_error: float, largest_error: float) -> tuple[Self, bool]:
        """Whether the mean has fallen by more than noise or a few rare events explain."""
        fallen = self.best - self.mean > 0.4 * max(usual_error, self.spread) + 1e-3 * largest_error
        return self._replace(best=self.mean if fallen else max(self.best, self.mean)), fallen

    def _bonus(self, hope: float, age: int) -> float:
        """How much more than the mean reward the untried is hoped to pay at each step."""
        cost = max(-self.mean, 0)
        saving = min(cost / 2 if self.spread else cost, 10 * self.widest / (1 + age / 1000))
        bonus = hope * self.spread + saving * (self.endings.shortest == math.inf)
        return min(bonus, cost) if cost else bonus

    def _timed(self, s: Settings, t: Transition) -> tuple[Self, Transition]:
        e = self.endings.watch(t, with_draws=self._is_unsure())
        r = self._replace(endings=e, excess=0.0)
        if r._is_unsure() and (s.actor_step or ESTIMATORS[s.estimator].greedy):
            # A large constant is heard at first, in case it matters. One within a spread stays.
            heard = LOUDEST * r.widest / (1 + (e.terminations / (2 * HEARING)) ** 2)
            heard = max(heard, r.spread * (r.spread / max(abs(r.mean), r.spread)))
            r = r._replace(excess=r.mean - min(max(r.mean, -heard), heard))
        if s.discount == 1 and e.shortest == math.inf:  # no known way out keeps the values finite
            t = t._replace(leak=1 / max(e.longest, 100))
        return r, t

    def _is_unsure(self) -> bool:
        return self.spread > 0 and self.endings.lengths_vary and not self.endings.has_say

    def _levelled(
        self, s: Settings, t: Transition, bonus: float, count: int, has_ended: bool
    ) -> tuple[Self, float]:
        """With the new level, and the part of the reward that it accounts for."""
        fading = 1 - s.discount + t.leak
        lost = 1 if t.state_next is None else fading
        hazard = running_mean(self.hazard, lost or 1e-3, count)
        horizon = 1 / hazard
        if self.excess:
            heard = max(self.mean - self.excess, 0) * horizon
            level, charge = self.excess * horizon + heard, self.excess + lost * heard
        elif self.endings.lengths_vary:
            over = t.state_next is None or t.truncated
            level = max(self.level, 0, self.mean * horizon if over else 0)
            charge = lost * level
        else:
            level = (self.mean + bonus) * horizon
            # The first way out is not charged for the hope that it ends: its length may be chance.
            charge = self.mean + (lost if has_ended else fading) * bonus * horizon
        return self._replace(hazard=hazard, level=level), charge
