"""The compiled learners' calls, turned into transitions for the estimators."""

import copy
from typing import Any

import numpy as np

from pgfast.reference import critics, estimators
from pgfast.reference.equations import Array, State, Transition
from pgfast.reference.features import encode, has_row_per_action, step_factors
from pgfast.reference.memory import Memory
from pgfast.reference.schedule import Scheduled
from pgfast.reference.units import Units, wants_units
from pgfast.settings import ESTIMATORS, PREDICTOR_KEYWORDS, SETTINGS, Settings, default_estimator
from pgfast.spaces import Choices, Ranges, describe_actions


class Learner:
    """Holds a `Memory`, whose fields and settings read as attributes."""

    def __init__(self, features: Any, actions: Choices | Ranges | None, s: Settings) -> None:
        self._outputs = 1
        if actions is not None:
            self._outputs = 2 * actions.low.size if isinstance(actions, Ranges) else actions.count
        self._learns_q = ESTIMATORS[s.estimator].learns_q
        theta = np.zeros([features.size] + [self._outputs] * (not has_row_per_action(features)))
        valued = s.critic_features or features
        w = np.zeros(theta.shape if self._learns_q else valued.size)
        rate = s.offset if s.average_reward else 0.0
        rule = Scheduled.new(s, features, actions)
        self.memory = Memory(s, actions, rule, theta, w, rate, features=features)
        if s.separates_critic:
            apart = self.memory.but(actions=None, rule=Scheduled.new(s, valued, None))
            self.memory = self.memory.but(apart=apart)
        if wants_units(s, features):
            self.memory = self.memory.but(units=Units(*np.zeros((4, features.size))))
        if s.step_rule == "auto":
            self.memory = self.memory.but(log_sd_range=(np.log(0.05), 0.0))
        self.steps, self.done = 0, True
        # Learning w/g on the features g x multiplies the steps of w by g², and changes no value.
        self._gains = {"theta": step_factors(features) ** 0.5, "w": step_factors(valued) ** 0.5}
        self._length = 0  # of the episode so far

    def __getattr__(self, name: str) -> Any:
        m = object.__getattribute__(self, "memory")
        if name == "w" or (name == "theta" and m.actions is not None):
            name = "w" if ESTIMATORS[m.settings.estimator].greedy else name
            return (getattr(m, name).T * self._gains[name]).T
        known = name in vars(m) and name != "theta"
        return getattr(m if known else m.settings, PREDICTOR_KEYWORDS.get(name, name))

    def __setattr__(self, name: str, value: Any) -> None:
        setting = PREDICTOR_KEYWORDS.get(name, name)
        if setting in SETTINGS:
            name, value = (
                "memory",
                self.memory.but(settings=self.settings.changed(**{setting: value})),
            )
        elif name in ("theta", "w"):
            name = "w" if ESTIMATORS[self.estimator].greedy else name
            weights = (np.transpose(value) / self._gains[name]).T
            name, value = "memory", self.memory.but(**{name: weights})
        super().__setattr__(name, value)

    def value(self, obs: Any, mask: Any = None) -> float:
        """v(s), which for a q critic is Σ_a π(a|s) q(s, a)."""
        state = self._observe(obs, mask)
        value = self.memory.expected_q(state) if self._learns_q else self.memory.v(state)
        return float(value + self.memory.rule.level)

    def _observe(self, obs: Any, mask: Any = None, info: Any = None) -> State:
        x, own = encode(self.features, obs) * self._gains["theta"], self.critic_features
        critic_x = own and encode(own, obs) * self._gains["w"]
        mask = (info or {}).get("action_mask") if mask is None else mask
        if mask is None or not isinstance(self.actions, Choices):
            return State(obs, x, np.ones(self._outputs if x.ndim == 1 else len(x), bool), critic_x)
        return State(obs, x, np.array(self.actions.joint_mask(mask), bool), critic_x)

    def _learn(self, t: Transition) -> None:
        if t.online and self.done:
            raise RuntimeError("No episode is under way. Call start first.")
        if t.state_next is None and self.average_reward:
            raise ValueError("Average reward has no terminal states. Set gamma instead.")
        self.memory = estimators.ESTIMATORS[self.estimator](
            self.memory, t._replace(length=self._length + 1)
        )
        self._length = 0 if t.state_next is None or t.truncated else self._length + 1
        self.steps += 1
        if t.online:
            self.done = t.state_next is None or bool(t.truncated)


class Predictor(Learner):
    """`pgfast.Predictor` in plain NumPy.

    Examples
    --------
    >>> from pgfast import features, reference
    >>> predictor = reference.Predictor(features.Tabular(2), step_rule="constant", step_size=0.5)
    >>> predictor.update(0, 4.0)
    4.0
    >>> predictor.value(0)
    2.0
    """

    def __init__(self, features: Any, **settings: Any) -> None:
        super().__init__(features, None, Settings.for_prediction(settings))

    def start(self, obs: Any, info: Any = None) -> None:
        """Begin an episode."""
        self._state: Any = self._observe(obs)
        self.memory, self.done = self.memory.begun(), False

    def step(
        self,
        obs: Any,
        reward: float,
        terminated: bool = False,
        truncated: bool = False,
        info: Any = None,
        *,
        rho: float = 1.0,
    ) -> float:
        """Learn from a step of the episode, and return δ."""
        state_next = None if terminated else self._observe(obs)
        self._learn(Transition(self._state, None, reward, state_next, truncated, 1, rho, True))
        self.memory = self.memory.faded(rho).shrunk()
        self._state = state_next
        return self.memory.td_error

    def update(self, obs: Any, target: float) -> float:
        """Learn that the value of `obs` is `target`, and return the error."""
        t = Transition(self._observe(obs), None, target, None)
        self.memory = critics.regression(*estimators.sized_up(self.memory, t), target).shrunk()
        self.steps += 1
        return self.memory.td_error


class Agent(Learner):
    """`pgfast.Agent` in plain NumPy, with the same random numbers.

    Examples
    --------
    >>> from pgfast import features, reference
    >>> agent = reference.Agent(features.Tabular(1), 2, seed=0)
    >>> for _ in range(200):
    ...     action = agent.start(0)
    ...     agent.step(0, reward=action, terminated=True)
    >>> agent.act(0, greedy=True)
    1
    """

    def __init__(self, features: Any, actions: Any, **settings: Any) -> None:
        space = describe_actions(actions)
        continuous = isinstance(space, Ranges)
        settings["estimator"] = default_estimator(settings, features, continuous)
        super().__init__(features, space, Settings.resolve(continuous, **settings))
        self._rng, self._act_rng = (
            np.random.Generator(np.random.SFC64(np.random.SeedSequence(self.seed, spawn_key=(k,))))
            for k in (1, 2)
        )

    def start(self, obs: Any, info: Any = None, *, mask: Any = None) -> Any:
        """Begin an episode and return its first action."""
        self.memory, self._emphasis, self.done = self.memory.begun(), 1.0, False
        self._length = 0
        return self._choose(self._observe(obs, mask, info))

    def step(
        self,
        obs: Any,
        reward: float,
        terminated: bool = False,
        truncated: bool = False,
        info: Any = None,
        *,
        mask: Any = None,
    ) -> Any:
        """Learn from the outcome of the last action. Return the next, or None at the end."""
        state_next = None if terminated else self._observe(obs, mask, info)
        state, action = self._pending
        state = self._afresh(state)
        t = Transition(state, action, reward, state_next, truncated, self._emphasis, online=True)
        t = t._replace(leaning=self._leaning)
        action = self._step_off_policy(t) if self.behaviour else self._step_on_policy(t)
        self.memory = self.memory.shrunk()
        return action

    def _step_on_policy(self, t: Transition) -> Any:
        state_next, truncated = t.state_next, t.truncated
        # Sarsa chooses A′ by the values as they were before it learned from A′.
        early = state_next and self.estimator == "sarsa" and self.memory.policy(state_next)
        self._learn(t._replace(mark=copy.deepcopy(self._rng).random()))
        self._emphasis *= self.actor_discount
        if state_next is None or (truncated and self.critic != "sarsa"):
            return None
        action = self._choose(self._afresh(state_next), early)  # even if it is never taken
        return None if truncated else action

    def update(
        self,
        obs: Any,
        action: Any,
        reward: float,
        next_obs: Any,
        terminated: bool = False,
        *,
        prob: float | None = None,
        mask: Any = None,
        next_mask: Any = None,
    ) -> None:
        """One λ = 0 update from any transition, weighted by ρ = π(A|S) / prob."""
        if ESTIMATORS[self.estimator].episodic:
            raise ValueError(f"{self.estimator} learns from whole episodes. Use start and step.")
        state = self._observe(obs, mask)
        policy = self.memory.policy(state)
        action = policy.encode(action)
        ratio = 1.0 if prob is None else policy.probability(action) / prob
        state_next = None if terminated else self._observe(next_obs, next_mask)
        self._learn(
            Transition(state, action, reward, state_next, ratio=ratio, off_policy=bool(prob))
        )
        self.memory = self.memory.shrunk()

    @property
    def action_prob(self) -> float | None:
        """The probability with which the pending action was drawn."""
        return None if self.done else self._pending_prob

    def probs(self, obs: Any, mask: Any = None) -> Any:
        """π(·|s) over discrete actions."""
        return self.memory.policy(self._observe(obs, mask)).pi

    def mean_and_sd(self, obs: Any) -> tuple[Array, Array]:
        """μ and σ of a Gaussian policy, in the units of the Box."""
        p = self.memory.policy(self._observe(obs))
        mean, sd = p.actions.mean_and_sd(np.concatenate([p.mean, p.sd]))
        return mean, sd

    def act(self, obs: Any, greedy: bool = False, mask: Any = None) -> Any:
        """An action, drawn from a stream that learning never uses."""
        policy = self.memory.policy(self._observe(obs, mask))
        return policy.decode(policy.greedy() if greedy else policy.draw(self._act_rng))

    def _afresh(self, state: State) -> State:
        """Learning may have changed the features' scales."""
        return state._replace(x=encode(self.features, state.obs) * self._gains["theta"])

    def _step_off_policy(self, t: Transition) -> Any:
        ratio = self.memory.policy(t.state).probability(t.action) / self._pending_prob
        action = None if t.state_next is None or t.truncated else self._choose(t.state_next)
        before = self.memory
        self._learn(
            t._replace(
                ratio=ratio, off_policy=True, chosen=0 if action is None else self._pending[1]
            )
        )
        self._emphasis *= self.actor_discount
        if self._learns_q and action is not None:  # q(S, A) does not depend on who chose A
            target = before if self.estimator == "sarsa" else self.memory  # as δ had it
            ratio = target.policy(self._pending[0]).pi[self._pending[1]] / self._pending_prob
        if self.estimator not in ("tree_backup", "q_learning"):  # which cut their own traces
            self.memory = self.memory.faded(ratio)
        return action

    def _choose(self, state: State, policy: Any = None) -> Any:
        policy = policy or self.memory.policy(state)
        if self.behaviour:
            action, prob = policy.draw_uniformly(self._rng)
        else:
            prob = policy.probability(action := policy.draw(self._rng))
        self._pending, self._pending_prob = (state, action), float(prob)
        self._leaning = policy.leaning(action)
        return policy.decode(action)
