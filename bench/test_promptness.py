"""How long Ctrl-C has to wait, and what saving a large table that is mostly untouched costs."""

import copy
import signal
import time
from functools import partial

import numpy as np
import pytest

import pgfast
from bench import shapes
from bench.timing import Side
from pgfast import features

STEPS = {"step_rule": "constant", "actor_step": 1e-7, "critic_step": 1e-7, "seed": 0}
SWING_UP, ANGLES = "pgfast/PendulumSwingUp-v0", ((-4, -7), (4, 7))


def longest_wait(job):
    """The most CPU time in ns, while the job runs, between two chances to answer a signal."""
    answered = [time.thread_time_ns()]
    usual = signal.signal(signal.SIGALRM, lambda *_: answered.append(time.thread_time_ns()))
    signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
    try:
        job()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, usual)
    return float(np.diff([*answered, time.thread_time_ns()]).max())


def reinforce(basis, steps):
    agent = pgfast.Agent(basis, 3, estimator="reinforce", **STEPS)
    return partial(pgfast.train, agent, SWING_UP, steps=steps, max_episode_steps=steps)


def last_step():
    agent = pgfast.Agent(features.Fourier(*ANGLES, order=499), 3, estimator="reinforce", **STEPS)
    agent.start((0, 0))
    for _ in range(2000):
        agent.step((0, 0), 1.0)
    return partial(agent.step, None, 1.0, True)


def updates(basis, obs):
    agent, zeros = pgfast.Agent(basis, 3, **STEPS), np.zeros(len(obs), int)
    return partial(agent.update_batch, obs, zeros, zeros + 1, obs[::-1])


def full_table(job):
    agent = pgfast.Agent(features.Tabular(5_000_000), 2, **STEPS)
    agent.theta = np.ones(agent.theta.shape)
    return partial(job, agent)


JOBS = {
    "REINFORCE, a long episode": lambda: reinforce(features.Tiles(*ANGLES), 3_000_000),
    "REINFORCE, slow steps": lambda: reinforce(features.Fourier(*ANGLES, order=499), 600),
    "REINFORCE, an episode's last step": last_step,
    "a batch of many rows": lambda: updates(features.Tabular(9), np.arange(3_000_000) % 9),
    "a batch of slow rows": lambda: updates(features.Fourier(*ANGLES, order=999), np.eye(100, 2)),
    "a batch of long rows": lambda: updates(features.Dense(999), np.ones((40_000, 999), "f4")),
    "a copy of a full table": lambda: full_table(copy.deepcopy),
}


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="there are no timers' signals")
@pytest.mark.parametrize("name", JOBS)
def test_wait_for_ctrl_c(name, race, record):
    (side,) = race(Side(longest_wait, setup=lambda: (JOBS[name](),)), rounds=1)
    assert side.ns > 1e8, "the job is too short to show anything"
    record(f"Ctrl-C; {name}", side.result, "a tenth of a second", 1e8, 1)


@pytest.mark.parametrize("lam", [0, 0.9])
@pytest.mark.parametrize("name", ["save", "load", "copy"])
def test_a_large_table_against_a_small_one(name, lam, tmp_path, race, record):
    def job(states):
        agent = pgfast.Agent(shapes.tabular(states).features, 2, lam=lam, **STEPS)
        agent.start(0)
        for state in range(0, states, states // 100):
            agent.step(state, 1.0)
        agent.save(path := tmp_path / f"{states}.npz")
        assert len(agent._state()["rows"]) == 99
        jobs = {"save": (agent.save, path), "load": (pgfast.load, path)}
        return Side(partial(*jobs.get(name, (copy.deepcopy, agent))))

    large, small = race(job(50_000_000), job(1_000))
    what = f"{name}, λ {lam}; 99 rows of 50,000,000"
    record(what, large.ns, "4 × the same rows of 1,000", 4 * small.ns, 1)
