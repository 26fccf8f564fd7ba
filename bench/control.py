"""The default agent on larger control tasks: `python -m bench.control [--seeds N] [TASK ...]`.

It needs `gymnasium[mujoco,box2d]`. docs/defaults.md holds the results.
"""

import argparse
import time

import gymnasium
import numpy as np

import pgfast

FIRST_SEED = 4000  # the rule was tuned on lower ones
MARKS = {
    "Hopper-v5": 2900,
    "HalfCheetah-v5": 4500,
    "Walker2d-v5": 2800,
    "Swimmer-v5": 130,
    "Ant-v5": 1500,
    "InvertedDoublePendulum-v5": 9200,
    "LunarLanderContinuous-v3": 280,
}


def run(task, steps, seed):
    """Return the score, and a line on the training: its tenths and its CPU time."""
    env = gymnasium.make(task)
    agent = pgfast.Agent.for_env(env, seed=seed)
    tenths, total, own = [[] for _ in range(10)], 0.0, 0.0
    began, action = time.thread_time(), agent.start(*env.reset(seed=seed))
    for t in range(steps):
        outcome = env.step(action)
        before = time.thread_time()
        action = agent.step(*outcome)
        total, own = total + outcome[1], own + time.thread_time() - before
        if action is None:
            tenths[10 * t // steps].append(total)
            total, action = 0.0, agent.start(*env.reset())
    seconds = time.thread_time() - began
    score = pgfast.evaluate(agent, env, 20, seed + 10**6, progress=False).mean()
    return score, (
        f"tenths {[round(np.mean(tenth)) for tenth in tenths if tenth]}, {seconds:.0f} CPU s, "
        f"{1e6 * own / steps:.1f} µs a step"
    )


def longest_step(task, steps=50_000):
    """In seconds. Twins take each step and the quicker counts, so the machine's hiccups do not."""
    env = gymnasium.make(task)
    twins, longest, action = [pgfast.Agent.for_env(env) for _ in range(2)], 0.0, None
    for _ in range(steps):
        call, given = ("start", env.reset()) if action is None else ("step", env.step(action))
        times = []
        for twin in twins:
            before = time.thread_time()
            action = getattr(twin, call)(*given)
            times.append(time.thread_time() - before)
        longest = max(longest, min(times))
    return longest


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(MARKS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--steps", type=int, default=10**6)
    arguments = parser.parse_args()
    for task in arguments.tasks:
        scores = []
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds):
            score, line = run(task, arguments.steps, seed)
            print(f"{task}, seed {seed}: {score:.0f}; {line}", flush=True)
            scores.append(score)
        print(f"{task}: median {np.median(scores):.0f}, mark {MARKS.get(task)}")
        print(f"{task}: the longest step takes {1e3 * longest_step(task):.1f} ms", flush=True)


if __name__ == "__main__":
    main()
