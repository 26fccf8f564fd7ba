"""The agent: a policy and a critic that learn from each transition as it happens."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pgfast._core.calls.agent import AgentCore
from pgfast._core.engines import lone
from pgfast._core.features.joined import Checked
from pgfast._core.policies.actions import Continuous, Discrete
from pgfast._learning import Learning
from pgfast.checks import show
from pgfast.features import Features, PerAction, from_config
from pgfast.features.base import compiled, for_learning, reads_alike
from pgfast.settings import SETTINGS, Settings, default_estimator
from pgfast.spaces import Choices, Ranges, actions_from_config, describe_actions


class Agent(AgentCore, Learning, keywords={name: name for name in SETTINGS}):
    """A policy-gradient learner on linear features.

    A setting that would have no effect is refused, unless it says just that, as ``lam=0`` does
    for "reinforce". None stands for a setting's default.

    Parameters
    ----------
    features : Features
        A map from `pgfast.features`.
    actions : int or Gymnasium space
        A count or discrete spaces give a softmax policy, and bounded Boxes a Gaussian one, alone
        or in Tuples and Dicts. A Box of integers counts as discrete up to 256 actions, and
        otherwise takes a Gaussian's draws, rounded.
    estimator : str, optional
        What stands for q in the policy gradient. "td_error": the TD error of a critic of state
        values. "sampled": a learned q(S, A). "all_actions": the learned q(S, a) of every action.
        "reinforce": the episode's return. "natural": "td_error", along the natural gradient.
        "sarsa" and "q_learning": see `Sarsa`. Under the "auto" rule the default suits the features.
        It is "least_squares" for dense ones, which fits its critic to batches and follows the
        natural gradient. For the others it is "tree_backup", a faster kind of "all_actions", or
        "td_error" under average reward or with a Gaussian policy, which can learn no q.
    critic : {"td", "tdc", "expected_sarsa", "sarsa"}
        How "td_error" and "natural" learn v, or "sampled" and "all_actions" learn q. "tdc" is
        gradient TD, which converges off-policy.
    critic_features : Features, optional
    critic_lam : float, optional
        Features and a λ for a critic of v, in place of the actor's.
    baseline : bool
        Whether "sampled" and "reinforce" subtract the state's value.
    gamma : float, default 0.99
        The discount. 1 is the undiscounted episodic setting.
    average_reward : bool
        Maximise the reward per step of a task that never ends. It excludes `gamma`.
    discount_actor : bool
        Weight the actor's update at step t by γᵗ, as the gradient of the start value does.
    lam : float, optional
        λ, the decay of the traces. "reinforce" has none, and "least_squares" paces it to the task.
    entropy : float, optional
        The weight of a bonus for keeping the policy spread out. A Gaussian policy has one only
        under the "constant" rule.
    step_rule : {"auto", "constant"}
        "auto" is free of the rewards' scale and the number of features, and has a default for
        each setting. "constant" is the textbook: step sizes are required and used as given, and
        `lam` and `entropy` default to 0.
    actor_step, critic_step, reward_step : float, optional
        The step sizes of θ, w and the reward rate. Like `entropy`, they can be assigned later.
    initial_value : float, optional
        Added to every value, for optimism. Under average reward it is the first reward rate. If
        it is not given it is 0, or the "auto" rule finds it from the rewards.
    advantage_step, correction_step : float, optional
        The step sizes of the second weights of "natural" and of "tdc". Each is `critic_step` if
        it is not given, except that "auto" has its own.
    actor_decay, critic_decay, decay_steps : float, optional
        After t updates the actor's step is multiplied by (1 + t / decay_steps) ** -actor_decay,
        and the other steps likewise by `critic_decay`. `decay_steps` is 1,000 by default.
    behaviour : {"uniform"}, optional
        `start` and `step` return uniformly random actions, and the policy is learned off-policy.
    epsilon : float, optional
        As for `Sarsa`.
    seed : int, optional
        Without one, a fresh seed is drawn and kept as the attribute `seed`.

    Examples
    --------
    >>> import gymnasium, pgfast
    >>> env = gymnasium.make("MountainCar-v0")
    >>> space = env.observation_space
    >>> agent = pgfast.Agent(pgfast.features.Tiles(space.low, space.high), 3, seed=0)
    >>> action = agent.start(*env.reset(seed=0))
    >>> while action is not None:
    ...     action = agent.step(*env.step(action))
    >>> agent.steps
    200
    """

    __slots__ = ("__weakref__",)  # so that assigning to a mistyped setting is an error

    estimator: str
    baseline: bool
    discount_actor: bool
    entropy: float
    actor_step: float
    critic_step: float
    epsilon: float
    advantage_step: float | None
    critic_lam: float | None
    critic_features: Features | None
    behaviour: str | None
    actor_decay: float | None
    seed: int

    def __init__(self, features: Features, actions: Any, **settings: Any) -> None:
        space = describe_actions(actions)
        continuous = isinstance(space, Ranges)
        compiled(features)  # which refuses anything else
        settings = self._named(settings)
        settings["estimator"] = default_estimator(settings, features, continuous)
        self.__build(features, space, Settings.resolve(continuous, **settings))

    @classmethod
    def _named(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """Return the keywords, with the estimator if the class has its own."""
        return settings

    def __build(self, features: Features, actions: Choices | Ranges, settings: Settings) -> None:
        if isinstance(actions, Ranges) and isinstance(features, PerAction):
            raise ValueError(
                "PerAction has a row for each action, but actions is a Box. Use Dense."
            )
        forms = Discrete(actions) if isinstance(actions, Choices) else Continuous(actions)
        own = for_learning(features)
        if settings.critic_features is not None:
            own = _checked_for_critic(features, settings.critic_features)
        learner = lone.Lone(features, own, forms, settings)
        learner.seed(settings.seed)
        self._adopt(learner)

    def _header(self) -> dict[str, Any]:
        return super()._header() | {"actions": self._learner.actions.space.config()}

    def _build_from(self, header: dict[str, Any]) -> None:
        actions = actions_from_config(header["actions"])
        stored = dict(header["settings"])
        if stored.get("critic_features") is not None:
            stored["critic_features"] = from_config(stored["critic_features"])
        settings = Settings.restore(stored, isinstance(actions, Ranges))
        settings.require_parts_read()
        self.__build(from_config(header["features"]), actions, settings)

    @classmethod
    def for_env(
        cls, env: Any, seed: int | None = 0, *, bounds: Any = None, **settings: Any
    ) -> Self:
        """Return an agent whose features suit an environment.

        They come from the spaces and, where a range or the episodes' length must be measured, a
        short spell of random play. `repr` shows every choice.

        Parameters
        ----------
        env : gymnasium.Env or str
            An environment or its id.
        seed : int
            For the agent and for the random play.
        bounds : pair of array_like, optional
            The observation's low and high, in place of those declared or measured.
        **settings
            Any keywords of `Agent`, `features` and `actions` among them.

        Examples
        --------
        >>> import pgfast
        >>> agent = pgfast.Agent.for_env("CartPole-v1")
        >>> log = pgfast.train(agent, "CartPole-v1", steps=20_000)
        >>> bool(log.returns[-10:].mean() > 2 * log.returns[:10].mean())
        True
        """
        from pgfast import defaults

        return defaults.for_env(cls, env, seed, bounds, **cls._named(settings))

    @property
    def actions(self) -> Choices | Ranges:
        """The actions. Another agent takes this as its `actions`."""
        return self._learner.actions.space

    @property
    def natural_gradient(self) -> NDArray[np.float64]:
        """u, the estimate of estimator="natural", as a read-only copy shaped as `theta`."""
        if self.estimator != "natural":
            raise AttributeError("Only estimator='natural' keeps a natural_gradient.")
        return self._weights("u")

    def __repr__(self) -> str:
        settings = self._shown_settings()
        return f"{type(self).__name__}({self.features!r}, {self.actions!r}, {settings})"


def _checked_for_critic(features: Features, other: Any) -> Checked:
    """Return the actor's map, which then refuses what the critic's would."""
    if not isinstance(other, Features):
        raise TypeError(f"critic_features is {show(other)}. Give a map from pgfast.features.")
    if not (compiled(other).inputs and reads_alike(features, other)):
        raise ValueError(
            f"critic_features is {other}, but features is {features}. Give two maps that take the "
            "same observation, with a fixed number of inputs."
        )
    if compiled(other).is_measured:
        raise ValueError(
            f"critic_features is {other}, which nothing measures. Give mean and scale."
        )
    return Checked(for_learning(features), compiled(other))
