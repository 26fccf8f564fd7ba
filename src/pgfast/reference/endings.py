"""Whether the agent has a say in when episodes end. Only then does a constant reward matter."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from pgfast.reference.equations import Array, Transition

PROOF, HEARING, SPREAD_MEMORY = 4, 100, 64


class Endings(NamedTuple):
    """Tests whether terminations go with how recent draws leant, or lengths have a trend."""

    longest: int = 0
    shortest: float = math.inf  # of the episodes that terminated
    has_say: bool = False
    steps: int = 0
    terminations: int = 0
    trace: float = 0.0  # of this episode's recent leanings
    link: float = 0.0  # how that went with its ending
    episodes: int = 0
    usual: float = 0.0  # the mean root of their lengths
    totals: Any = 0.0  # of the evidence from links, from last draws and from a trend
    squares: Any = 0.0

    @property
    def lengths_vary(self) -> bool:
        return self.shortest < self.longest

    @property
    def doubt(self) -> float:
        """The share of steps that must try another action, since only those can show a say."""
        return 1.5 / math.sqrt(max(self.terminations, HEARING))

    def watch(self, t: Transition, with_draws: bool = True) -> Self:
        terminated, on_policy = t.state_next is None, t.online and not t.off_policy
        e = self._replace(trace=0.0, link=0.0) if t.length == 1 else self
        if with_draws and on_policy:
            e = e._replace(steps=e.steps + 1, terminations=e.terminations + terminated)
            hazard = e.terminations / e.steps
            trace = (1 - hazard) * e.trace + t.leaning
            surprise, last = terminated - hazard, np.array([0, t.leaning, 0])
            e = e._replace(
                trace=trace,
                link=e.link + trace * surprise,
                totals=e.totals + last * surprise,
                squares=e.squares + last**2 * (surprise**2 + hazard * (1 - hazard)) / 2,
            )
        known = t.length if t.online else 1  # a log's rows may come in any order
        shortest = min(e.shortest, known) if terminated else e.shortest
        e = e._replace(shortest=shortest, longest=max(e.longest, t.length))
        if not on_policy:  # nothing shows what another policy's draws had to do with it
            e = e._replace(has_say=e.has_say or e.lengths_vary)
        return e._weighed(t.length) if (terminated or t.truncated) and not e.has_say else e

    def _weighed(self, length: int) -> Self:
        episodes, surprise = self.episodes + 1, math.sqrt(length) - self.usual
        evidence = np.array([self.link, 0, surprise if episodes > 1 else 0])
        totals, squares = self.totals + evidence, self.squares + evidence**2
        return self._replace(
            episodes=episodes,
            usual=self.usual + surprise / episodes,
            totals=totals,
            squares=squares,
            has_say=self.lengths_vary and any(totals**2 > PROOF**2 * squares),
        )


class Loudness:
    """Keeps a constant reward from drowning the rest of a batch's advantages."""

    def __init__(self) -> None:
        self.batches, self.own, self.constant = 0, 0.0, 0.0

    def blend(self, endings: Endings, own: Array, constant: Array) -> Array:
        """The advantages, from the part that the mean reward causes and the rest."""
        if not endings.lengths_vary:
            return own
        self.batches += 1
        rate = 1 / min(self.batches, SPREAD_MEMORY)
        self.own += rate * (float(own.var()) - self.own)
        self.constant += rate * (float(constant.var()) - self.constant)
        return self.magnification(endings) * own + constant

    def magnification(self, endings: Endings) -> float:
        if self.own <= 1e-20 * self.constant or not endings.terminations:
            return 1
        return max(math.sqrt(self.constant / self.own) / (1 + HEARING / endings.terminations), 1)
