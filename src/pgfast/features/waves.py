"""Dense features for inputs of any number and any unit."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pgfast import limits
from pgfast._core.features import waves as core
from pgfast.checks import numbers, real, show, whole
from pgfast.features.base import Features, per_input

_HEAVIEST = 6  # inputs; waves over more are mostly noise, and would drown the linear part


class Waves(Features):
    """A constant, the standardised inputs z, and waves in random directions of z.

    z = (obs − mean) / scale, clipped to ±5. The waves weigh as much as the inputs, or six of them.

    Parameters
    ----------
    inputs : int
        How many numbers an observation holds.
    waves : int
        With 0, the features are linear.
    frequency : float
        About how many radians a wave turns over the inputs' spread. More shows finer detail.
    seed : int
        For the waves' directions and phases.
    mean, scale : float or array, optional
        Without them, each agent measures its own as it learns, and this map stays as it is.
        ``agent.features`` is then a map with the agent's present ones. Only
        ``estimator="least_squares"``, the default, measures them.

    Examples
    --------
    >>> Waves(2, waves=0, mean=[40, 5e4], scale=[10, 2e4])([55, 3e4])
    array([ 1. ,  1.5, -1. ])
    >>> Waves(17).size
    274
    """

    inputs: int
    waves: int
    frequency: float
    seed: int
    mean: NDArray[np.float64] | None
    scale: NDArray[np.float64] | None

    def __init__(
        self,
        inputs: int,
        waves: int = 256,
        *,
        frequency: float = 1.0,
        seed: int = 0,
        mean: ArrayLike | None = None,
        scale: ArrayLike | None = None,
    ) -> None:
        inputs = whole("inputs", inputs, 1, limits.INPUTS - 1)
        waves = whole("waves", waves, 0, limits.INPUTS // (1 + inputs) - 1)
        frequency = real("frequency", frequency, 0, 1e6)
        seed, measured = whole("seed", seed, 0), mean is None
        if measured != (scale is None):
            raise ValueError("Give both mean and scale, or neither to have them measured.")
        means, scales = np.zeros(inputs), np.ones(inputs)
        if not measured:
            means = numbers("mean", per_input("mean", mean, inputs))
            scales = numbers("scale", per_input("scale", scale, inputs))
        if not (np.abs(means) <= 1e100).all():
            raise ValueError(f"mean is {show(mean)}. Give numbers within ±1e100.")
        if not ((scales > 0) & (scales < np.inf)).all():
            raise ValueError(f"scale is {show(scale)}. Give positive, finite numbers.")
        slopes = _lay_out(inputs, waves, frequency, seed)
        height = math.sqrt(2 * min(inputs, _HEAVIEST) / max(waves, 1))
        self._define(
            core.Waves(slopes, height, means, scales, measured),
            inputs=inputs,
            waves=waves,
            frequency=frequency,
            seed=seed,
            mean=None if measured else means,
            scale=None if measured else scales,
        )

    @property
    def slopes(self) -> NDArray[np.float64]:
        """A column for each wave: its phase, then its slope along each of z, in turns."""
        return _lay_out(self.inputs, self.waves, self.frequency, self.seed)

    def _scaled(self, mean: NDArray[np.float64], scale: NDArray[np.float64]) -> Features:
        return self._from_arguments(self._arguments | {"mean": mean, "scale": scale})


def _lay_out(inputs: int, waves: int, frequency: float, seed: int) -> NDArray[np.float64]:
    """Return the waves' phases and slopes.

    A checkpoint holds only the arguments, so this takes nothing but uniform numbers from NumPy.
    """
    random = np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=(5,))))
    phases = random.random((1, waves))
    nearly_normal = sum(2 * random.random((inputs, waves)) - 1 for _ in range(3))
    return np.vstack([phases, frequency * nearly_normal / (2 * math.pi * math.sqrt(inputs))])
