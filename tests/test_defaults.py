"""What `Agent.for_env` makes of spaces and random play."""

import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple

import pgfast
from pgfast import Agent
from pgfast.features import HashedTiles, Tabular, Tiles

HUGE = np.finfo(np.float32).max
TWO, UNIT = Discrete(2), Box(0, 1, (1,))


class Task(gymnasium.Env):
    """Shows samples of `shown`, pays `pay(obs, action)`, and ends each `length` steps."""

    def __init__(self, space, *, shown=None, actions=TWO, pay=None, length=1, info=None):
        self.observation_space, self.action_space = space, actions
        self.shown, self.length, self.info = shown or space, length, info or {}
        self.pay, self.taken = pay or (lambda obs, action: 0), []

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.shown.seed(seed)
        self.obs, self.time = self.shown.sample(), 0
        return self.obs, self.info

    def step(self, action):
        self.taken.append(action)
        reward, self.obs, self.time = self.pay(self.obs, action), self.shown.sample(), self.time + 1
        return self.obs, reward, self.time == self.length, False, self.info


def numbers_in(obs):
    parts = obs.values() if isinstance(obs, dict) else obs if isinstance(obs, tuple) else None
    return np.ravel(obs) if parts is None else np.concatenate([numbers_in(p) for p in parts])


@pytest.mark.parametrize(
    ("space", "states", "threshold"),
    [
        (Discrete(4, start=-2), 4, -0.5),
        (MultiDiscrete([[2, 3], [1, 2]], start=[[5, -1], [0, 7]]), 12, 7.5),
        (MultiBinary([2, 2]), 16, 0.5),
        (Tuple([Discrete(3), Discrete(2, start=4)]), 6, 4.5),
        (Dict(b=Tuple([MultiBinary(2), TWO]), a=Discrete(3, start=1)), 24, 0.5),
        (MultiDiscrete([1000, 1000, 2]), None, 0.5),
        (Box(-1, 1, ()), None, 0),
        (Box(-1, 1, (2, 3)), None, 0),
        (Box(0, 3, (2,), np.int64), None, 1.5),
        (Box(-np.inf, np.inf, (2,)), None, 0),
        (Tuple([Box(0, 1, (2,)), Discrete(2, start=3)]), None, 3.5),
        (Dict(kind=Discrete(3), place=Dict(x=Box(0, 1e4, (1,)))), None, 5e3),
    ],
    ids=str,
)
def test_each_kind_of_space_is_learned_from(space, states, threshold):
    env = Task(space, pay=lambda obs, action: action == (numbers_in(obs)[-1] > threshold))
    agent = Agent.for_env(env)
    inner = getattr(agent.features, "features", agent.features)
    assert (type(inner), inner.size) == (Tabular, states) if states else type(inner) is HashedTiles
    pgfast.train(agent, env, steps=1500)
    assert pgfast.evaluate(pickle.loads(pickle.dumps(agent)), env, 200, 1, greedy=True).mean() > 0.9


MEASURED = 6 / np.sqrt(3)  # six standard deviations of a number uniform in ±1


@pytest.mark.parametrize(
    ("inputs", "declared", "expected"),
    [
        (2, (-5, 20), (-5, 20)),
        (2, (-np.inf, np.inf), (-MEASURED, MEASURED)),
        (2, (-HUGE, HUGE), (-MEASURED, MEASURED)),
        (2, (-1e6, 1e6), (-MEASURED, MEASURED)),
        (2, (-1, np.inf), (-1, MEASURED)),
        (2, (-1e-3, 1e-3), (-MEASURED, MEASURED)),  # which the observations ignore
        (2, (50, np.inf), (-MEASURED, MEASURED)),
        (5, (-2, 20), (-2, MEASURED)),
    ],
)
def test_a_declared_bound_is_kept_only_if_plausible(inputs, declared, expected):
    features = Agent.for_env(Task(Box(*declared, (inputs,)), shown=Box(-1, 1, (inputs,)))).features
    assert features.low == pytest.approx(expected[0], rel=0.06)
    assert features.high == pytest.approx(expected[1], rel=0.06)


@pytest.mark.parametrize(
    ("value", "declared", "expected"),
    [(0, (-HUGE, HUGE), (-1, 1)), (0.1, (0, 5), (0, 5)), (2.0**70, (2.0**70,) * 2, (0, 2.0**71))],
)
def test_an_input_that_never_moves_still_gets_a_range(value, declared, expected):
    features = Agent.for_env(Task(Box(*declared, (1,)), shown=Box(value, value, (1,)))).features
    assert (*features.low, *features.high) == pytest.approx(expected)


def test_what_is_given_is_used_and_with_all_given_nothing_is_played():
    env = Task(Box(-1, 1, (2,)))
    agent = Agent.for_env(env, bounds=(-3, [4, 5]), initial_value=7, lam=0.5)
    assert (*agent.features.low, *agent.features.high) == (-3, -3, 4, 5)
    assert (agent.initial_value, agent.lam, env.taken) == (7, 0.5, [])
    assert Agent.for_env(env, features=Tiles([0, 0], [1, 1])).features == Tiles([0, 0], [1, 1])


@pytest.mark.parametrize(
    ("space", "steps"), [(TWO, 0), (Box(-1, 1, (2,)), 100), (Box(-np.inf, 1, (2,)), 1000)]
)
def test_random_play_lasts_only_as_long_as_the_ranges_need(space, steps):
    env = Task(space)
    Agent.for_env(env)
    assert len(env.taken) == steps


@pytest.mark.parametrize(
    ("length", "limit", "gamma", "steps"),
    [(20, 1000, 0.995, 20), (0, 50, 0.995, 50), (2500, 9999, 0.995, 2500), (0, 1000, 0.999, 3000)],
)
def test_waves_look_further_where_nothing_ends_an_episode_early(length, limit, gamma, steps):
    env = Task(Box(-1, 1, (7,)), length=length)
    assert Agent.for_env(gymnasium.wrappers.TimeLimit(env, limit)).gamma == gamma
    assert len(env.taken) == steps


@pytest.mark.parametrize(("length", "gamma"), [(20, 0.995), (0, 0.999)])
def test_a_vector_of_environments_gets_the_same_gamma(length, gamma):
    envs = gymnasium.vector.SyncVectorEnv([lambda: Task(Box(-1, 1, (7,)), length=length)] * 3)
    assert Agent.for_env(envs).gamma == gamma


@pytest.mark.parametrize(
    "actions", [Discrete(3, start=5), MultiDiscrete([2, 3]), Box(2, 3, (2, 1)), Box(0, 1, ())]
)
def test_random_play_takes_valid_and_varied_actions(actions):
    env = Task(UNIT, actions=actions)
    Agent.for_env(env)
    assert all(action in actions for action in env.taken)
    assert len(np.unique(env.taken, axis=0)) >= 3


def test_random_play_obeys_masks():
    env = Task(UNIT, actions=Tuple([TWO, TWO]), info={"action_mask": ([0, 1], [1, 1])})
    Agent.for_env(env)
    assert set(env.taken) == {(1, 0), (1, 1)}

    env = Task(UNIT, actions=Discrete(4), info={"action_mask": np.int8([0, 1, 0, 1])})
    Agent.for_env(env)
    assert set(env.taken) == {1, 3}


@pytest.mark.parametrize("env_id", ["CartPole-v1", "MountainCarContinuous-v0", "Taxi-v4"])
def test_the_seed_decides_all_and_a_wrapper_changes_nothing(env_id):
    env = pgfast.envs.make(env_id)
    first = repr(Agent.for_env(env, seed=3))
    assert repr(Agent.for_env(gymnasium.Wrapper(env), seed=3)) == first
    assert repr(Agent.for_env(env_id, seed=3)) == first
    assert repr(Agent.for_env(env, seed=4)) != first
    fresh = Agent.for_env(env, seed=None)
    assert repr(Agent.for_env(env, seed=fresh.seed)) == repr(fresh)


@pytest.mark.parametrize(
    "space",
    [
        Box(0, 255, (210, 160, 3), np.uint8),
        Box(0, 1, (784,)),
        Dict(camera=Box(0, 255, (64, 64, 3), np.uint8), speed=Box(0, 1)),
        Text(5),
    ],
    ids=lambda space: str(space)[:30],
)
def test_images_and_the_like_are_refused_before_any_step(space):
    env = Task(space)
    with pytest.raises(ValueError, match=r"The observation .* Wrap the environment"):
        Agent.for_env(env)
    assert env.taken == []


@pytest.mark.parametrize(
    ("env", "keywords", "message"),
    [
        ("CartPole-v1", {"bounds": ([0, 0], [1, 1])}, "bounds is .* observation's 4"),
        ("CartPole-v1", {"bounds": 3}, "bounds is 3"),
        ("CartPole-v1", {"bounds": (0, np.inf)}, "finite bounds"),
        ("CartPole-v1", {"bounds": (0, 1), "features": Tabular(2)}, "only one"),
        ("CartPole-v1", {"gamma": 2}, "gamma is 2"),
        ("CartPole-v1", {"gama": 0.9}, "gama"),
        ("CartPole-v1", {"seed": -1}, "seed is -1"),
        ("Cartpole-v1", {}, "Did you mean 'CartPole-v1'"),
        (None, {}, "env is None"),
        (Task(Box(0, 1, (2,)), shown=Box(0, 1, (3,))), {}, "3 values"),
        (Task(UNIT, info={"action_mask": [0, 0]}), {}, "mask"),
    ],
)
def test_a_mistake_is_named(env, keywords, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Agent.for_env(env, **keywords)


@pytest.mark.parametrize(
    ("space", "values"),
    [(Box(0, 1, (10, 10, 4), bool), 1), (Box(0, 255, (7, 7, 3), np.uint8), 8)],
    ids=["channels of flags", "small codes in bytes"],
)
def test_a_grid_is_flattened_and_learned_from(space, values):
    class OneThing(Box):
        """An empty grid, but for one thing in its first two rows."""

        def sample(self):
            grid = np.zeros(self.shape, self.dtype)
            grid[self.np_random.integers(2), self.np_random.integers(7), 0] = values
            return grid

    shown = OneThing(space.low, space.high, dtype=space.dtype)
    env = Task(space, shown=shown, pay=lambda obs, action: float(obs[action].any()))
    agent = Agent.for_env(env)
    pgfast.train(agent, env, steps=10_000)
    assert pgfast.evaluate(agent, env, greedy=True).mean() > 0.9


def test_a_mask_in_the_observation_is_no_part_of_the_state():
    env = Task(Dict(action_mask=Box(1, 1, (2,)), observations=Discrete(3)))
    assert Agent.for_env(env).features.features == Tabular(3)


def test_unbounded_actions_take_the_range_that_is_given():
    env = Task(TWO, actions=Box(-np.inf, np.inf, (1,)))
    with pytest.raises(ValueError, match="actions="):
        Agent.for_env(env)
    assert Agent.for_env(env, actions=Box(-3, 3, (1,))).actions.high == 3
