"""What `from_functions` does with the helpers, options and variables that its functions reach."""

import pickle
import subprocess
import sys
from collections import namedtuple
from types import ModuleType

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from scenarios import textbook

from pgfast import envs, features, train

numba = pytest.importorskip("numba")


def reset(state, rng):
    pass


def started(step, actions=2):
    env = envs.from_functions(reset, step, Discrete(1), Discrete(actions))
    env.reset()
    return env


def in_a_new_process(env):
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer).step(0)[1])"
    return float(subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps(env)))


def test_a_slip_in_any_kind_of_helper_is_an_index_error():
    def read(state, i):
        return state[i]

    def read_all(state, i):
        total = 0.0
        for j in numba.prange(i + 1):
            total += state[j]
        return total

    @numba.experimental.jitclass([])
    class Reader:
        def __init__(self):
            pass

        def read(self, state, i):
            return state[i]

    used, typed = numba.njit(read), numba.njit("float64(float64[::1], int64)")(read)
    assert used(np.ones(1), 0) == 1  # compiled already, with no checks
    nested = numba.njit(lambda state, i: used(state, i))
    parallel = numba.njit(parallel=True)(read_all)
    jitable = numba.extending.register_jitable(read)
    tools = ModuleType("tools")
    tools.read = used

    def step(state, action, rng):
        kind, i = divmod(action, 2)
        if kind == 0:
            return used(state, i), False
        if kind == 1:
            return typed(state, i), False
        if kind == 2:
            return nested(state, i), False
        if kind == 3:
            return parallel(state, i), False
        if kind == 4:
            return jitable(state, i), False
        if kind == 5:
            return tools.read(state, i), False
        return Reader().read(state, i), False

    env = started(step, 14)
    for kind in range(7):
        env.reset()
        assert env.step(2 * kind)[1] == 0
        with pytest.raises(RuntimeError, match="IndexError"):
            env.step(2 * kind + 1)
    assert not used.targetoptions.get("boundscheck")


def test_the_options_locals_and_signatures_of_njit_are_kept_in_copies_too():
    whole_part = numba.njit("int64(float64)")(lambda x: x)

    @numba.njit(error_model="numpy", locals={"third": numba.float32})
    def step(state, action, rng):
        third = 1 / 3
        return min(1 / state[0], 5.0) + third + whole_part(2.5), False

    env = started(step)
    assert in_a_new_process(env) == env.step(0)[1] == 7 + float(np.float32(1 / 3))


def test_step_may_have_a_signature_that_fits():
    rng = numba.typeof(np.random.default_rng(0))
    result = numba.types.Tuple((numba.float32, numba.boolean))

    def step(state, action, rng):
        return 0.1, False

    fitting = numba.njit(result(numba.float64[:], numba.int64, rng))(step)
    assert started(fitting).step(0)[1] == float(np.float32(0.1))
    with pytest.raises(TypeError, match=r"step\(state, action, rng\)"):
        started(numba.njit(result(numba.int8[:], numba.int64, rng))(step))


PAY = 1.0
Prices = namedtuple("Prices", "table")


@numba.njit
def repeated_pay(times):
    return PAY + repeated_pay(times - 1) if times else 0.0


def test_an_environment_and_its_copies_keep_the_values_that_it_was_built_with(monkeypatch):
    enclosed, large, prices = 10.0, np.full(200_000, 100.0), Prices(np.full(1, 1000.0))
    config = sys.modules[__name__]

    def step(state, action, rng):
        return repeated_pay(2) + config.PAY + enclosed + large[action] + prices.table[action], False

    env = started(step)
    monkeypatch.setattr(config, "PAY", 0.0)
    enclosed = large[:] = prices.table[:] = 0.0
    assert env.step(0)[1] == pickle.loads(pickle.dumps(env)).step(0)[1] == 1113
    assert started(step).step(0)[1] == 0


@pytest.mark.parametrize(("dtype", "wrong"), [(np.float32, 1e39), (np.float64, np.nan)])
def test_a_long_observation_is_rounded_to_its_type_and_must_be_finite(dtype, wrong):
    def fill(state, rng):
        state[:] = 0.1

    def step(state, action, rng):
        state[37] = wrong if action else 0.1
        return 1.0, False

    env = envs.from_functions(fill, step, Box(-np.inf, np.inf, (40,), dtype), Discrete(2))
    agent = textbook(features.Dense(40), 2, gamma=0, actor_step=0)
    agent.theta = np.tile([1e3, -1e3], (40, 1))  # always action 0
    train(agent, env, steps=1)
    assert agent.w.tolist() == [float(dtype(0.1))] * 40
    with pytest.raises(ValueError, match="must be finite"):
        env.step(1)


def test_numbas_switch_against_compiling_is_named(monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", 1)
    with pytest.raises(RuntimeError, match="NUMBA_DISABLE_JIT"):
        started(lambda state, action, rng: (0.0, False))


def test_indexing_that_numba_cannot_check_is_refused():
    @numba.njit
    def put(state, i):
        state.flat[i] = 1

    def total(state, action, rng):
        reward = 1.0
        for value in state.flat:
            reward += value
        return reward, False

    for step in (lambda s, a, rng: (s.flat[a], False), lambda s, a, rng: (1, put(s, a) is None)):
        with pytest.raises(TypeError, match=r"indexes an array's \.flat"):
            started(step)
    assert started(total).step(0)[1] == 1
