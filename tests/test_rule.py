"""The parts of the auto rule, and a quick pass over the marks of bench/marks.py."""

import numpy as np
import pytest
from gymnasium.spaces import Box

import pgfast
from bench import marks
from pgfast import reference
from pgfast.features import Dense, Tabular, Tiles

QUICK = [
    row
    for row in marks.rows()
    if row.steps <= 10**6
    and not any(
        slow in row.name for slow in ("10x", "rewards x", "units", "held out", "Acrobot", "early")
    )
]


@pytest.mark.parametrize("row", QUICK, ids=lambda row: row.name)
def test_the_default_reaches_the_mark(row):
    assert row.score(row.steps, seed=0) >= row.mark


@pytest.mark.parametrize("unit", [2.0**10, 2.0**-10])
def test_for_env_learns_the_same_bits_in_other_units(unit):
    def policy(unit):
        env = pgfast.envs.make("CartPole-v1")
        space = env.observation_space
        space = marks.Box(space.low * unit, space.high * unit)
        env = marks.TransformObservation(env, lambda obs: obs * unit, space)
        env = marks.TransformReward(env, lambda reward: reward * unit)
        agent = pgfast.Agent.for_env(env)
        pgfast.train(agent, env, steps=2000)
        return agent.theta

    assert np.array_equal(policy(unit), policy(1))


def pull(agent, rewards, steps):
    for _ in range(steps):
        agent.step(0, rewards[agent.start(0)], True)


@pytest.mark.parametrize("estimator", ["tree_backup", "td_error", "all_actions"])
def test_a_useless_arm_keeps_its_share_of_two_percent(estimator):
    agent = pgfast.Agent(Tabular(1), 4, estimator=estimator, seed=0)
    agent.theta = [[0, -50, -50, -50]]
    pull(agent, [1, 0, 0, 0], 20)
    probs = agent.probs(0)
    assert probs[1:] / probs[0] == pytest.approx(0.02 / 4, rel=0.05)


def test_an_actor_step_of_zero_freezes_even_a_hard_policy():
    agent = pgfast.Agent(Tabular(1), 2, actor_step=0, seed=0)
    agent.theta = [[0, -50]]
    pull(agent, [0, 1], 20)
    assert agent.theta.tolist() == [[0, -50]]


@pytest.mark.parametrize("estimator", ["tree_backup", "td_error"])
@pytest.mark.parametrize("reward", [-7, 7])
@pytest.mark.parametrize(("lengths", "expected"), [([1], 1), ([1, 2], 1 + 0.9 / 2), ([0], 10)])
def test_values_include_the_level(estimator, reward, lengths, expected):
    """The first state's return, where an episode lasts one step, one or two, or for ever."""
    agent = pgfast.Agent(Tabular(2), 1, estimator=estimator, gamma=0.9, critic_step=0.02, seed=0)
    for length in lengths * 3000:
        agent.start(0)
        if length == 2:
            agent.step(1, reward)
        agent.step(0, reward, terminated=length > 0, truncated=True)
    assert agent.value(0) == pytest.approx(reward * expected, rel=0.02)


@pytest.mark.parametrize("actions", [2, marks.Box(-1, 1, (1,))], ids=["softmax", "gaussian"])
def test_the_first_reward_is_learned(actions):
    agent = pgfast.Agent(Tabular(1), actions, seed=0)
    agent.start(0)
    agent.step(0, 7, True)
    assert agent.value(0) == 7


def test_the_first_way_out_is_not_punished():
    """Every step costs, so a return of −1 cannot be worse than was expected of the last."""
    agent = pgfast.Agent(Tabular(1), 1, seed=0)
    agent.start(0)
    for reward in [-1, -3] * 100:
        agent.step(0, reward)
    agent.step(0, -1, True)
    assert agent.td_error > 0


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("kind", [pgfast.Agent, pgfast.QLearning])
def test_the_path_along_the_cliff_is_found(kind, seed):
    agent = kind.for_env("CliffWalking-v1", seed=seed)
    pgfast.train(agent, "CliffWalking-v1", steps=400_000, seed=seed)
    assert pgfast.evaluate(agent, "CliffWalking-v1", 1, greedy=True, max_episode_steps=99) == -13


def test_the_second_outlier_counts_in_full():
    agent = pgfast.Agent(Tabular(1), 1, initial_value=0, critic_step=0, seed=0)
    errors = []
    for reward in 1, 1, 1, 1000, 1, 1000:
        pull(agent, [reward], 1)
        errors.append(agent.td_error)
    assert errors[3] <= 2
    assert errors[5] == 1000


@pytest.mark.parametrize("actions", [3, marks.Box(-1, 1, (1,))], ids=["softmax", "gaussian"])
@pytest.mark.parametrize("ending", [{"gamma": 1}, {"gamma": 0.9}, {"average_reward": True}])
def test_the_level_and_a_setback_agree_with_the_reference(actions, ending):
    """Costs and then prizes in episodes of one length, and at last costs in any length."""

    def outcome(kind):
        agent, rng = (
            kind(Tiles(0, 1, tilings=4), actions, seed=0, **ending),
            np.random.default_rng(0),
        )
        for episode in range(300):
            action = agent.start(rng.random())
            length = 5 if episode < 240 else rng.integers(1, 9)
            terminates = episode > 40 and "gamma" in ending
            for t in range(1, length + 1):
                reward = float(np.sum(action)) + (-9, 9, 9, 9, -30)[episode // 60]
                action = agent.step(rng.random(), reward, t == length and terminates, t == length)
        return [*agent.theta.flat, *agent.w.flat, agent.value(0.5), agent.reward_rate]

    np.testing.assert_allclose(outcome(pgfast.Agent), outcome(reference.Agent), 1e-9, 1e-9)


def test_one_wild_observation_does_not_slow_a_predictor():
    predictor = pgfast.Predictor(Dense(1))
    predictor.update([1e6], 0)
    predictor.update_batch(np.ones((30, 1)), np.ones(30))
    assert predictor.value([1]) == pytest.approx(1 - 0.8**30)


@pytest.mark.parametrize("seed", range(12))
def test_a_thermostat_under_average_reward_settles_on_no_poor_habit(seed):
    agent = pgfast.Agent(
        pgfast.features.Tiles(-10, 50, tiles=24), 4, average_reward=True, seed=seed
    )
    temperature = 10.0
    level = agent.start([temperature])
    for _ in range(20_000):
        temperature += 0.4 * level - 0.05 * (temperature - 10)
        level = agent.step([temperature], -abs(temperature - 21))
    assert agent.reward_rate > -0.7


@pytest.mark.parametrize("actions", [2, Box(-1, 1, (1,))], ids=["softmax", "gaussian"])
def test_a_quietened_constant_agrees_with_the_reference(actions):
    agents = [kind(Tabular(2), actions, seed=0) for kind in (pgfast.Agent, reference.Agent)]
    for side, luck in np.random.default_rng(0).random((400, 2)):
        for agent in agents:
            if agent.done:
                agent.start(0)
            agent.step(int(side < 0.5), 100 + side, luck < 0.2)
    assert agents[1].memory.rule.rewards.doubt > 0
    assert agents[0].value(0) == pytest.approx(agents[1].value(0), rel=1e-9)
    np.testing.assert_allclose(agents[0].theta, agents[1].theta, rtol=1e-7, atol=1e-9)
