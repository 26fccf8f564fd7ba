"""Long vectors, large tables and long episodes take ways of their own, to the same results."""

import copy
import signal

import numpy as np
import pytest
from scenarios import (
    ALGORITHMS,
    BOX,
    ESTIMATORS,
    HIGH,
    LOW,
    assert_close,
    bits,
    play,
    point,
    script,
    textbook,
    those_read,
)

import pgfast
from pgfast import features as F
from pgfast import reference
from pgfast.training import train_together

LEARNERS = ["td_error", "sampled", "reinforce", "natural", "off_pac", "own_lam", "q_learning"]


def dense(size):
    return F.Dense(size), lambda rng, _: rng.normal(size=size) / size**0.5


def per_action(size):
    return F.PerAction(size), lambda rng, rows: rng.normal(size=(rows, size)) / size**0.5


def name_of(shape):
    return repr(shape[0])


def settings_of(name, lam=0):
    steps = {"step_rule": "constant", "actor_step": 0.05, "critic_step": 0.1, "seed": 3}
    return those_read((ESTIMATORS | ALGORITHMS)[name] | steps | {"gamma": 0.9, "lam": lam})


def with_lists(calls):
    return [(method, keywords | {"obs": keywords["obs"].tolist()}) for method, keywords in calls]


@pytest.mark.parametrize("lam", [0, 0.6])
@pytest.mark.parametrize("actions", [2, 3, 11])
@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("shape", [dense(531), per_action(37), per_action(70)], ids=name_of)
def test_long_arrays_learn_as_the_reference_does_and_as_lists_do(shape, name, actions, lam):
    (features, observe), settings = shape, settings_of(name, lam)
    agent, twin = (pgfast.Agent(features, actions, **settings) for _ in range(2))
    calls = script(agent, observe)
    shown = play(agent, calls)
    assert_close(shown, play(reference.Agent(features, actions, **settings), calls))
    assert shown.tobytes() == play(twin, with_lists(calls)).tobytes()


@pytest.mark.parametrize("assigned", ["nothing", "w", "theta"])
@pytest.mark.parametrize("lam", [0, 0.6])
@pytest.mark.parametrize("actions", [2, 4])
@pytest.mark.parametrize("name", ["natural", "all_actions"])
def test_columns_that_follow_from_others_survive_assignment_and_copying(
    name, actions, lam, assigned
):
    (features, observe), settings = dense(512), settings_of(name, lam) | {"entropy": 0.2}
    agent, plain = (kind(features, actions, **settings) for kind in (pgfast.Agent, reference.Agent))
    calls = script(agent, observe)
    assert_close(play(agent, calls[:9]), play(plain, calls[:9]))
    for learner in (agent, plain) if assigned != "nothing" else ():
        setattr(learner, assigned, np.ones_like(getattr(learner, assigned)))
    again = copy.deepcopy(agent)
    shown = play(agent, calls[9:])
    assert_close(shown, play(plain, calls[9:]))
    assert shown.tobytes() == play(again, calls[9:]).tobytes()


def assert_as_the_reference_and_as_a_copy(features, actions, observe, settings):
    agent = pgfast.Agent(features, actions, **settings)
    calls = script(agent, observe)
    shown, again = play(agent, calls[:9]), copy.deepcopy(agent)
    plain = reference.Agent(features, actions, **settings)
    assert_close(shown, play(plain, calls[:9]))
    assert_close(shown := play(agent, calls[9:]), play(plain, calls[9:]))
    assert shown.tobytes() == play(again, calls[9:]).tobytes()


@pytest.mark.parametrize("lam", [0, 0.6])
@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("size", [1, 3, 6, 12])
def test_many_actions_with_short_rows_learn_as_the_reference_does(size, name, lam):
    def observe(rng, most):
        return rng.normal(size=(rng.integers(1, most + 1), size)) / size**0.5

    assert_as_the_reference_and_as_a_copy(F.PerAction(size), 21, observe, settings_of(name, lam))


def repeating(rng, _):
    """A list of indices that may be long enough to go unmerged, half of the time with values."""
    active = rng.integers(90, size=rng.integers(30, 100))
    return active[:89] if rng.random() < 0.5 else (active, rng.normal(size=len(active)))


@pytest.mark.parametrize("lam", [0, 0.6])
@pytest.mark.parametrize("actions", [2, 7, 40, BOX], ids=str)
@pytest.mark.parametrize("name", ["td_error", "reinforce", "own_lam", "td_error-uniform", "tdc"])
def test_repeats_in_long_lists_of_indices_add_up(name, actions, lam):
    settings = settings_of(name, lam) | {"actor_step": 1e-4, "critic_step": 1e-3}
    assert_as_the_reference_and_as_a_copy(F.Sparse(90), actions, repeating, settings)


@pytest.mark.parametrize(("shared", "diverges"), [(0, False), (1, False), (40, True)])
def test_a_long_list_diverges_only_by_its_true_overlap(shared, diverges):
    """The step adds 1e148 for each time that feature 0 is listed, and the limit is 1e150."""
    agent = textbook(F.Sparse(1000), 2, gamma=0, actor_step=0)
    agent.start([0, 0, 0, *range(100, 200)])
    before, obs = bits(agent), [0] * shared + [*range(200, 300)]
    if diverges:
        with pytest.raises(pgfast.DivergenceError):
            agent.step(obs, 1e148)
        assert bits(agent) == before
    else:
        agent.step(obs, 1e148)
        agent.step(None, 0.0, True)
        assert agent.td_error == pytest.approx(-3e148 * shared)


@pytest.mark.parametrize("rule", ["auto", "constant"])
@pytest.mark.parametrize("size", [10_000, 5_000_000])
def test_a_predictor_learns_in_a_large_table_as_in_a_small_one(size, rule):
    small, large = (
        pgfast.Predictor(F.Sparse(n), lam=0, step_rule=rule, step_size=1e-3) for n in (90, size)
    )
    rng, apart = np.random.default_rng(0), size // 90
    for time in range(30):
        active, reward = rng.integers(90, size=rng.integers(3, 80)), rng.normal()
        values = rng.normal(size=len(active)) if time > 9 else np.ones(len(active))
        large = copy.deepcopy(large) if time == 20 else large
        for learner, obs in (small, (active, values)), (large, (active * apart, values)):
            learner.step(obs, reward) if time else learner.start(obs)
    assert large.w[: 90 * apart : apart].tolist() == small.w.tolist()
    assert np.count_nonzero(large.w) == np.count_nonzero(small.w) > 80


def test_reinforce_learns_from_more_features_than_it_keeps():
    basis = F.Fourier(LOW, HIGH, order=30)
    settings = settings_of("reinforce") | {"actor_step": 1e-4, "critic_step": 1e-4}
    agent, plain = (kind(basis, 3, **settings) for kind in (pgfast.Agent, reference.Agent))
    calls = script(agent, point, [(90, True, False), (120, False, True)])
    assert_close(play(agent, calls[:-9]), play(plain, calls[:-9]))
    assert_close(play(copy.deepcopy(agent), calls[-9:]), expected := play(plain, calls[-9:]))
    assert_close(play(agent, calls[-9:]), expected)


def steps_of(observe, count, actions=3):
    rng = np.random.default_rng(0)
    return [(observe(rng, actions), rng.normal()) for _ in range(count)]


@pytest.mark.parametrize("name", ["td_error", "own_lam", "sarsa"])
@pytest.mark.parametrize("wrong", [np.nan, -np.inf, 1.01e75])
@pytest.mark.parametrize("shape", [dense(531), per_action(37)], ids=name_of)
def test_queries_and_refused_arrays_between_steps_change_no_bit(shape, wrong, name):
    (features, observe), settings = shape, settings_of(name)
    agent, twin = (pgfast.Agent(features, 3, **settings) for _ in range(2))
    steps = steps_of(observe, 9)
    assert agent.start(steps[0][0]) == twin.start(steps[0][0])
    for i, (obs, reward) in enumerate(steps):
        spoiled, place = obs.copy(), (obs.size - 1) * i // 8
        spoiled.flat[place] = wrong
        with pytest.raises(ValueError, match=f"at position {place}"):
            agent.step(spoiled, reward)
        if i % 3 == 1:
            agent.value(obs * 1e30)  # after which no update of shared weights is made in place
        assert agent.step(obs, reward) == twin.step(obs, reward)
    assert bits(agent) == bits(twin)


@pytest.mark.parametrize("shape", [dense(531), per_action(37)], ids=name_of)
def test_an_array_is_usable_up_to_the_limit_and_is_not_kept(shape):
    features, observe = shape
    agent, obs = textbook(features, 3, gamma=0), observe(np.random.default_rng(0), 3)
    agent.start(obs)
    obs[...] = pgfast.limits.FEATURE_VALUE
    agent.step(obs, 0.0)
    obs[...] = 0
    agent.step(obs, 1.0)
    np.testing.assert_allclose(agent.w, pgfast.limits.FEATURE_VALUE)


@pytest.mark.parametrize("cause", ["features", "reward", "weights", "growth"])
def test_shared_weights_do_not_move_in_a_step_that_diverges(cause):
    agent, obs = textbook(F.PerAction(40), 2, gamma=0.5), np.arange(80.0).reshape(2, 40)
    if cause == "weights":
        agent.w = np.full(40, 1e145)
    obs *= 1e72 if cause == "features" else 1
    agent.start(obs)
    with pytest.raises(pgfast.DivergenceError):  # noqa: PT012
        for _ in range(100):
            before = bits(agent)
            agent.step(obs, 1e149 if cause == "reward" else 1e10)
    assert bits(agent) == before


@pytest.mark.parametrize(
    "rows",
    [
        [[1, 2.0], (3, True)],
        [np.array([1, 2], np.float32), [3, 1]],
        ([np.float32(1), np.int64(2)], np.array([3, 0, 1])[::2]),
        [[1, 2], range(3, 0, -2)],
    ],
)
def test_a_list_of_rows_is_a_matrix(rows):
    assert F.PerAction(2)(rows).tolist() == [[1, 2], [3, 1]]
    assert F.Dense(4)(rows).tolist() == [1, 2, 3, 1]


@pytest.mark.parametrize("second", [[3], [3, 4, 5, 6], [[3], [4]], np.ones((2, 1)), 3, ["3", "4"]])
def test_a_list_of_unlike_rows_is_refused(second):
    with pytest.raises((ValueError, TypeError), match=r"differ in length|real numbers"):
        F.PerAction(2)([[1, 2], second])


@pytest.mark.parametrize("odd", [-1, 2**51 - 1, 2**51, 2**53 + 1, -(2**63), 2**63 - 1])
def test_long_integers_are_read_as_numpy_reads_them(odd):
    obs = np.array([*range(20), odd])
    assert F.Dense(21)(obs).tolist() == obs.astype(float).tolist()


FORMS = {
    "float64": np.asarray,
    "float32": lambda rows: rows.astype(np.float32),
    "int8": lambda rows: rows.astype(np.int8),
    "by columns": np.asfortranarray,
    "arrays": list,
    "lists": np.ndarray.tolist,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [dense(40), per_action(40)], ids=name_of)
def test_a_batch_of_long_rows_is_its_single_calls(shape, form):
    features, observe = shape
    agent, twin = (pgfast.Agent(features, 3, **settings_of("td_error")) for _ in range(2))
    obs, rewards = map(np.array, zip(*steps_of(observe, 7), strict=True))
    obs, actions = np.round(4 * obs), np.arange(6) % 3
    agent.update_batch(FORMS[form](obs[:-1]), actions, rewards[1:], FORMS[form](obs[1:]))
    for row in zip(obs, actions, rewards[1:], obs[1:], strict=False):
        twin.update(*row)
    assert bits(agent) == bits(twin)
    assert agent.value_batch(FORMS[form](obs)).tolist() == list(map(twin.value, obs))

    if form != "int8":
        obs[6].flat[-1] = np.inf
        with pytest.raises(ValueError, match="In row 5: next_obs holds inf"):
            agent.update_batch(FORMS[form](obs[:-1]), actions, rewards[1:], FORMS[form](obs[1:]))
        assert bits(agent) == bits(twin)


@pytest.mark.parametrize("odd", [[7], [1, 2, 3], ([4, 5], [2.0, 3.0]), ([4], [2.0])], ids=str)
@pytest.mark.parametrize("place", [0, 2])
def test_a_batch_of_lists_may_hold_one_of_another_shape(odd, place):
    agent, twin = (textbook(F.Sparse(9), 2, critic_step=0.1) for _ in range(2))
    obs = [[0, 1], [1, 2], [3, 8], [2, 6], [1, 5]]
    obs[place] = odd
    columns = obs[:-1], [0, 1, 1, 0], [1.0, 2.0, 3.0, 4.0], obs[1:]
    agent.update_batch(*columns)
    for row in zip(*columns, strict=True):
        twin.update(*row)
    assert bits(agent) == bits(twin)


def test_too_many_actions_in_a_late_next_state_leave_the_whole_batch_unapplied():
    agent = textbook(F.PerAction(2), 2)
    before = bits(agent)
    with pytest.raises(ValueError, match="In row 1: next_obs has 3 rows"):
        agent.update_batch(np.ones((2, 2, 2)), [0, 0], [1, 1], np.ones((2, 3, 2)), [True, False])
    assert bits(agent) == before


LARGE = 1_100_000  # states, whose table is past the size at which its pages are marked


def visit(agent, states):
    agent.start(states[0])
    for state in states[1:]:
        agent.step(state, 1.0)


@pytest.mark.parametrize(("name", "actions"), [("td_error", 2), ("tdc", 9), ("reinforce", 2)])
@pytest.mark.parametrize("lam", [0, 0.5])
def test_copies_of_a_large_table_hold_every_row_that_was_written(name, actions, lam):
    agent = pgfast.Agent(F.Tabular(LARGE), actions, **settings_of(name, lam))
    states = [0, 42, 43, 127, 128, 500_000, 42, LARGE - 1]  # rows on both sides of a page's end
    visit(agent, states)
    agent.step(77_777, 1.0, False, True)
    if name != "reinforce":
        agent.update(42, 0, 1.0, 900_000)  # gradient TD moves the next state's value too
    again = copy.deepcopy(copy.deepcopy(agent))
    assert all(map(agent.value, states))
    for state in [*states, 77_777, 900_000]:
        assert again.value(state) == agent.value(state)
        assert again.probs(state).tolist() == agent.probs(state).tolist()


def test_a_copy_of_a_large_table_holds_weights_that_were_assigned():
    predictor, w = pgfast.Predictor(F.Tabular(LARGE), lam=0), np.zeros(LARGE)
    w[[3, 700_001]] = 1
    predictor.w = w
    assert np.flatnonzero(copy.deepcopy(predictor).w).tolist() == [3, 700_001]


def test_long_vectors_have_the_same_bits_in_lanes():
    basis = F.RBF(np.random.default_rng(0).uniform((-1.2, -0.07), (0.6, 0.07), (512, 2)), 0.05)
    agents = [textbook(basis, 3, actor_step=1e-3, critic_step=1e-3, seed=s) for s in range(4)]
    alone = copy.deepcopy(agents[1])
    train_together(agents, ["MountainCar-v0"] * 4, seeds=range(4), steps=300)
    pgfast.train(alone, "MountainCar-v0", steps=300, seed=1)
    assert bits(agents[1]) == bits(alone)


def test_a_copy_of_a_large_table_holds_what_was_learned_in_lanes():
    tiles = F.HashedTiles((-1.2, -0.07), (0.6, 0.07), tilings=4, size=LARGE)
    agents = [textbook(tiles, 3, critic_step=0.1, seed=seed) for seed in range(4)]
    train_together(agents, ["MountainCar-v0"] * 4, seeds=range(4), steps=300)
    for agent in agents:
        assert agent.w.any()
        assert np.array_equal(copy.deepcopy(agent).w, agent.w)


def test_a_copy_of_a_bandit_holds_all_of_a_large_tail():
    contexts = [{"user": f"u{i % 30}"} for i in range(90)]
    bandit = pgfast.Bandit(2, features=F.Columns.like(contexts[0], slots=2**20), seed=0)
    for i, context in enumerate(contexts):
        bandit.learn(context, i % 2, float(i % 7), 0.5)
    assert np.array_equal(copy.deepcopy(bandit)._direct.w, bandit._direct.w)


def slow_to_replay():
    """REINFORCE, whose replay of an episode of 200 steps lasts several slices of time."""
    basis = F.Fourier((-1.2, -0.07), (0.6, 0.07), order=499)
    return basis, settings_of("reinforce") | {"actor_step": 1e-9, "critic_step": 1e-7}


def test_a_replay_that_pauses_gives_the_same_in_every_loop():
    basis, settings = slow_to_replay()
    trained, stepped = (pgfast.Agent(basis, 3, **settings) for _ in range(2))
    env = pgfast.envs.make("MountainCar-v0")
    log = pgfast.train(trained, env, episodes=1, seed=0)
    action, seen = stepped.start(*(first := env.reset(seed=0))), [first[0]]
    while action is not None:
        action = stepped.step(*(outcome := env.step(action)))
        seen.append(outcome[0])
    assert (log.returns.tolist(), trained.steps) == ([-200], 200)
    assert bits(trained) == bits(stepped)

    w = np.zeros(basis.size)
    for t, x in enumerate(map(basis, seen[:-1])):
        w += 1e-7 * (-(1 - 0.9 ** (200 - t)) / 0.1 - w @ x) * x
    assert_close(1e4 * trained.w, 1e4 * w)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer's signal")
def test_ctrl_c_ends_a_replay_and_the_agent_goes_on():
    basis, settings = slow_to_replay()
    agent = pgfast.Agent(basis, 3, **settings)
    visit(agent, [(-0.5, 0.0)] * 600)
    usual = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.001)
            agent.step(None, 1.0, True)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, usual)
    assert (agent.done, agent.steps) == (True, 599)
    again = copy.deepcopy(agent)
    for learner in agent, again:
        before = learner.value((0.0, 0.0))
        learner.start((0.0, 0.0))
        learner.step(None, 1.0, True)
        moved = 1e-7 * (1 - before) * np.square(basis((0.0, 0.0))).sum()
        assert learner.value((0.0, 0.0)) == pytest.approx(before + moved)
