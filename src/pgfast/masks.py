"""Masks for actions of several parts, in the conventions of Gymnasium and sb3-contrib."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgfast.checks import show
from pgfast.layouts import Layout, items_of

Flags = NDArray[np.bool_]


def joint(mask: Any, layout: Layout, sizes: tuple[int, ...]) -> Flags:
    """Return a flag for each joint action. A mask that two conventions read apart is refused."""
    readings = {}
    if (parts := _by_part(mask, layout, sizes)) is not None:
        if isinstance(mask, list | tuple | dict):
            return _product(parts)
        readings["a row for each part"] = _product(parts)
    if (flags := _flags(mask, (sum(sizes),))) is not None:
        readings["the parts' flags end to end"] = _product(np.split(flags, np.cumsum(sizes)[:-1]))
    for shape in sizes, (math.prod(sizes),):
        if (flags := _flags(mask, shape)) is not None:
            readings["a flag for each joint action"] = flags.ravel()
    if not readings:
        raise ValueError(
            f"mask is {show(mask)}, but the action's parts have {list(sizes)} choices. Pass the "
            f"mask that the space's sample() takes, the parts' {sum(sizes)} flags end to end, or "
            f"a flag for each of the {math.prod(sizes)} joint actions."
        )
    first, *others = readings.values()
    if not all(np.array_equal(first, other) for other in others):
        raise ValueError(
            f"mask is {show(mask)}, which could be {' or '.join(readings)}. Pass a tuple with "
            f"flags for each part; to mask joint actions, make them a Discrete({len(first)})."
        )
    return first


def _by_part(mask: Any, layout: Layout, sizes: tuple[int, ...]) -> list[Flags] | None:
    """Read the mask that a Gymnasium space's `sample` takes, or return None."""
    if mask is None:
        return [np.ones(size, bool) for size in sizes]
    if layout.is_container:
        if (items := layout.unpack(mask)) is None:
            return None
        spans = zip(items, layout.spans(), strict=True)
        parts = [_by_part(item, part, sizes[span]) for item, (part, span) in spans]
    elif not layout.shape:
        flags = _flags(mask, sizes)
        return None if flags is None else [flags]
    elif (switches := _switches(mask, layout, sizes)) is not None:
        return switches
    else:  # a tuple for each axis
        if (items := items_of(mask, layout.shape[0])) is None:
            return None
        row = Layout("array", layout.shape[1:])
        parts = [
            _by_part(item, row, sizes[i * row.size : (i + 1) * row.size])
            for i, item in enumerate(items)
        ]
    read = [part for part in parts if part is not None]
    return [flags for part in read for flags in part] if len(read) == len(parts) else None


def _switches(mask: Any, layout: Layout, sizes: tuple[int, ...]) -> list[Flags] | None:
    """Read MultiBinary's 0 for off, 1 for on and 2 for free. True might mean either of the last."""
    if layout.dtype != "int8" or set(sizes) != {2}:
        return None
    codes = _array(mask, layout.shape)
    if codes is None or codes.dtype == bool or not np.isin(codes, (0, 1, 2)).all():
        return None
    return [np.array([code != 1, code != 0]) for code in codes.flat]


def _flags(mask: Any, shape: tuple[int, ...]) -> Flags | None:
    array = _array(mask, shape)
    return array.astype(bool) if array is not None and ((array == 0) | (array == 1)).all() else None


def _array(mask: Any, shape: tuple[int, ...]) -> NDArray[Any] | None:
    """Return `mask` as an array of numbers of this shape, or None."""
    if getattr(mask, "shape", shape) != shape or np.ma.is_masked(mask):
        return None
    try:
        if len(mask) != shape[0]:
            return None
        if any(isinstance(row, range) and row[math.prod(shape) :] for row in mask):
            return None  # before NumPy lists it
        array = np.asarray(list(mask) if getattr(mask, "dtype", None) == np.dtype("O") else mask)
    except (TypeError, ValueError):  # a number, or parts that differ in length
        return None
    return array if array.shape == shape and array.dtype.kind in "biuf" else None


def _product(parts: list[Flags]) -> Flags:
    return np.ravel(functools.reduce(np.logical_and.outer, parts))
