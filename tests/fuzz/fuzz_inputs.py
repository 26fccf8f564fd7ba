"""Passes odd values to every method that reads input. pytest does not collect it.

    pip install atheris
    python tests/fuzz/fuzz_inputs.py -max_total_time=600 -max_len=256 -len_control=0

A call must either be refused and change nothing, or give the result of a twin that never sees the
refused calls. A feature map that accepts an array must return what the reference does. Errors that
name no remedy are printed. The fuzzer is guided by the core's coverage, and sees memory errors, if
pgfast is built by Clang with CFLAGS=-fsanitize=address,fuzzer-no-link and atheris's
asan_with_fuzzer.so is in LD_PRELOAD.
"""

import array
import collections
import re
import sys
import warnings
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import atheris
import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete, Tuple

import pgfast
from pgfast.reference.features import encode

sys.path.insert(0, str(Path(__file__).parents[1]))
from scenarios import BOX, ESTIMATORS, MAPS, STEP_RULES, bits, those_read, transition

ACTIONS = [1, 3, 9, 17, Discrete(2, start=-1), MultiDiscrete([2, 2]), Tuple([Discrete(3)] * 2)]
ACTIONS += [BOX, Box(-1, 1, ())]
PLAIN = [0, 1, 2, -1, 11, 0.0, 0.5, 1.0, True, False]
EXTREME = [2**31, 2**63, 10**400, 5e-324, 1e74, 1e149, -1e308, np.inf, np.nan]
EXOTIC = [None, "1", b"1", "", 1j, np.complex64(1), Decimal(1), Fraction(1, 2), np.ma.masked, {}]
EXOTIC += [np.True_, np.float16(1), np.float32(0.5), np.int64(1), np.uint64(2**64 - 1), len]
EXOTIC += [np.timedelta64(1), np.datetime64(1, "s"), range(2), range(10**12), range(10**30), {1}]
DTYPES = [*"?bBhiIlLqefdgFOU", ">f8", ">i2", "f8,f8", "m8[s]"]
LAYOUTS = [
    lambda a: a,
    lambda a: a.T,
    lambda a: a[None],
    lambda a: np.flip(a),
    lambda a: np.stack([a, a], -1)[..., 0],
    lambda a: np.broadcast_to(a, (2, *a.shape)),
    lambda a: np.frombuffer(b"\0" + a.tobytes(), a.dtype, offset=1).reshape(a.shape),
    lambda a: np.ma.array(a),
    lambda a: a.tolist(),
    lambda a: memoryview(a),
    lambda a: array.array("d", a.ravel()),
]
# Each method's arguments, and the part of a transition from which a good one comes.
WHERE = {"obs": "obs", "mask": "mask"}
ROWS = {"obs": "obs", "masks": "mask"}
METHODS = {
    "start": WHERE,
    "step": WHERE | {"reward": "reward", "terminated": "terminated", "truncated": "terminated"},
    "act": WHERE | {"greedy": "terminated"},
    "value": WHERE,
    "probs": WHERE,
    "update": WHERE
    | {name: name for name in ("action", "reward", "next_obs", "next_mask", "prob")},
    "act_batch": ROWS,
    "probs_batch": ROWS,
    "update_batch": ROWS
    | {"actions": "action", "rewards": "reward", "next_obs": "next_obs", "probs": "prob"}
    | {"terminated": "terminated", "next_masks": "next_mask"},
}
REFUSALS = (ValueError, TypeError, OverflowError, RuntimeError)
unclear = set()


def pick(data, options):
    return data.PickValueInList(list(options))


def as_array(data, value):
    """The value as an array of some type and layout, if NumPy can make one of it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return pick(data, LAYOUTS)(np.array(value).astype(pick(data, DTYPES)))
    except (ValueError, TypeError, OverflowError):
        return value


def mutate(data, value, depth=0):
    """Change, wrap, resize or replace a value, or one of its parts."""
    choice = data.ConsumeIntInRange(0, 9) if depth < 4 else 0
    if choice < 3:
        return pick(data, [PLAIN, EXTREME, EXOTIC][choice])
    if choice == 3:
        return as_array(data, value)
    if choice == 4:
        return pick(data, [[value], (value, value), (value, {}), {"action_mask": value}])
    if isinstance(value, dict) and value:
        key = pick(data, value)
        return value | {key: mutate(data, value[key], depth + 1)}
    parts = np.atleast_1d(value).tolist() if isinstance(value, np.ndarray) else value
    parts = list(parts) if isinstance(parts, list | tuple) else [parts]
    if choice == 5 or not parts:
        parts = (parts * 70)[: data.ConsumeIntInRange(0, 70)]
    else:
        at = data.ConsumeIntInRange(0, len(parts) - 1)
        parts[at] = mutate(data, parts[at], depth + 1)
    return pick(data, [list, tuple, collections.deque])(parts)


def arguments(data, agent, observe, method, rng):
    if method.endswith("_batch"):
        rows = [transition(agent, observe, rng) for _ in range(data.ConsumeIntInRange(0, 3))]
        good = {part: [row[part] for row in rows] for part in METHODS[method].values()}
    else:
        good = transition(agent, observe, rng)
    keywords = {name: good[part] for name, part in METHODS[method].items()}
    for _ in range(data.ConsumeIntInRange(0, 2)):
        name = pick(data, keywords)
        keywords[name] = mutate(data, keywords[name])
    return keywords


def check_features(features, obs):
    try:
        x = features(obs)
    except REFUSALS:
        return
    assert np.isfinite(x).all()
    if isinstance(obs, np.ndarray) and obs.ndim and obs.size:
        with np.errstate(all="ignore"):
            np.testing.assert_allclose(x, encode(features, obs.astype(float)), 1e-9, 1e-9)


def note_if_unclear(message, method, keywords):
    """pgfast's messages give a cause and a remedy in sentences. NumPy's and Python's do not."""
    gist = re.sub(r"In row |[\d:]", "", message).strip()[:30]
    if not (message.endswith(".") and ". " in message) and gist not in unclear:
        unclear.add(gist)
        print(f"unclear: {message!r} from {method}({keywords})", flush=True)


def one_input(raw):
    data = atheris.FuzzedDataProvider(raw)
    features, observe = MAPS[pick(data, MAPS)]
    settings = pick(data, ESTIMATORS.values()) | pick(data, STEP_RULES.values()) | {"seed": 0}
    actions, rng = pick(data, ACTIONS), np.random.default_rng(data.ConsumeUInt(1))
    try:
        agent, twin = (pgfast.Agent(features, actions, **those_read(settings)) for _ in range(2))
    except ValueError:
        return
    while data.remaining_bytes():
        method = pick(data, METHODS) if data.ConsumeBool() else "start" if agent.done else "step"
        keywords = arguments(data, agent, observe, method, rng)
        check_features(features, keywords["obs"])
        try:
            result = getattr(agent, method)(**keywords)
        except pgfast.DivergenceError:
            assert np.isfinite(agent.theta).all()
            assert np.isfinite(agent.w).all()
            return
        except REFUSALS as error:
            note_if_unclear(str(error), method, keywords)
        else:
            assert np.array_equal(result, getattr(twin, method)(**keywords)), (method, keywords)
    assert bits(agent) == bits(twin)


if __name__ == "__main__":
    warnings.simplefilter("error")
    warnings.filterwarnings("ignore", ".*masked element to nan")  # and the NaN is then refused
    atheris.Setup(sys.argv, atheris.instrument_func(one_input))
    atheris.Fuzz()
