"""Least squares on dense features: the reference, its state, its settings, and `Waves`."""

import copy

import gymnasium
import numpy as np
import pytest
from scenarios import BOX, MAPS, assert_close, bits, play, point, randomise, script, situation

import pgfast
from pgfast import features as F
from pgfast import reference
from pgfast.reference.endings import Endings
from pgfast.reference.equations import Transition

DENSE = {name: MAPS[name] for name in ("Fourier", "RBF", "Dense", "PerAction")} | {
    "Waves": (F.Waves(2, 9, seed=1), point),
    "NestedWaves": (F.Nested(F.Waves(2, 3), {"x": 1, "rest": [1]}), MAPS["Nested"][1]),
    "wild": (F.Dense(3), lambda rng, _: [1, rng.standard_cauchy() ** 3, rng.random() < 0.1]),
}
TOO_LARGE = {
    "Dense": (F.Dense(650), lambda rng, _: rng.normal(0.1, 2, 650)),
    "Waves": (F.Waves(2, 650), point),
}
SETTINGS = {
    "default": {},
    "chosen": {
        "gamma": 0.8,
        "lam": 0.6,
        "discount_actor": True,
        "initial_value": 1.5,
        "actor_step": 0.05,
        "critic_step": 0.3,
    },
    "undiscounted": {"gamma": 1},
    "average": {"average_reward": True, "initial_value": -0.5, "reward_step": 0.005},
}
EPISODES = [(40, False, True), (1, True, False), (2, False, False), (9, True, True)] * 3
KINDS = [(name, actions) for name in DENSE for actions in (3, BOX)]
each_kind = pytest.mark.parametrize(
    ("name", "actions"), [kind for kind in KINDS if kind != ("PerAction", BOX)], ids=str
)


def pulls(agent, observe, count, change=None):
    """Logged rows of a bandit, whose rewards all rise at the row `change`."""
    rng, calls = np.random.default_rng(3), []
    for t in range(count):
        obs, mask, action = situation(agent, observe, rng)
        reward = rng.normal(action) + 50 * (t >= (change or count))
        row = {"obs": obs, "action": action, "reward": reward, "next_obs": None, "mask": mask}
        calls.append(("update", row | {"terminated": True, "prob": rng.uniform(0.2, 1)}))
    return calls


def assert_agrees(features, actions, settings, calls_for):
    fast, plain = (
        randomise(kind(features, actions, seed=5, **settings))
        for kind in (pgfast.Agent, reference.Agent)
    )
    assert fast.estimator == plain.estimator == "least_squares"
    before, calls = fast.theta, calls_for(fast)
    assert_close(play(fast, calls), play(plain, calls))
    assert not np.allclose(fast.theta, before)


@each_kind
@pytest.mark.parametrize("settings", SETTINGS)
def test_episodes_agree_with_the_reference(name, actions, settings):
    features, observe = DENSE[name]
    assert_agrees(features, actions, SETTINGS[settings], lambda a: script(a, observe, EPISODES))


@pytest.mark.parametrize("name", DENSE)
def test_a_bandit_that_changes_agrees_with_the_reference(name):
    features, observe = DENSE[name]
    assert_agrees(features, 2, SETTINGS["chosen"], lambda a: pulls(a, observe, 350, change=250))


@pytest.mark.parametrize("actions", [3, BOX], ids=str)
def test_episodes_of_one_length_and_a_setback_agree_with_the_reference(actions):
    def calls_for(agent):
        calls = script(agent, point, [(2, True, False)] * 250)
        calls = [call for call in calls if call[0] != "update"]
        for _, keywords in calls[550:]:
            keywords |= {"reward": keywords["reward"] - 20} if "reward" in keywords else {}
        return calls

    assert_agrees(F.Waves(2, 1), actions, {}, calls_for)


@pytest.mark.parametrize("actions", [2, BOX], ids=str)
@pytest.mark.parametrize("say", [0, 0.8])
def test_a_doubt_about_who_ends_the_episodes_agrees_with_the_reference(actions, say):
    """Chance ends them at first. Then they only grow longer, or the agent ends them."""
    agents = [kind(F.Dense(2), actions, seed=0) for kind in (pgfast.Agent, reference.Agent)]
    for agent in agents:
        for t, luck in enumerate(np.random.default_rng(0).random(1500)):
            if agent.done:
                action = agent.start([1, np.sin(t)])
            high = np.ravel(action)[0] > (0 if actions == 2 else (BOX.low + BOX.high)[0] / 2)
            ends = luck < (0.4 if t < 300 else 0.05 + say * high)
            action = agent.step([1, np.cos(t)], 50.0 + high, ends)
    assert np.allclose(agents[0].theta, agents[1].theta, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("growth", [1, 1.02])
def test_episodes_that_grow_longer_prove_a_say_where_no_draw_does(growth):
    """A hopper's draws say little of when it falls, yet staying up is most of its reward."""
    endings, random = Endings(), np.random.default_rng(0)
    for episode in range(150):
        length = round(random.geometric(0.2) * growth**episode)
        for t in range(1, length + 1):
            step = Transition(None, None, 0, t < length or None, online=True, length=t)
            endings = endings.watch(step._replace(leaning=random.normal()))
    assert endings.has_say == (growth > 1)


def test_hope_for_a_dropped_action_agrees_with_the_reference():
    rows = [(t % 2, 0.5 if t % 2 else 0.1 + 0.8 * (t > 100)) for t in range(130)]
    agents = [kind(F.Dense(1), 2, seed=0) for kind in (pgfast.Agent, reference.Agent)]
    odds = []
    for action, reward in rows:
        for agent in agents:
            agent.update([1], action, reward, None, terminated=True)
        assert np.allclose(*(agent.probs([1]) for agent in agents), rtol=1e-9, atol=0)
        odds.append(agents[0].probs([1])[0] / agents[0].probs([1])[1])
    assert odds[100] == pytest.approx(0.01)
    assert odds[106] > 0.1


@pytest.mark.parametrize("name", TOO_LARGE)
def test_the_diagonal_forms_agree_with_the_reference(name):
    features, observe = TOO_LARGE[name]
    assert_agrees(features, 2, {}, lambda a: pulls(a, observe, 12))
    assert_agrees(features, BOX, {}, lambda a: script(a, observe, [(20, True, False)]))


@each_kind
def test_a_copy_goes_on_bit_for_bit_from_any_call(name, actions):
    features, observe = DENSE[name]
    agent, twin = (pgfast.Agent(features, actions, seed=2) for _ in range(2))
    calls = script(agent, observe, [(1, True, False)] * 3 + EPISODES[:5])
    if actions == 3:
        calls = pulls(agent, observe, 20) + calls
    for method, keywords in calls:
        twin = copy.deepcopy(twin)
        assert np.array_equal(getattr(agent, method)(**keywords), getattr(twin, method)(**keywords))
    assert bits(agent) == bits(twin)


def test_a_damaged_state_is_refused_or_is_safe_to_go_on_with():
    agent = pgfast.Agent(F.Waves(2, 1), 2, seed=0)
    calls = script(agent, point, EPISODES[:4])
    play(agent, calls)
    state, refused = agent._state(), 0
    for i in np.flatnonzero((state["fitter"] % 1 == 0) & (state["fitter"] != 0)):  # places too
        for value in (-1e9, 1e9):
            damaged, fresh = state["fitter"].copy(), pgfast.Agent(F.Waves(2, 1), 2, seed=0)
            damaged[i] = value
            try:
                fresh._restore(state | {"fitter": damaged})
                for _ in range(40):
                    fresh.update([0, 1], 0, 1.0, [1, 0])
            except (ValueError, pgfast.DivergenceError):
                refused += 1
            assert np.isfinite(fresh.theta).all()
    assert refused
    with pytest.raises(ValueError, match="fitter"):
        agent._restore(state | {"fitter_lengths": state["fitter_lengths"][::-1]})


def test_a_batch_of_a_log_gives_the_bits_of_its_rows():
    rng = np.random.default_rng(0)
    obs, actions, rewards = rng.normal(size=(201, 2)), rng.integers(2, size=200), rng.random(200)
    whole, by_rows = (pgfast.Agent(F.Waves(2, 4), 2, seed=0) for _ in range(2))
    whole.update_batch(obs[:-1], actions, rewards, obs[1:])
    for row in zip(obs, actions, rewards, obs[1:], strict=False):
        by_rows.update(*row)
    assert bits(whole) == bits(by_rows)


@pytest.mark.parametrize(
    ("settings", "values"),
    [({"gamma": 0.5}, [1 + 0.5 * 4, 4]), ({"gamma": 1, "initial_value": 7}, [5, 4])],
)
def test_values_are_the_returns(settings, values):
    agent = pgfast.Agent(F.Dense(2), 2, seed=0, **settings)
    for _ in range(1000):
        agent.start([1, 0])
        agent.step([0, 1], 1)
        agent.step([0, 1], 4, terminated=True)
    assert agent.value_batch(np.eye(2)) == pytest.approx(values, abs=1e-6)


def test_the_reward_rate_and_the_differences_of_values_are_those_of_a_cycle():
    agent, states = pgfast.Agent(F.Dense(2), 2, average_reward=True, seed=0), np.eye(2)
    agent.start(states[0])
    for t in range(1, 30_000):
        agent.step(states[t % 2], 4 * (t % 2))
    assert agent.reward_rate == pytest.approx(2, abs=0.01)
    assert agent.value(states[0]) - agent.value(states[1]) == pytest.approx(4 - 2, abs=0.05)


def test_rewards_that_never_vary_leave_the_policy_as_it_was():
    agent = pgfast.Agent(F.Waves(2, 8), 3, seed=0)
    agent.start([0, 0])
    for obs in np.random.default_rng(0).normal(size=(3000, 2)):
        agent.step(obs, -0.1)
    assert not agent.theta.any()


@pytest.mark.parametrize("step", ["actor_step", "critic_step"])
@pytest.mark.parametrize("length", [1, 5])
def test_a_step_size_of_zero_freezes_its_weights(step, length):
    agent = randomise(pgfast.Agent(F.Dense(2), 2, seed=0, **{step: 0}))
    theta, w = agent.theta, agent.w
    calls = script(agent, point, [(length, True, False)] * 60)
    play(agent, [call for call in calls if call[0] != "update"])
    assert np.array_equal(agent.theta, theta) == (step == "actor_step")
    assert np.array_equal(agent.w, w) == (step == "critic_step")


def test_each_agent_measures_its_own_scales_and_the_map_stays_as_it_was():
    waves, rng = F.Waves(2, 8), np.random.default_rng(0)
    before = waves([1, 2])
    for unit in (1e-3, 1e6):
        agent = pgfast.Agent(waves, 2, seed=0)
        assert agent.features is waves
        for obs in rng.normal([5, -1], [1, 2], (4000, 2)) * unit:
            agent.step(obs, agent.start(obs) * obs[1], terminated=True)
        assert agent.features.mean / unit == pytest.approx([5, -1], abs=0.15)
        assert agent.features.scale / unit == pytest.approx([1, 2], rel=0.1)
        assert agent.features(obs) @ agent.w == pytest.approx(agent.value(obs))
        assert (agent.features(obs) @ agent.theta).argmax() == agent.act(obs, greedy=True)
    assert np.array_equal(waves([1, 2]), before)


def test_evaluation_sees_the_scales_and_changes_nothing():
    agent = pgfast.Agent(F.Waves(4, 32), 2, seed=0)
    pgfast.train(agent, "CartPole-v1", steps=5000)
    fixed, before = pgfast.Agent(agent.features, 2, seed=0), bits(agent)
    fixed.theta = agent.theta
    scores = [pgfast.evaluate(a, "CartPole-v1", 5, greedy=True, seed=1) for a in (agent, fixed)]
    assert np.array_equal(*scores)
    assert bits(agent) == before


def test_waves_weigh_as_much_as_their_inputs():
    waves = F.Waves(6, 300, mean=0, scale=1)
    x = np.array([waves(obs) for obs in np.random.default_rng(0).normal(size=(500, 6))])
    assert (x[:, 7:] ** 2).sum(axis=1).mean() == pytest.approx(6, rel=0.1)
    assert waves([1e9, -1e9, 0, 0, 0, 2])[:7].tolist() == [1, 5, -5, 0, 0, 0, 2]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: F.Waves(0), "inputs"),
        (lambda: F.Waves(10**4, 10**4), "waves"),
        (lambda: F.Waves(2, mean=0), "both"),
        (lambda: F.Waves(2, mean=[0, np.nan], scale=1), "mean"),
        (lambda: F.Waves(2, mean=0, scale=[1, 0]), "scale"),
        (lambda: pgfast.Predictor(F.Waves(2)), "Give mean and scale"),
        (lambda: pgfast.Agent(F.Waves(2), 2, estimator="td_error"), "Give mean and scale"),
        (lambda: pgfast.Agent(F.Tabular(2), 2, estimator="least_squares"), "dense features"),
        (
            lambda: pgfast.Agent(
                F.Dense(2),
                2,
                estimator="least_squares",
                step_rule="constant",
                actor_step=1,
                critic_step=1,
            ),
            "its own steps",
        ),
    ],
)
def test_what_cannot_work_is_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()


class Untouchable(gymnasium.Env):
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, inputs):
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (inputs,))


@pytest.mark.parametrize(("inputs", "frequency"), [(7, 2), (16, 1.4), (120, 1)])
def test_for_env_gives_many_inputs_waves_and_with_a_gamma_plays_no_step(inputs, frequency):
    agent = pgfast.Agent.for_env(Untouchable(inputs), seed=3, gamma=0.9)
    assert agent.features == F.Waves(inputs, frequency=frequency, seed=3)
    assert (agent.estimator, agent.gamma) == ("least_squares", 0.9)


def test_for_env_gives_a_gaussian_policy_smooth_waves():
    env = Untouchable(7)
    env.action_space = BOX
    assert pgfast.Agent.for_env(env, gamma=0.9).features == F.Waves(7)


def test_for_env_gives_least_squares_waves_even_over_few_inputs():
    agent = pgfast.Agent.for_env(Untouchable(2), estimator="least_squares", gamma=0.9)
    assert agent.features == F.Waves(2, frequency=2)


def test_the_frequency_multiplies_the_waves_slopes_and_not_their_phases():
    plain, quick = F.Waves(3, 8).slopes, F.Waves(3, 8, frequency=2).slopes
    assert np.array_equal(quick, plain * [[1], [2], [2], [2]])
    with pytest.raises(ValueError, match="frequency is -1"):
        F.Waves(3, frequency=-1)


def test_a_stored_mean_that_no_inputs_could_have_is_refused():
    agent, fresh = (pgfast.Agent(pgfast.features.Waves(2, 4), 2, seed=0) for _ in range(2))
    state = agent._state()
    state["scaling"][0] = -1e308
    with pytest.raises(ValueError, match="stored scaling"):
        fresh._restore(state)
