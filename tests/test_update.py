"""Learning from logged transitions, and the batch forms."""

import numpy as np
import pandas as pd
import pytest
from gymnasium.spaces import Box, Discrete, MultiDiscrete, Tuple
from scenarios import BOX, MAPS, assert_close, bits, randomise, textbook, transition

import pgfast
from pgfast import features as F

STEPWISE = ["td_error", "sampled", "all_actions"]
COLUMNS = {"action": "actions", "reward": "rewards", "prob": "probs", "mask": "masks"}
COLUMNS |= {"next_mask": "next_masks"}


def as_columns(rows):
    """The keywords of `update_batch` for those of several calls of `update`."""
    return {COLUMNS.get(name, name): [row[name] for row in rows] for name in rows[0]}


def twins(features, actions, **settings):
    return [randomise(pgfast.Agent(features, actions, seed=0, **settings)) for _ in range(2)]


@pytest.mark.parametrize("estimator", STEPWISE)
def test_update_is_a_step_without_traces(estimator):
    """The level is given, since only an episode's own steps show how long it is."""
    features, observe = MAPS["Tiles"]
    stepped, updated = twins(features, 3, estimator=estimator, lam=0, initial_value=0)
    rng = np.random.default_rng(0)
    obs = observe(rng, 3)
    action = stepped.start(obs)
    for t in range(30):
        next_obs, reward = observe(rng, 3), rng.normal()
        updated.update(obs, action, reward, next_obs, t == 29)
        obs, action = next_obs, stepped.step(next_obs, reward, t == 29)
    assert_close(updated.theta, stepped.theta)
    assert_close(updated.w, stepped.w)
    assert updated.steps == 30


def test_update_leaves_the_traces_and_the_pending_action_alone():
    agent = textbook(F.Tabular(4), 2, gamma=1, lam=0.5)
    actions = [agent.start(0), agent.step(1, 0)]
    agent.update(2, 1, 8, 3, True)
    assert (agent.w.tolist(), agent.done) == ([0, 0, 8, 0], False)
    agent.step(3, 1, True)
    assert agent.w.tolist() == [0.5, 1, 8, 0]
    assert agent.theta[[0, 1, 2], [*actions, 1]].tolist() == [0.25, 0.5, 4]


@pytest.mark.parametrize(
    ("estimator", "actor", "critic"), [("td_error", 4, 4), ("sampled", 4, 1), ("all_actions", 1, 1)]
)
def test_rho_weights_only_what_depends_on_the_behaviour(estimator, actor, critic):
    def changes(prob):
        agent = textbook(F.Tabular(1), 2, estimator=estimator)
        agent.w = w = np.array([1.0] if estimator == "td_error" else [[1.0, 3.0]])
        agent.update(0, 1, 5, 0, True, prob=prob)
        return agent.theta, agent.w - w

    (theta, w), (weighted_theta, weighted_w) = changes(None), changes(0.125)
    assert theta.any()
    assert w.any()
    assert_close(weighted_theta, actor * theta)
    assert_close(weighted_w, critic * w)


@pytest.mark.parametrize("estimator", STEPWISE)
@pytest.mark.parametrize("arms", [3, 20, 50])
def test_defaults_recover_the_best_arms_from_a_uniform_log(estimator, arms):
    rng, rows = np.random.default_rng(0), 100_000
    contexts, actions = rng.integers(2, size=rows), rng.integers(arms, size=rows)
    rewards = (actions == contexts + 1) + rng.normal(0, 0.5, rows)
    agent = pgfast.Agent(F.Tabular(2), arms, estimator=estimator)
    ends, probs = np.ones(rows, bool), np.full(rows, 1 / arms)
    agent.update_batch(contexts, actions, rewards, contexts, ends, probs=probs)
    assert min(agent.probs(0)[1], agent.probs(1)[2]) > 0.9


@pytest.mark.parametrize("estimator", STEPWISE)
def test_the_best_policy_is_recovered_from_the_shuffled_log_of_a_bad_one(estimator):
    # In a row of four states, action 0 cashes in 1 and action 1 moves on. Leaving the last pays 5.
    # The behaviour cashes in nine times in ten, so by its own values cashing in at once is best.
    rng, rows = np.random.default_rng(0), 200_000
    states, onward = rng.integers(4, size=rows), rng.random(rows) < 0.1
    rewards, ends = np.where(onward, 5 * (states == 3), 1), ~onward | (states == 3)
    agent = pgfast.Agent(F.Tabular(4), 2, gamma=0.9, estimator=estimator)
    probs = np.where(onward, 0.1, 0.9)
    agent.update_batch(states, onward, rewards, (states + 1) % 4, ends, probs=probs)
    assert agent.probs_batch(np.arange(4))[:, 1].min() > 0.9
    assert agent.value(0) == pytest.approx(5 * 0.9**3, rel=0.1)


def test_a_gaussian_recovers_the_best_action_from_a_clipped_log():
    space, rng = Box(-1, 1, (1,)), np.random.default_rng(0)
    behaviour, agent = (pgfast.Agent(F.Tabular(1), space, seed=0) for _ in range(2))
    behaviour.theta = [[-0.5, 0]]
    for _ in range(20_000):
        action = behaviour.start(0)
        reward = rng.normal(-((action[0] - 0.4) ** 2), 0.05)
        agent.update(0, action, reward, 0, True, prob=behaviour.action_prob)
    assert agent.act(0, greedy=True) == pytest.approx(0.4, abs=0.2)


def test_a_terminal_transition_needs_no_next_observation():
    given, omitted = twins(F.Dense(2), 2)
    given.update([1, 2], 0, 1, [3, 4], True)
    omitted.update([1, 2], 0, 1, None, True)
    given.update_batch([[1, 2], [3, 4]], [0, 1], [1, 2], [[3, 4], [5, 6]], [False, True])
    omitted.update_batch([[1, 2], [3, 4]], [0, 1], [1, 2], [[3, 4], None], [False, True])
    assert bits(omitted) == bits(given)
    with pytest.raises(TypeError, match="next_obs"):
        omitted.update([1, 2], 0, 1, None, False)


def test_reinforce_refuses_update():
    agent = pgfast.Agent(F.Tabular(1), 2, estimator="reinforce")
    with pytest.raises(ValueError, match="whole episodes"):
        agent.update(0, 0, 1, 0)
    with pytest.raises(ValueError, match="whole episodes"):
        agent.update_batch([0], [0], [1], [0])


SPACES = {
    "Discrete": Discrete(3, start=2),
    "MultiDiscrete": MultiDiscrete([2, 3]),
    "Tuple": Tuple([Discrete(2), Discrete(3)]),
    "Box": BOX,
    "float32": Box(-1, 2, (2, 1)),
}
BATCHES = [(name, "Discrete", estimator) for name in MAPS for estimator in STEPWISE[:2]]
BATCHES += [("Tiles", space, "td_error") for space in list(SPACES)[1:]]


@pytest.mark.parametrize(("features", "space", "estimator"), BATCHES)
def test_batch_forms_give_the_bits_of_the_single_forms(features, space, estimator):
    (features, observe), rng = MAPS[features], np.random.default_rng(0)
    single, batched = twins(features, SPACES[space], estimator=estimator)
    rows = [transition(single, observe, rng) for _ in range(20)]
    columns = as_columns(rows)
    for row in rows:
        single.update(**row)
    batched.update_batch(**columns)

    obs, masks = columns["obs"], columns["masks"]
    pairs = list(zip(obs, masks, strict=True))
    assert batched.value_batch(obs, masks).tolist() == [single.value(*pair) for pair in pairs]
    for greedy in (False, True):
        actions = [single.act(x, greedy, mask) for x, mask in pairs]
        assert np.array_equal(batched.act_batch(obs, greedy, masks), actions)
    if not isinstance(SPACES[space], Box):
        for row, pair in zip(batched.probs_batch(obs, masks), pairs, strict=True):
            probs = single.probs(*pair)
            assert np.array_equal(row, np.pad(probs, (0, len(row) - len(probs))))
    assert bits(batched) == bits(single)


@pytest.mark.parametrize(
    ("features", "shape"),
    [(F.Tabular(4), ()), (F.Dense(5), (5,)), (F.Sparse(4), (2,)), (F.PerAction(2), (3, 2))],
    ids=str,
)
@pytest.mark.parametrize("form", [np.asarray, np.float32, np.asfortranarray, np.ndarray.tolist])
def test_arrays_of_any_layout_give_the_bits_of_the_single_forms(features, shape, form):
    rng = np.random.default_rng(0)
    obs, next_obs = rng.integers(4, size=(2, 20, *shape))
    actions, rewards, ends = rng.integers(2, size=(3, 20))
    masks = np.column_stack([np.ones((20, 2), int), rng.integers(2, size=20)])
    single, batched = twins(features, 3)
    for *row, mask in zip(obs, actions, rewards, next_obs, ends, masks, strict=True):
        single.update(*row, mask=mask)
    batched.update_batch(*map(form, (obs, actions, rewards, next_obs, ends)), masks=form(masks))
    assert bits(batched) == bits(single)


@pytest.mark.parametrize("space", ["MultiDiscrete", "Box"])
def test_the_columns_of_a_data_frame_serve_as_a_batch(space):
    (features, observe), rng = MAPS["Tiles"], np.random.default_rng(0)
    listed, framed = twins(features, SPACES[space])
    columns = as_columns([transition(listed, observe, rng) for _ in range(20)])
    listed.update_batch(**columns)
    framed.update_batch(**pd.DataFrame(columns, index=range(20, 0, -1)))
    assert bits(framed) == bits(listed)


def test_an_empty_batch_does_nothing():
    agent = pgfast.Agent(F.Dense(2), 3)
    before = bits(agent)
    agent.update_batch([], [], [], np.zeros((0, 2)))
    assert agent.probs_batch(np.zeros((0, 2))).shape == (0, 3)
    assert agent.act_batch([]).shape == agent.value_batch([]).shape == (0,)
    assert bits(agent) == before


def good_batch():
    return {
        "obs": np.zeros((9, 2)),
        "actions": np.zeros(9),
        "rewards": np.ones(9),
        "next_obs": np.ones((9, 2)),
        "terminated": np.zeros(9),
        "probs": np.full(9, 0.5),
        "masks": np.ones((9, 2)),
        "next_masks": np.ones((9, 2)),
    }


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist])
@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("obs", np.nan, "obs holds nan"),
        ("next_obs", np.inf, "next_obs holds inf"),
        ("actions", 2, "action is 2"),
        ("actions", 0.5, "action is 0.5"),
        ("rewards", np.nan, "reward is nan"),
        ("terminated", 2, "terminated is 2"),
        ("terminated", 1, "terminated is True"),
        ("probs", 0, "prob is 0"),
        ("probs", 1.5, "prob is 1.5"),
        ("masks", [0, 1], "action is 0"),
        ("masks", [1, 2], "The mask of obs"),
        ("next_masks", 0, "The mask allows no action"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_applied(column, value, message, form):
    agent, batch = pgfast.Agent(F.Dense(2), 2, average_reward=True), good_batch()
    batch[column][7] = value
    before = bits(agent)
    with pytest.raises(ValueError, match=f"row 7: {message}"):
        agent.update_batch(**{name: form(values) for name, values in batch.items()})
    assert bits(agent) == before


@pytest.mark.parametrize("column", list(good_batch())[1:])
def test_a_column_of_another_length_is_named(column):
    batch = good_batch()
    with pytest.raises(ValueError, match=rf"{column} has (shape \()?8"):
        pgfast.Agent(F.Dense(2), 2).update_batch(**batch | {column: batch[column][1:]})


@pytest.mark.parametrize("method", ["probs_batch", "value_batch", "act_batch"])
def test_a_query_names_its_bad_row_and_uses_no_random_numbers(method):
    agent = pgfast.Agent(F.Tabular(3), 2)
    before = bits(agent)
    with pytest.raises(ValueError, match="row 2: obs holds 3"):
        getattr(agent, method)(np.array([0, 1, 3]))
    assert bits(agent) == before


@pytest.mark.parametrize(("step_rule", "rate"), [("auto", 0.5), ("constant", 0.2)])
def test_only_the_auto_rule_corrects_the_reward_rate(step_rule, rate):
    # The agent takes each arm half the time; the log took the one that pays a fifth of the time.
    steps = {"actor_step": 0, "critic_step": 0.01, "reward_step": 0.001}
    given = {"estimator": "td_error", "initial_value": 0, "step_rule": step_rule}
    agent = pgfast.Agent(F.Tabular(1), 2, average_reward=True, **given, **steps)
    actions = np.tile([0, 0, 1, 0, 0], 4000)
    states = np.zeros_like(actions)
    agent.update_batch(states, actions, actions, states, probs=np.where(actions, 0.2, 0.8))
    assert agent.reward_rate == pytest.approx(rate, abs=0.005)
