"""The memory traffic that a step cannot avoid, as a side of a race."""

import ctypes
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from bench import c, replay
from bench.timing import Side
from pgfast.features import PerAction

NEAR = 0.77  # the least ratio of a step that is within 30% of it
AGAINST = "its memory traffic alone"


def traffic(features, observations, columns):
    """A side that only adds to `columns` weights of each feature that the observations activate."""
    if features._is_sparse:
        rows = np.array([features.active(obs)[0] for obs in observations], np.uint32)
        width = 4 if columns <= 4 else -(-columns // 8) * 8  # whole cache lines
    else:
        rows, width = np.zeros((1, 1), np.uint32), features.size * columns // 8 * 8
    return passes(rows, width)


def passes(rows, width):
    """A side whose step adds to each of one list of rows, of `width` numbers."""
    block = np.zeros((int(rows.max()) + 1) * width + 8)
    table, steps = block[-block.ctypes.data % 64 // 8 :], 10_000_000 // (rows.shape[1] * width) + 1
    with tempfile.TemporaryDirectory() as folder:
        run = c.library("traffic", Path(folder), ACTIVE=rows.shape[1], WIDTH=width).traffic
    run = partial(run, table.ctypes, rows.ctypes, *map(ctypes.c_int64, (len(rows), steps)))
    run()
    assert table.sum() == steps * rows.shape[1] * width
    return Side(run, steps)


def of_step(features, episodes, actions, kind):
    """The sides whose times add up to the least traffic of a learner's step on a recording.

    A critic of action values counts as one column, since the others are only read.
    """
    columns = {"predictor": 1, "gaussian": 1 + 2 * actions}.get(kind, 1 + actions)
    seen = {id(obs): obs for obs in next(replay.observations_and_rewards(episodes))}
    sides = [traffic(features, seen.values(), 2 if isinstance(features, PerAction) else columns)]
    # An observation is read, and kept until it is learned from.
    kept = len(episodes[0][1]) if kind == "reinforce" else 1
    if width := np.size(episodes[0][0]) // 8 * 8:
        sides.append(passes(np.arange(kept, dtype=np.uint32)[:, None], width))
    return sides
