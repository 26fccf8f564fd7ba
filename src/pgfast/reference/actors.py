"""An actor turns what the critic knows into a step of θ."""

from typing import Any

import numpy as np

from pgfast.reference import equations as eq
from pgfast.reference.equations import Array, Transition
from pgfast.reference.memory import Memory


def ascend(m: Memory, t: Transition, direction: Array, traced: Any = 0.0) -> Memory:
    """θ += α (x ⊗ (direction + I β ∇H) + traced), where `direction` is for the policy's outputs."""
    policy, step = m.policy(t.state), m.rule.actor_step(m.settings)
    move = step * (direction + t.emphasis * m.rule.entropy(m.settings) * policy.entropy_gradient())
    if m.rule.gap < np.inf and m.settings.actor_step:  # no preference ends too far below the top
        ahead = np.where(policy.allowed, m.rule.share * (t.state.x @ m.theta) + move, -np.inf)
        move += np.where(policy.allowed, ahead.max() - m.rule.share * m.rule.gap - ahead, 0).clip(0)
    return m.but(theta=m.theta + eq.weight_gradient(t.direction, move) + step * traced)


def gain_of_outputs(m: Memory, t: Transition) -> Array:
    """What the actor's trace gains for each unit of x: I ∂ ln π, or the auto rule's own form."""
    p = m.policy(t.state)
    gain: Array = p.score(t.action)
    if m.settings.continuous and m.settings.step_rule == "auto":
        gain = gain * np.concatenate([p.sd**2, np.full_like(p.sd, 0.2 * m.rule.ripeness)])
    return t.emphasis * gain


def follow_error(m: Memory, t: Transition) -> Memory:
    """The gradient is ρ δ z, where z gains I ψ (13.5 and 13.6)."""
    if m.settings.continuous and m.settings.step_rule == "auto":
        return steer(m, t)
    z, trace = m.traced(t, m.actor_trace, t.emphasis * m.score(t))
    return ascend(m.but(actor_trace=trace), t, np.zeros(1), t.ratio * m.error * z)


def steer(m: Memory, t: Transition) -> Memory:
    """A Gaussian under the auto rule: μ moves in units of σ, and both are pulled into range."""
    p, rule, x = m.policy(t.state), m.rule, t.direction
    z, trace = m.traced(t, m.actor_trace, eq.weight_gradient(x, gain_of_outputs(m, t)))
    outside = np.concatenate([p.mean.clip(-1, 1) - p.mean, p.s.clip(rule.least_log_sd, 0) - p.s])
    step = rule.actor_step(m.settings)
    move = rule.pace(m.settings) * (0.3 * outside + 0.002 * p.entropy_gradient())
    theta = m.theta + step * t.ratio * m.error * z + t.emphasis * eq.weight_gradient(x, move)
    return m.but(theta=theta, actor_trace=trace, log_sd_range=(-6, 0))


def limited(m: Memory, signal: Any) -> Any:
    """As far as the rule follows it."""
    return np.clip(signal, -m.rule.limit, m.rule.limit)


def follow_taken(m: Memory, t: Transition) -> Memory:
    """The gradient is I ρ ψ (q(S, A) − v(S)), or the same without the baseline v(S)."""
    signal = m.q(t.state)[t.action] - m.settings.baseline * m.expected_q(t.state)
    return ascend(
        m, t, t.emphasis * t.ratio * limited(m, signal) * m.policy(t.state).score(t.action)
    )


def follow_all(m: Memory, t: Transition) -> Memory:
    """The gradient is I Σ_a ∇π(a|S) q(S, a) (13.7)."""
    pi, q = m.policy(t.state).pi, m.q(t.state)
    return ascend(m, t, t.emphasis * pi * limited(m, q - pi @ q))
