"""The estimator for dense features: it tames each transition, and hands it to one of two parts."""

import copy
import math

import numpy as np

from pgfast.reference.equations import Array, Transition, checked
from pgfast.reference.features import inputs_of, is_measured, is_raw
from pgfast.reference.memory import Memory
from pgfast.reference.one_step import OneStep
from pgfast.reference.ridge import OPENING, Rewards, Ridge, Scales
from pgfast.reference.sequential import LEAST_SD, Dials, Row, Sequential
from pgfast.settings import Settings
from pgfast.spaces import Choices


class Fitter:
    """All that least squares keeps besides the weights."""

    def __init__(self, m: Memory) -> None:
        size, self.candidates = len(m.w), m.theta.ndim == 1
        self.rewards, self.states = Rewards(), Ridge(size, is_raw(m.features))
        self.taken = Ridge(size + 1, True) if self.candidates else self.states
        self.contrasts = Ridge(size, True) if self.candidates else self.states
        self.sequential = Sequential(self.states, self.contrasts)
        self.one_step = None
        if isinstance(m.actions, Choices):
            actions = 1 if self.candidates else m.actions.count
            self.one_step = OneStep(self.states, self.taken, actions)
        self.scales: Scales | None = None
        self.is_open = False

    def learn(self, m: Memory, t: Transition) -> Memory:
        """Discrete actions are a bandit's, until a step leads anywhere."""
        d, goes_on = dials(m.settings), t.state_next is not None
        if goes_on and d.gamma:
            self.one_step = None
        ends, critic = t.truncated or not goes_on, self.sequential.critic
        critic.endings = critic.endings.watch(t)
        reward, x = self.rewards.believe(t.reward), self.states.take_in(t.state.value_features)
        ridge, taken = self.states, x
        if self.candidates and self.one_step:
            ridge, taken = self.taken, self.taken.take_in(np.append(t.state.x[t.action], 1))
        elif self.candidates:
            ridge, taken = self.contrasts, self.contrasts.take_in(m.score(t))
        if ridge.seen <= OPENING:
            return m
        if self.one_step:
            h = m.policy(t.state).h
            if not self.one_step.add(x, taken, t.action, reward, t.ratio, h.max() - h[t.action], d):
                return m
            theta, w = self.one_step.write(m.theta, m.w, d.actor, d.offset)
            return self.bounded(
                m.but(theta=theta if d.actor else m.theta, w=w if d.critic else m.w)
            )
        row = self.row(m, t, x, taken, reward)
        self.is_open = t.online and not ends
        if not self.sequential.add(row, ends, d.gamma):
            return m
        rewards_vary = len(set(self.rewards.extremes)) > 1
        theta, w, rate = self.sequential.write(m.theta, m.w, m.reward_rate, d, rewards_vary)
        return self.bounded(m.but(theta=theta, w=w, reward_rate=rate))

    def row(self, m: Memory, t: Transition, x: Array, taken: Array, reward: float) -> Row:
        policy, follows = m.policy(t.state), t.online and self.is_open
        if isinstance(m.actions, Choices):
            score = np.ones(1) if self.candidates else policy.score(t.action)
            outputs = np.ptp(policy.h[policy.allowed])
        else:
            clipped = np.where(abs(t.action) < 1, t.action, np.copysign(np.inf, t.action))
            score = np.concatenate(policy.surprise(clipped))
            outputs = np.concatenate([policy.mean, np.log(policy.sd)])
        x_next = 0 * x if t.state_next is None else t.state_next.value_features
        if self.states.columns and t.state_next is not None:
            x_next = self.states.columns.credible(x_next)
        if follows and (rows := self.sequential.rows):
            rows[-1] = rows[-1]._replace(x_next=x)
        goes_on = t.state_next is not None
        return Row(x, x_next, goes_on, follows, taken, score, outputs, reward, t.ratio, t.emphasis)

    def bounded(self, m: Memory) -> Memory:
        """With the least exploration that the policy may have from now on."""
        if not isinstance(m.actions, Choices):
            return m.but(log_sd_range=(math.log(LEAST_SD), 0.0))
        share = dials(m.settings).exploration * (self.one_step or self.sequential).exploring
        return m.but(floor=min(share / max(m.actions.count - 1, 1), 1))


def dials(s: Settings) -> Dials:
    """The settings, as least squares reads them."""
    offset = 0.0 if s.average_reward else s.initial_value or 0.0
    steps = map(s.multiple, ("actor_step", "critic_step", "reward_step", "entropy"))
    return Dials._make([s.discount, s.lam, offset, *steps, s.average_reward])


def least_squares(m: Memory, t: Transition) -> Memory:
    """Ridge regression for a bandit; otherwise that and a natural gradient, a batch at a time."""
    error = checked(
        t.reward - m.reward_rate + m.settings.discount * m.v(t.state_next) - m.v(t.state)
    )
    fitter = copy.deepcopy(m.own) or Fitter(m)
    if t.online and not m.episode:
        fitter.is_open = False
    m = fitter.learn(m, t).but(own=fitter, td_error=error, episode=(t,) if t.online else m.episode)
    if fitter.scales or is_measured(m.features):
        inputs = inputs_of(m.features, t.state.obs)
        scales = fitter.scales = fitter.scales or Scales(len(inputs))
        scales.measure(inputs)
        m = m.but(features=m.features._scaled(scales.mean, scales.scale))
    return m
