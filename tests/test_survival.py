"""What the default on tables, tiles and sparse features must survive, with either policy."""

import copy

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from gymnasium.wrappers import TransformReward

import pgfast
from pgfast import Agent
from pgfast.envs import FiniteEnv, Tables
from pgfast.features import HashedTiles, Sparse, Tabular, Tiles

# Each map, and how it is shown a side of 0 or 1 with an irrelevant number from 0 to 1.
MAPS = {
    "Tabular": (Tabular(8), lambda side, other: side + 2 * int(4 * other)),
    "Tiles": (Tiles([0, 0], [1, 1], tiles=4), lambda side, other: [side, other]),
    "HashedTiles": (HashedTiles([0, 0], [1, 1]), lambda side, other: [side, other]),
    "Sparse": (Sparse(9), lambda side, other: ([side, 2 + int(4 * other)], [1e3, 1e3])),
}
POLICIES = {"softmax": 2, "gaussian": Box(-1, 2, (1,))}
every_agent = pytest.mark.parametrize(
    "pupil", [(name, policy) for name in MAPS for policy in POLICIES], ids="-".join, indirect=True
)


class Pupil:
    """A default agent that must name the side it is shown."""

    def __init__(self, name, policy):
        features, self.show = MAPS[name]
        self.agent, self.rng = Agent(features, POLICIES[policy], seed=0), np.random.default_rng(0)
        self.swapped = False

    def question(self):
        side = int(self.rng.random() < 0.5)
        return self.show(side, self.rng.random()), side ^ self.swapped

    def practise(self, steps, pay=lambda reward: reward, length=1, terminates=True):
        for _ in range(steps // length):
            obs, answer = self.question()
            action = self.agent.start(obs)
            for t in range(1, length + 1):
                reward, (obs, answer) = -abs(float(np.sum(action)) - answer), self.question()
                over = t == length
                action = self.agent.step(obs, pay(reward), over and terminates, over)

    def knows(self):
        questions = [self.question() for _ in range(100)]
        misses = [abs(np.sum(self.agent.act(obs)) - answer) for obs, answer in questions]
        return np.mean(np.less(misses, 0.5)) > 0.85

    def steps_to_know(self, most):
        for steps in range(100, most + 1, 100):
            self.practise(100)
            if self.knows():
                return steps
        return np.inf


@pytest.fixture
def pupil(request):
    return Pupil(*request.param)


@every_agent
@pytest.mark.parametrize(("unit", "offset"), [(1e-6, 0), (1e6, 0), (1, 1e6), (1, -1e6)])
def test_rewards_may_have_any_unit_and_any_constant(pupil, unit, offset):
    pupil.practise(6000, lambda reward: unit * reward + offset)
    assert pupil.knows()


@every_agent
@pytest.mark.parametrize("terminates", [True, False])
@pytest.mark.parametrize("offset", [1000, -1000])
def test_a_constant_is_harmless_in_episodes_of_one_length(pupil, offset, terminates):
    pupil.practise(40_000, lambda reward: reward + offset, 20, terminates)
    assert pupil.knows()


@every_agent
@pytest.mark.parametrize("offset", [5, 1000, -1e6])
def test_a_constant_is_harmless_where_chance_ends_the_episodes(pupil, offset):
    for length in pupil.rng.geometric(0.1, 4000):
        pupil.practise(length, lambda reward: reward + offset, length)
    assert pupil.knows()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("constant", [10, -10, 1e4])
@pytest.mark.parametrize("risk", [2, 10])
def test_a_constant_counts_where_the_agent_ends_the_episodes(risk, constant, seed):
    """Action 1 ends them more often, which outweighs a bribe of 1 for the wrong action."""
    agent, chosen = Agent(Tabular(1), 2, seed=seed), []
    for luck in np.random.default_rng(seed).random(200_000):
        if agent.done:
            action = agent.start(0)
        chosen.append(action)
        action = agent.step(0, constant + np.sign(constant) * action, luck < 0.05 * risk**action)
    assert abs(np.mean(chosen[-50_000:]) - (constant < 0)) < 0.15


def test_a_policy_that_is_held_still_is_valued_with_its_constant():
    """State 0 leads to state 1, which ends the episode at every other step."""
    agent, rng = Agent(Tabular(2), 2, actor_step=0, gamma=1, seed=0), np.random.default_rng(0)
    gaps = []
    for length in 1 + rng.geometric(0.5, 5000):
        agent.start(0)
        for t in range(1, length + 1):
            agent.step(1, 100 + rng.random(), t == length)
        gaps.append(agent.value(0) - agent.value(1))
    assert np.mean(gaps[1000:]) == pytest.approx(100.5, rel=0.2)


@every_agent
def test_a_task_that_changes_late_is_relearned(pupil):
    allowed = max(5 * pupil.steps_to_know(5000), 1000)
    pupil.practise(50_000)
    pupil.swapped = True
    assert pupil.steps_to_know(allowed) <= allowed


@every_agent
@pytest.mark.parametrize("age", [0, 1, 3000])
@pytest.mark.parametrize("wild", [1e9, -1e9])
def test_one_wild_reward_costs_a_few_thousand_steps_at_most(pupil, age, wild):
    allowed = copy.deepcopy(pupil).steps_to_know(10_000) + 3000
    pupil.practise(age)
    pupil.practise(1, lambda _: wild)
    assert pupil.steps_to_know(allowed) <= allowed


@every_agent
def test_a_change_is_noticed_as_soon_after_a_wild_reward(pupil):
    allowed = max(5 * pupil.steps_to_know(5000), 1000)
    pupil.practise(30_000)
    pupil.practise(1, lambda _: -1e9)
    pupil.practise(100)
    pupil.swapped = True
    assert pupil.steps_to_know(allowed) <= allowed


@every_agent
def test_one_tiny_logged_probability_costs_a_few_thousand_steps_at_most(pupil):
    pupil.practise(4000)
    obs, _ = pupil.question()
    pupil.agent.update(obs, pupil.agent.act(obs), -1, None, True, prob=1e-12)
    assert pupil.steps_to_know(2000) <= 2000


@pytest.mark.parametrize("policy", POLICIES)
def test_one_wild_sparse_value_costs_a_few_thousand_steps_at_most(policy):
    pupil = Pupil("Sparse", policy)
    pupil.practise(4000, length=5)
    pupil.agent.start(pupil.question()[0])
    pupil.agent.step(([0, 2], [1e12, 1e3]), 0)
    pupil.agent.step(pupil.question()[0], 0, truncated=True)
    pupil.swapped = True
    pupil.practise(15_000, length=5)
    assert pupil.knows()


def score(agent, env_id):
    return pgfast.evaluate(agent, env_id, 100, seed=1).mean()


def test_a_large_constant_cost_does_not_stop_the_pendulum():
    env = TransformReward(pgfast.envs.make("Pendulum-v1"), lambda reward: reward - 100)
    agent = Agent.for_env(env)
    pgfast.train(agent, env, steps=100_000)
    assert score(agent, "Pendulum-v1") > -250


def test_a_small_cost_of_acting_does_not_stop_the_search_for_a_goal():
    class Tiring(gymnasium.Wrapper):
        def step(self, action):
            obs, reward, *rest = self.env.step(action)
            return obs, reward - 0.01 * (action != 1), *rest

    env = Tiring(pgfast.envs.make("MountainCar-v0"))
    agent = Agent.for_env(env)
    pgfast.train(agent, env, steps=100_000)
    assert score(agent, "MountainCar-v0") > -130


def test_without_a_discount_a_time_limit_keeps_the_values_finite():
    agent = Agent.for_env("Pendulum-v1", gamma=1)
    pgfast.train(agent, "Pendulum-v1", steps=300_000)
    assert score(agent, "Pendulum-v1") > -300
    assert abs(agent.value([1, 0, 0])) < 200 * 17  # an episode of the largest costs


def test_an_old_agent_relearns_a_lake_whose_moves_are_turned():
    t = pgfast.envs.make("FrozenLake-v1").tables
    outcomes = t.next_states, t.probabilities, t.rewards, t.terminated
    turned = FiniteEnv(Tables(t.states, (t.actions + 1) % 4, *outcomes, start=t.start), 100)
    agent = Agent.for_env("FrozenLake-v1")
    pgfast.train(agent, "FrozenLake-v1", steps=2_000_000)
    pgfast.train(agent, turned, steps=250_000, seed=1)
    assert pgfast.evaluate(agent, turned, 500, seed=2).mean() > 0.6


@pytest.mark.parametrize("most", [40, 2000])
def test_the_action_range_may_be_far_wider_than_its_useful_part(most):
    """Twenty loaves sell at 3 and each costs 1, so the best order earns 40."""
    agent, profits = Agent(Tabular(1), Box(0, most, (1,)), seed=0), []
    for _ in range(30_000):
        order = float(agent.start(0)[0])
        profits.append(3 * min(order, 20) - order)
        agent.step(0, profits[-1], True)
    assert np.mean(profits[-1000:]) > 35


def test_a_range_that_grows_as_the_policy_improves_is_followed():
    class Ladder(gymnasium.Env):
        """Each rung needs its own move, and a wrong one ends the climb."""

        observation_space, action_space = Box(0, np.inf, (1,)), Discrete(2)

        def reset(self, *, seed=None, options=None):
            self.rung = 0
            return [0], {}

        def step(self, action):
            right = action == self.rung // 3 % 2
            self.rung += 1
            return [self.rung], float(right), not right or self.rung == 40, False, {}

    agent = Agent.for_env(Ladder())
    assert agent.features.high < 20
    pgfast.train(agent, Ladder(), steps=30_000)
    assert pgfast.evaluate(agent, Ladder(), 20).mean() > 35


@pytest.mark.parametrize("name", MAPS)
def test_a_log_teaches_the_better_action_even_if_the_logger_shunned_it(name):
    pupil = Pupil(name, "softmax")
    for _ in range(5000):
        (obs, answer), right = pupil.question(), pupil.rng.random() < 0.1
        action = answer if right else 1 - answer
        pupil.agent.update(obs, action, float(right), None, True, prob=0.1 if right else 0.9)
    assert pupil.knows()


@pytest.mark.parametrize("features", [Tabular(1), pgfast.features.Dense(1)], ids=["table", "dense"])
@pytest.mark.parametrize("reward", [1, -1])
def test_rows_in_a_regular_order_are_not_taken_for_episodes_of_one_length(features, reward):
    """Action 0 goes on and action 1 ends the episode, so the reward's sign decides."""
    agent, obs = Agent(features, 2, gamma=0.9, seed=0), 0 if features == Tabular(1) else [1]
    for _ in range(3000):
        for action in (0, 1):
            agent.update(obs, action, reward, obs, terminated=action == 1, prob=0.5)
    assert agent.probs(obs)[int(reward < 0)] > 0.9
