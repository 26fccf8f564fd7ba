"""Action spaces as pgfast keeps them, which needs no import of Gymnasium."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pgfast import limits, masks
from pgfast.checks import bounds, numbers, one_of, show, whole
from pgfast.layouts import Layout

Array = NDArray[np.float64]

MOST_LISTED = 256  # actions of an integer Box under a softmax; beyond it, their order must help
_INTEGER = Layout("integer")


@dataclass(frozen=True, repr=False)
class Choices:
    """Discrete actions. Those with several parts are numbered jointly, in C order."""

    sizes: tuple[int, ...]
    start: tuple[int, ...]
    kind: str = "discrete"  # or "multi" for arrays, "tuple" of integers, or any other "nested"
    shape: tuple[int, ...] = ()  # of a "multi" action
    dtype: str = "int64"
    layout: Layout | None = None  # of a "nested" action

    def __post_init__(self) -> None:
        kinds = ("nested",) if self.layout else ("discrete", "multi", "tuple")
        one_of("kind", self.kind, kinds)
        parts = self.form.size
        if not 0 < len(self.sizes) == len(self.start) == parts <= 32:
            raise ValueError(f"actions has {len(self.sizes)} parts. Give from 1 to 32.")
        for size, start in zip(self.sizes, self.start, strict=True):
            whole("actions", size, 1, limits.ACTIONS)
            whole("The first action", start, -(2**52), 2**52)
        whole("The number of joint actions", self.count, 1, limits.ACTIONS)

    @property
    def count(self) -> int:
        """How many actions there are."""
        return math.prod(self.sizes)

    @cached_property
    def form(self) -> Layout:
        """How an action's numbers are arranged."""
        if self.kind == "tuple":
            return Layout("tuple", parts=(_INTEGER,) * len(self.sizes))
        if self.kind == "multi":
            return Layout("array", self.shape, self.dtype)
        return self.layout or _INTEGER

    @property
    def ends(self) -> tuple[Array, Array]:
        """The least and the greatest value of each of an action's numbers."""
        first = np.array(self.start, np.float64)
        return first, first + self.sizes - 1

    def decode(self, index: int) -> Any:
        """Return the action with this number."""
        return self.form.build(np.add(np.unravel_index(index, self.sizes), self.start))

    def decode_all(self, indices: ArrayLike) -> NDArray[Any]:
        """Return the actions for a column of numbers."""
        index = np.asarray(indices).astype(np.int64)[:, 0]
        if self.kind == "discrete":
            return np.asarray(index + self.start[0], self.dtype)
        parts = np.stack(np.unravel_index(index, self.sizes), axis=-1) + self.start
        if self.layout:
            return self.layout.build_all(parts)
        shape = (len(self.sizes),) if self.kind == "tuple" else self.shape
        return np.asarray(parts, self.dtype).reshape(len(index), *shape)

    def flatten(self, action: Any) -> Any:
        """Return an action as something that NumPy reads as its numbers."""
        return self.layout.flatten(action) if self.layout else action

    def flatten_all(self, actions: Any) -> Any:
        """Do `flatten` for each of a batch's actions."""
        return _each(self.flatten, actions) if self.layout else actions

    def encode(self, action: Any) -> int:
        """Return the number of a flattened action, counted from 0."""
        return int(self._number(np.asarray(action)[None], "action is")[0])

    def encode_all(self, actions: NDArray[Any]) -> NDArray[Any]:
        """Return a column of actions as one number each."""
        if self.kind == "discrete" or actions.ndim == 0 or len(actions) == 0:
            return actions
        return self._number(actions, "In row {}: action is")

    def _number(self, actions: NDArray[Any], where: str) -> NDArray[np.intp]:
        valid = np.zeros(len(actions), np.bool_)
        if actions.dtype.kind in "biuf" and actions[0].size == len(self.sizes):
            parts = actions.reshape(len(actions), -1) - np.array(self.start, np.float64)
            valid[:] = ((parts >= 0) & (parts < self.sizes) & (parts == np.floor(parts))).all(1)
        if not valid.all():
            row = int(np.argmin(valid))
            raise ValueError(f"{where.format(row)} {show(actions[row])}. Pass one of {self}.")
        return np.asarray(np.ravel_multi_index(tuple(parts.T.astype(np.intp)), self.sizes))

    def joint_mask(self, mask: Any) -> Any:
        """Return a mask in any convention as a flag for each action."""
        if self.kind == "discrete" or self._is_joint(getattr(mask, "shape", None)):
            return mask
        return masks.joint(mask, self.form, self.sizes)

    def mask_rows(self, table: Any) -> Any:
        """Return an array of masks as it is if they are joint ones, and otherwise as a list."""
        shape = () if isinstance(table, range) else np.shape(table)  # NumPy would list a range
        if shape and self._is_joint(shape[1:]):
            return table
        if not shape or math.prod(shape) > limits.BATCH_NUMBERS:
            raise ValueError(f"masks is {show(table)}. Pass a list with a mask for each row.")
        return list(np.asarray(table))

    def _is_joint(self, shape: Any) -> bool:
        """Whether flags of this shape can be nothing but one for each joint action."""
        return bool(shape == (self.count,) and self.count not in (sum(self.sizes), len(self.sizes)))

    def config(self) -> dict[str, Any]:
        """Return plain data from which `actions_from_config` rebuilds this."""
        return {
            "kind": self.kind,
            "sizes": list(self.sizes),
            "start": list(self.start),
            "shape": list(self.shape),
            "dtype": self.dtype,
        } | ({"layout": self.layout.config()} if self.layout else {})

    def __repr__(self) -> str:
        if self.kind == "discrete":
            return f"Discrete({self.count}{f', start={self.start[0]}' if self.start[0] else ''})"
        start = f", start={list(self.start)}" if any(self.start) else ""
        text = f"{'Tuple' if self.kind == 'tuple' else 'MultiDiscrete'}({list(self.sizes)}{start})"
        return f"<{text} as {self.layout}>" if self.layout else text


class Ranges:
    """Continuous actions in a box.

    With a `layout`, the policy's numbers are flat and leave out any that the bounds fix.
    """

    def __init__(
        self, low: ArrayLike, high: ArrayLike, dtype: Any, layout: Layout | None = None
    ) -> None:
        self.dtype = np.dtype(one_of("The Box's dtype", str(dtype), ("float32", "float64")))
        self.layout = layout
        self.ends = numbers("low", low).ravel(), numbers("high", high).ravel()
        if layout:
            whole("The number of bounds", len(self.ends[0]), layout.size, layout.size)
            self._free = self.ends[0] != self.ends[1]
            low, high = (end[self._free] for end in self.ends)
        self.low, self.high = bounds(
            low,
            high,
            " for the actions, since the policy is scaled to them: pass a Box of the useful "
            "range as actions=",
        )
        self.shape: tuple[int, ...] = self.low.shape
        whole("The Box's size", self.low.size, 1, limits.ACTIONS)
        self.form = layout or Layout("array", self.shape, self.dtype.name)

    @property
    def centre(self) -> Array:
        """The action that the policy knows as 0."""
        return 0.5 * (self.high + self.low)

    @property
    def half_range(self) -> Array:
        """The distance from the centre to a bound."""
        return 0.5 * (self.high - self.low)

    def mean_and_sd(self, outputs: Array) -> tuple[Any, Any]:
        """Return the policy's μ and σ, for which the bounds are ±1, in the actions' own form."""
        mean, sd = outputs.reshape(2, *self.shape)
        mean, sd = self.centre + self.half_range * mean, self.half_range * sd
        if not self.layout:
            return mean, sd
        mean, sd = self._filled(mean), self._filled(sd) * self._free
        return self.layout.build(mean, exact=True), self.layout.build(sd, exact=True)

    def decode(self, values: ArrayLike) -> Any:
        """Return the action with these numbers."""
        return self.form.build(self._filled(values) if self.layout else np.asarray(values))

    def decode_all(self, values: ArrayLike) -> NDArray[Any]:
        """Return rows of numbers as actions."""
        rows = np.asarray(values, self.dtype).reshape(-1, *self.shape)
        return self.layout.build_all(self._filled(rows)) if self.layout else rows

    def _filled(self, values: ArrayLike) -> Array:
        filled = np.empty((*np.shape(values)[:-1], len(self._free)))
        filled[...] = self.ends[0]
        filled[..., self._free] = values
        return filled

    def flatten(self, action: Any) -> Any:
        """Return an action as something that NumPy reads as the policy's numbers."""
        if not self.layout:
            return action
        if any(np.dtype(leaf.dtype).kind != "f" and leaf.size for leaf in self.layout.leaves()):
            raise ValueError(
                f"The actions are {self}, which are rounded from a Gaussian's draw, and an update "
                "needs the draw. Use start and step; or give the agent a Box of floats, round "
                "its actions yourself and pass the unrounded ones."
            )
        values = self.layout.flatten(action)
        if (values != self.ends[0])[~self._free].any():
            raise ValueError(f"action is {show(action)}. Pass one of {self}.")
        return values[self._free]

    def flatten_all(self, actions: Any) -> Any:
        """Do `flatten` for each of a batch's actions."""
        return _each(self.flatten, actions) if self.layout else actions

    def encode_all(self, actions: NDArray[Any]) -> NDArray[Any]:
        """Return flattened actions as rows of numbers, which they are."""
        return actions

    def config(self) -> dict[str, Any]:
        """Return plain data from which `actions_from_config` rebuilds this."""
        low, high = self.ends if self.layout else (self.low, self.high)
        config = {"kind": "box", "low": low.tolist(), "high": high.tolist()}
        layout = {"layout": self.layout.config()} if self.layout else {}
        return config | {"dtype": self.dtype.name} | layout

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Ranges) and self.config() == other.config()

    def __hash__(self) -> int:
        return hash(self.shape)

    def __repr__(self) -> str:
        if self.layout:
            return f"<Box({show(self.ends[0])}, {show(self.ends[1])}) as {self.layout}>"
        return f"Box({show(self.low)}, {show(self.high)}, {self.dtype})"


def _each(flatten: Any, actions: Any) -> list[Any]:
    if not isinstance(actions, list | tuple) and not getattr(actions, "ndim", 0):
        raise TypeError(f"actions is {show(actions)}. Pass a list with an action for each row.")
    rows = []
    for i, action in enumerate(actions):
        try:
            rows.append(flatten(action))
        except (TypeError, ValueError) as error:
            raise type(error)(f"In row {i}: {error}") from None
    return rows


def describe_actions(actions: Any) -> Choices | Ranges:
    """Return the actions of a count or a Gymnasium space."""
    if isinstance(actions, Choices | Ranges):
        return actions
    if not hasattr(actions, "sample"):
        return Choices((whole("actions", actions, 1, limits.ACTIONS),), (0,))

    from gymnasium.spaces import Box

    layout, leaves = _survey(actions)
    low, high = _ends(leaves)
    boxes = [isinstance(leaf, Box) for leaf in leaves]
    if all(leaf.dtype.kind != "f" for leaf in leaves) and np.isfinite(high - low).all():
        sizes = tuple(int(size) for size in high - low + 1)
        if not all(boxes) or (len(sizes) <= 32 and math.prod(sizes) <= MOST_LISTED):
            return _choices(sizes, tuple(map(int, low)), layout, leaves)
    if not all(boxes):
        raise TypeError(
            f"actions is {show(actions)}, which mixes discrete parts with continuous or unbounded "
            "ones, but an agent has one policy. Give each kind to an agent of its own, or wrap "
            "the environment in an ActionWrapper whose actions are all discrete or all Boxes."
        )
    if layout.kind == "array" and layout.dtype in ("float32", "float64") and (low < high).all():
        return Ranges(actions.low, actions.high, actions.dtype)
    return Ranges(low, high, "float64", layout)


def _choices(
    sizes: tuple[int, ...], start: tuple[int, ...], layout: Layout, leaves: list[Any]
) -> Choices:
    dtypes = {leaf.dtype.name for leaf in leaves}
    if layout.kind == "integer":
        return Choices(sizes, start, dtype=dtypes.pop())
    if layout.kind == "array":
        return Choices(sizes, start, "multi", layout.shape, layout.dtype)
    if layout.kind == "tuple" and set(layout.parts) == {_INTEGER} and len(dtypes) == 1:
        return Choices(sizes, start, "tuple", dtype=dtypes.pop())
    return Choices(sizes, start, "nested", layout=layout)


def _survey(space: Any) -> tuple[Layout, list[Any]]:
    """Return the layout of a space's actions, and the spaces of their integers and arrays."""
    from gymnasium import spaces

    if isinstance(space, spaces.Discrete):
        return _INTEGER, [space]
    if isinstance(space, spaces.Box | spaces.MultiDiscrete | spaces.MultiBinary):
        return Layout("array", space.shape, str(space.dtype)), [space]
    if not isinstance(space, spaces.Tuple | spaces.Dict) or not len(space):
        raise TypeError(
            f"actions holds {show(space)}, which is no fixed list of numbers. Give a count, a "
            "Discrete, a MultiDiscrete, a MultiBinary or a Box, or a Tuple or Dict of those."
        )
    keys = tuple(space.keys()) if isinstance(space, spaces.Dict) else ()
    inner = space.values() if isinstance(space, spaces.Dict) else space
    parts, leaves = zip(*map(_survey, inner), strict=True)
    layout = Layout("dict" if keys else "tuple", parts=parts, keys=keys)
    return layout, [leaf for part in leaves for leaf in part]


def _ends(leaves: list[Any]) -> tuple[Array, Array]:
    """Return the least and the greatest value of each number, or ±inf where there is no bound."""
    from gymnasium.spaces import Box

    ends = []
    for leaf in leaves:
        if isinstance(leaf, Box):
            end = np.array([leaf.low.ravel(), leaf.high.ravel()], np.float64)
            placeholder = 1e38 if leaf.dtype.kind == "f" else 2**31 - 1
            ends.append(np.where(np.abs(end) < placeholder, end, [[-np.inf], [np.inf]]))
        else:
            sizes, start = np.array(discrete_parts("actions", leaf), np.float64)
            ends.append(np.array([start, start + sizes - 1]))
    low, high = np.hstack(ends)
    return low, high


def actions_of(env: Any) -> Choices | Ranges:
    """Return an environment's actions. ClipAction declares no bounds, so those beneath it count."""
    import gymnasium

    space, inner = env.action_space, env
    while isinstance(inner, gymnasium.Wrapper) and inner.action_space == space:
        if isinstance(inner, gymnasium.wrappers.ClipAction):
            space = inner.env.action_space
        elif isinstance(inner, gymnasium.ActionWrapper):
            break
        inner = inner.env
    return describe_actions(space)


def require_fit(actions: Choices | Ranges, env: Any) -> None:
    """Raise unless these are the environment's actions. Where it has no bound, any will do."""
    layout, leaves = _survey(env.action_space)
    if layout != actions.form or not all(
        ((theirs == ours) | np.isinf(theirs)).all()
        for theirs, ours in zip(_ends(leaves), actions.ends, strict=True)
    ):
        raise ValueError(
            f"The agent's actions are {actions}, but the environment's are {env.action_space}. "
            "Build the agent with env.action_space."
        )


def discrete_parts(name: str, space: Any) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return the size and the first value of each part of a discrete Gymnasium space."""
    from gymnasium import spaces

    sizes: ArrayLike
    start: ArrayLike
    if isinstance(space, spaces.Discrete):
        sizes, start = space.n, space.start
    elif isinstance(space, spaces.MultiDiscrete):
        sizes, start = space.nvec, space.start
    elif isinstance(space, spaces.MultiBinary):
        sizes, start = np.full(space.shape, 2), np.zeros(space.shape, int)
    elif isinstance(space, spaces.Tuple) and all(isinstance(s, spaces.Discrete) for s in space):
        sizes, start = [part.n for part in space], [part.start for part in space]
    else:
        raise TypeError(
            f"{name} is {show(space)}. Give a count, a Discrete, a MultiDiscrete or a Tuple of "
            "Discrete."
        )
    return tuple(np.ravel(sizes).tolist()), tuple(np.ravel(start).tolist())


def actions_from_config(config: dict[str, Any]) -> Choices | Ranges:
    """Rebuild actions from their `config()`."""
    layout = Layout.from_config(config["layout"]) if "layout" in config else None
    if config["kind"] == "box":
        return Ranges(config["low"], config["high"], config["dtype"], layout)
    sizes, start, shape = (tuple(config[key]) for key in ("sizes", "start", "shape"))
    return Choices(sizes, start, config["kind"], shape, np.dtype(config["dtype"]).name, layout)
