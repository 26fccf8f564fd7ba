"""What `Agent.for_env` chooses: features from the observation space."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from pgfast import checks
from pgfast.features import Dense, Features, HashedTiles, Nested, Tabular, Waves
from pgfast.random_play import lasts, play
from pgfast.runs import opened
from pgfast.settings import Settings, is_open, needs_steps
from pgfast.spaces import Choices, Ranges, actions_of, describe_actions, discrete_parts, require_fit
from pgfast.vectors import one_stream

AnyAgent = TypeVar("AnyAgent")
Array = NDArray[np.float64]

MOST_STATES = 2**17  # in a table over several discrete parts; beyond it, tiles generalise
FEW_INPUTS = 4
MOST_FOR_TILES = 6  # inputs; beyond it, least squares on waves learns better
QUICK_FIT = 384  # features, which least squares fits within a few milliseconds
WAVES_GAMMA = 0.995  # a least-squares critic can afford to look twice as far
LONG_EPISODE = 1000  # steps; where nothing ends one sooner, it looks that far
SHARPEST = 2  # radians that a wave may turn over the inputs' spread
MOST_INPUTS = 512  # the most that 128 tilings of 4 inputs cover
PLAY, BRIEF_PLAY = 1000, 100  # steps
PLACEHOLDER = 1e38  # a bound this large stands for none
REACH = 6  # standard deviations from the mean to the end of a measured range


def for_env(
    cls: Callable[..., AnyAgent], env: Any, seed: int | None, bounds: Any, **keywords: Any
) -> AnyAgent:
    """Do `Agent.for_env`."""
    features, actions = keywords.pop("features", None), keywords.pop("actions", None)
    if features is not None and bounds is not None:
        raise ValueError("bounds are for the features that for_env chooses. Give only one of them.")
    with opened(env) as task:
        env = one_stream(task)
        _space(env, "action_space")
        actions = actions_of(env) if actions is None else describe_actions(actions)
        require_fit(actions, env)
        settings = Settings.resolve(isinstance(actions, Ranges), seed=seed, **keywords)
        seed = settings.seed
        if features is None:
            inputs = Inputs(_without_mask(_space(env, "observation_space"), actions))
            if bounds is not None:
                features = inputs.tiles(*inputs.given_ranges(bounds), seed, settings.continuous)
            elif settings.estimator == "least_squares" or (
                is_open(keywords) and not needs_steps(keywords) and inputs.want_waves
            ):
                features = inputs.waves(seed, settings.continuous)
                if keywords.get("gamma") is None and not settings.average_reward:
                    # Where an agent can fall, so long a view would make it afraid to move.
                    is_long = lasts(task, actions, LONG_EPISODE, seed)
                    keywords["gamma"] = 1 - 1 / LONG_EPISODE if is_long else WAVES_GAMMA
            elif inputs.fit_a_table:
                features = inputs.table()
            else:
                low, high = _ranges(inputs, task, actions, seed)
                features = inputs.tiles(low, high, seed, settings.continuous)
    return cls(features, actions, seed=seed, **keywords)


def _ranges(inputs: "Inputs", env: Any, actions: Choices | Ranges, seed: int) -> Array:
    """Play at random: briefly, if that bears out all the declared bounds."""
    if (np.abs(inputs.declared) < PLACEHOLDER).all():
        ranges = inputs.ranges(play(env, actions, BRIEF_PLAY, seed, inputs.reader()))
        if (ranges == inputs.declared).all():
            return ranges
    return inputs.ranges(play(env, actions, PLAY, seed, inputs.reader()))


class Inputs:
    """An observation space as a flat list of numbers."""

    def __init__(self, space: spaces.Space[Any]) -> None:
        self.parts: list[spaces.Space[Any]] = []
        self.layout = self._lay_out(space)
        self.nested = isinstance(space, spaces.Dict) or (
            isinstance(space, spaces.Tuple)
            and not all(isinstance(part, spaces.Discrete) for part in space)
        )
        self.count = sum(map(_count, self.parts))
        if not 0 < self.count <= MOST_INPUTS:
            raise ValueError(
                f"The observation has {self.count:,} numbers, but for_env takes 1 to "
                f"{MOST_INPUTS}. Wrap the environment so that it gives a few meaningful numbers, "
                "or pass features= of your own, such as Dense. Linear features cannot learn from "
                "an image: for that, use a deep reinforcement learning library."
            )
        self.discrete = not any(isinstance(part, spaces.Box) for part in self.parts)

    def _lay_out(self, space: spaces.Space[Any]) -> Any:
        if isinstance(space, spaces.Dict):
            return {key: self._lay_out(part) for key, part in space.items()}
        if isinstance(space, spaces.Tuple):
            return [self._lay_out(part) for part in space]
        flat = spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary
        if not isinstance(space, flat):
            raise ValueError(
                f"The observation holds {checks.show(space)}, which is no fixed list of numbers. "
                "Wrap the environment so that it gives only numbers: Gymnasium's "
                "FilterObservation drops a part of a Dict."
            )
        self.parts.append(space)
        return _count(space)

    def _wrap(self, features: Features) -> Features:
        return Nested(features, self.layout) if self.nested else features

    def _sizes_and_starts(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        sizes, starts = zip(*(discrete_parts("A part", part) for part in self.parts), strict=True)
        return sum(sizes, ()), sum(starts, ())

    @property
    def fit_a_table(self) -> bool:
        """Whether each state can have a feature of its own."""
        return self.discrete and (
            self.count == 1 or math.prod(self._sizes_and_starts()[0]) <= MOST_STATES
        )

    @property
    def want_waves(self) -> bool:
        """Whether there are too many inputs for tiles to serve well."""
        return self.count > MOST_FOR_TILES and not self.fit_a_table

    @cached_property
    def declared(self) -> Array:
        """A row of the inputs' declared lows, and one of their highs."""
        return np.hstack([_declared(part) for part in self.parts]).clip(-PLACEHOLDER, PLACEHOLDER)

    def waves(self, seed: int, smooth: bool) -> Features:
        """Return the standardised inputs, and random waves over them."""
        waves = min(max(QUICK_FIT - 1 - self.count, 32), 256)
        # A choice has edges, which are as sharp as on a grid of so many points. A mean has none.
        frequency = 1 if smooth else round(min(waves ** (1 / self.count), SHARPEST), 1)
        return self._wrap(Waves(self.count, waves, frequency=frequency, seed=seed))

    def table(self) -> Features:
        """Return a feature for each state."""
        return self._wrap(Tabular(*self._sizes_and_starts()))

    def tiles(self, low: Array, high: Array, seed: int, smooth: bool) -> Features:
        """Return tilings of these ranges. More inputs need more tilings, each over more."""
        tilings = min(max(8 * self.count, 32), 128)
        depth = 3 if self.count < 8 else 4
        counts = (3, 16) if smooth else (4, 20)  # a mean action needs no sharp edges
        tiles = HashedTiles(
            low,
            high,
            tiles=counts,
            tilings=tilings,
            size=4096 * tilings,
            seed=seed,
            inputs_per_tiling=depth,
        )
        return self._wrap(tiles)

    def reader(self) -> Callable[[Any], Array]:
        """Return a function that checks and flattens an observation."""
        return self._wrap(Dense(self.count))

    def given_ranges(self, bounds: Any) -> tuple[Array, Array]:
        """Return the user's bounds, with a number for each input."""
        try:
            low, high = (np.broadcast_to(np.ravel(end), self.count) for end in bounds)
        except (TypeError, ValueError):
            raise ValueError(
                f"bounds is {checks.show(bounds)}. Give a pair (low, high), each one number or "
                f"one for each of the observation's {self.count}."
            ) from None
        return checks.bounds(low, high, " in bounds, or leave it out to have them measured")

    def ranges(self, observations: Array) -> Array:
        """Return each input's declared range where that is plausible, and else a measured one."""
        low, high = self.declared
        by_input = np.ascontiguousarray(observations.T)
        least, most, mean = by_input.min(axis=1), by_input.max(axis=1), by_input.mean(axis=1)
        varies = most > least
        sd = np.where(varies, by_input.std(axis=1), np.maximum(1, np.abs(mean)) / REACH)

        # A bound a thousand deviations away is a placeholder. With many inputs, even a mildly
        # loose one wastes the few tilings that each input is in.
        trusted = np.where(varies, (1000 if self.count <= FEW_INPUTS else REACH) * sd, np.inf)
        # Observations far outside their space, as after a wrapper's rescaling, discredit it.
        slack = 0.5 * (high - low)
        honoured = (slack > 0) & (least >= low - slack) & (most <= high + slack)
        keep_low = honoured & (low > -PLACEHOLDER) & (low < mean + sd) & (mean - low < trusted)
        keep_high = honoured & (high < PLACEHOLDER) & (high > mean - sd) & (high - mean < trusted)
        measured = [mean - REACH * sd, mean + REACH * sd]
        return np.where([keep_low, keep_high], self.declared, measured)


def _space(env: Any, name: str) -> Any:
    if not isinstance(getattr(env, name, None), spaces.Space):
        raise TypeError(
            f"env is {checks.show(env)}, with no {name}. Give a Gymnasium environment or its id."
        )
    return getattr(env, name)


def _count(space: spaces.Space[Any]) -> int:
    return math.prod(space.shape or ())


def _without_mask(space: spaces.Space[Any], actions: Choices | Ranges) -> spaces.Space[Any]:
    """RLlib's "action_mask" is obeyed as a mask, and the rest of the observation is the state."""
    if isinstance(actions, Choices) and isinstance(space, spaces.Dict):
        rest = [(key, part) for key, part in space.items() if key != "action_mask"]
        return spaces.Dict(rest) if rest else space
    return space


def _declared(space: spaces.Space[Any]) -> Array:
    """A row of the lows of the numbers in a part, and one of their highs."""
    if isinstance(space, spaces.Box):
        return np.array([space.low.ravel(), space.high.ravel()], np.float64)
    sizes, starts = np.array(discrete_parts("A part", space), np.float64)
    return np.array([starts, starts + sizes])
