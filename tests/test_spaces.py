"""Every Gymnasium action space of numbers, and its masks in each convention."""

import copy
import itertools

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple, flatten
from scenarios import assert_close, bits, randomise, textbook

import pgfast
from pgfast import features as F
from pgfast import reference
from pgfast.spaces import actions_of, require_fit

SPACES = {
    "int8 Discrete": Discrete(3, start=-1, dtype=np.int8),
    "scalar MultiDiscrete": MultiDiscrete(3),
    "grid MultiDiscrete": MultiDiscrete([[2, 3], [1, 2]], np.uint8),
    "MultiBinary": MultiBinary((2, 2)),
    "int32 Tuple": Tuple([Discrete(2, dtype=np.int32)] * 2),
    "Tuple of two dtypes": Tuple([Discrete(2, dtype=np.int8), Discrete(300)]),
    "discrete Dict": Dict(b=Tuple([MultiBinary(2), Discrete(2)]), a=Box(1, 3, (1,), np.int16)),
    "integer Box": Box(-2, 2, (2,), np.int32),
    "boolean Box": Box(0, 1, (2,), bool),
    "scalar Box": Box(-1, 2, ()),
    "float16 Box": Box(-0.1, 0.3, (2, 2), np.float16),
    "Box with a fixed part": Box(np.float32([0, 5]), np.float32([1, 5])),
    "continuous Dict": Dict(turn=Box(-0.1, 0.1, (1,)), rest=Tuple([Box(0, 9, (2,), float)])),
}
ROUNDED = {
    "wide integer Box": Box(0, 1000, (3,), np.uint16),
    "integer and float Boxes": Tuple([Box(0, 5, (), int), Box(0, 1, (2,))]),
}


def agent_for(space, kind=pgfast.Agent):
    return randomise(textbook(F.Tabular(1), space, kind, actor_step=0.01, critic_step=0.1))


@pytest.mark.parametrize("space", (SPACES | ROUNDED).values(), ids=SPACES | ROUNDED)
@pytest.mark.filterwarnings("ignore:.*Casting input x")  # a row of a batch of scalars
def test_actions_lie_in_their_space_also_after_a_checkpoint(space, tmp_path):
    agent = agent_for(space)
    assert space.contains(agent.start(0))
    agent.save(tmp_path / "agent")
    loaded, plain = pgfast.load(tmp_path / "agent"), agent_for(space, reference.Agent)
    plain.start(0)
    for _ in range(20):
        action = agent.step(0, 1)
        assert space.contains(action)
        assert repr(loaded.step(0, 1)) == repr(action)
        assert_close(flatten(space, plain.step(0, 1)), flatten(space, action))
    batch = agent.act_batch([0] * 20)
    assert all(space.contains(np.asarray(a) if space.shape == () else a) for a in batch)
    assert loaded.actions == agent.actions


@pytest.mark.parametrize("space", SPACES.values(), ids=SPACES)
def test_update_takes_back_the_actions_that_were_given(space):
    single, batch, plain = agent_for(space), agent_for(space), agent_for(space, reference.Agent)
    actions = copy.deepcopy(single).act_batch([0] * 10)
    for action in actions:
        single.update(0, action, 1, None, True)
        plain.update(0, action, 1, None, True)
    batch.update_batch([0] * 10, actions, [1] * 10, None, [True] * 10)
    assert bits(single) == bits(batch)
    assert_close(single.theta, plain.theta)


@pytest.mark.parametrize("space", [Box(-10, 10, (1,), int), Box(-1000, 1000, (1,), int)])
def test_an_integer_box_learns_the_best_whole_number(space):
    agent, best = pgfast.Agent(F.Tabular(1), space, seed=0), 0.3 * space.high[0]
    for _ in range(10_000):
        agent.step(0, -abs(agent.start(0)[0] - best), True)
    assert abs(agent.act(0, greedy=True)[0] - best) < 0.09 * space.high[0]


def test_a_rounded_action_cannot_stand_for_its_draw():
    with pytest.raises(ValueError, match="unrounded"):
        agent_for(ROUNDED["wide integer Box"]).update(0, [1, 2, 3], 1, 0)


def test_mean_and_sd_have_the_form_of_an_action():
    space = Dict(a=Box(np.float32([0, 5]), np.float32([4, 5])))
    mean, sd = textbook(F.Tabular(1), space).mean_and_sd(0)
    assert (mean["a"].tolist(), sd["a"].tolist()) == ([2, 5], [2, 0])


def test_clip_action_takes_the_bounds_beneath_it():
    env = gymnasium.wrappers.ClipAction(gymnasium.make("Pendulum-v1"))
    actions = actions_of(gymnasium.wrappers.RecordEpisodeStatistics(env))
    assert (actions.low, actions.high) == (-2, 2)
    require_fit(actions, env)
    with pytest.raises(ValueError, match="The agent's actions"):
        require_fit(agent_for(Box(-1, 1, (1,))).actions, env.env)


def allowed(space, obs=0, features=None, **mask):
    agent = pgfast.Agent(features or F.Tabular(1), space)
    probs = agent.probs(obs, **mask)
    masks = {"masks": [mask["mask"]]} if mask else {}
    assert np.array_equal(agent.probs_batch([obs], **masks), [probs])
    return {tuple(flatten(space, agent.actions.decode(k))) for k in np.flatnonzero(probs)}


def i8(*flags):
    return np.int8(flags)


@pytest.mark.parametrize(
    ("space", "mask"),
    [
        (MultiDiscrete([2, 2]), (i8(1, 0), i8(0, 1))),
        (MultiDiscrete([[2, 3]]), ((i8(1, 1), i8(0, 1, 1)),)),
        (MultiBinary(1), i8(1)),
        (MultiBinary(2), i8(1, 0)),
        (MultiBinary(4), i8(0, 1, 2, 2)),
        (MultiBinary((2, 2)), i8([0, 1], [2, 1])),
        (Tuple([Discrete(2), Discrete(3, start=1)]), (None, i8(0, 1, 1))),
        (Tuple([MultiBinary(2), Discrete(2)]), (i8(1, 2), i8(1, 0))),
        (Dict(a=Discrete(2), b=MultiDiscrete([2, 2])), {"b": (i8(0, 1), i8(1, 1)), "a": i8(1, 0)}),
    ],
)
def test_a_mask_allows_what_gymnasium_samples_with_it(space, mask):
    space.seed(0)
    sampled = {tuple(flatten(space, space.sample(mask))) for _ in range(100)}
    assert allowed(space, mask=mask) == sampled


@pytest.mark.parametrize(
    ("space", "parts"),
    [
        (MultiDiscrete([3, 4]), ([1, 1, 0], [0, 0, 0, 1])),
        (MultiBinary(3), ([1, 0], [0, 1], [1, 1])),
        (MultiDiscrete([2, 2]), ([1, 1], [1, 1])),
    ],
)
def test_the_parts_flags_may_come_end_to_end(space, parts):
    choices = itertools.product(*map(np.flatnonzero, parts))
    expected = {tuple(flatten(space, np.array(action))) for action in choices}
    flags = np.concatenate(parts).astype(bool)
    assert allowed(space, mask=flags) == allowed(space, mask=flags.tolist()) == expected
    agent = pgfast.Agent(F.Tabular(1), space)
    assert np.array_equal(agent.probs_batch([0], masks=flags[None])[0], agent.probs(0, parts))


@pytest.mark.parametrize(
    ("space", "mask"),
    [
        (MultiDiscrete([2, 2]), [1, 0, 0, 1]),
        (MultiDiscrete([1, 2, 3]), [1, 1, 0, 0, 1, 1]),
        (MultiBinary(2), [0, 1, 1, 1]),
        (MultiBinary(3), [True, False, True]),
        (MultiDiscrete([2, 2, 2]), [0, 1, 2]),
    ],
)
def test_a_mask_with_two_meanings_or_none_is_refused(space, mask):
    agent = pgfast.Agent(F.Tabular(1), space)
    with pytest.raises(ValueError, match="mask is"):
        agent.start(0, mask=np.array(mask))
    with pytest.raises(ValueError, match="row 0: mask is"):
        agent.act_batch([0], masks=np.array([mask]))


@pytest.mark.parametrize(
    "features", [F.Nested(F.Dense(1), {"x": 1}), F.Nested(F.Dense(4), {"x": 1, "action_mask": 3})]
)
def test_a_mask_in_the_observation_is_obeyed(features):
    obs = {"x": 1.0, "action_mask": np.float32([0, 1, 0])}
    assert allowed(Discrete(3), obs, features) == {(0, 1, 0)}
    agent = pgfast.Agent(features, 3)
    assert {agent.start(obs, {}), *(agent.step(obs, 1) for _ in range(20))} == {1}
    with pytest.raises(ValueError, match="action is 0"):
        agent.update(obs, 0, 1, obs)


@pytest.mark.parametrize("masks", [range(10**12), [[range(10**12), range(10**12)]]], ids=repr)
def test_a_vast_range_is_refused_as_masks_without_being_listed(masks):
    agent = pgfast.Agent(pgfast.features.Tabular(2), MultiDiscrete([2, 2]))
    with pytest.raises(ValueError, match=r"masks? is .*range"):
        agent.act_batch([0], masks=masks)
