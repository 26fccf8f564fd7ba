# An actor turns what the critic knows into a direction for θ.

cimport cython
cimport numpy as cnp

from pgfast._core.numbers cimport all, any, clip, log, real, spread
from pgfast._core.state cimport Transition


ctypedef fused SomePolicy:
    Softmax
    Policy


cdef inline void keep_open(
    SomePolicy policy, const Transition* t, const Steps* steps, real* row
) noexcept nogil:
    if any(steps.entropy != 0):
        policy.add_entropy_gradient(t.now, steps.actor * t.emphasis, steps.entropy, row)
    if steps.has_gap:
        policy.bound_gaps(t.now, steps.gap, steps.share, steps.pace > 0, row)


cdef class Actor(Part):
    """By itself it does nothing, as in a predictor."""

    cdef Policy policy

    def __cinit__(self, Kit kit, Policy policy not None, *_):
        self.policy = policy

    cdef void aim(
        self, Weights weights, const Transition* t, const Steps* steps, bint brief
    ) noexcept nogil:
        """Writes its columns of the update, which does not wait for δ."""

    cdef inline void explore(
        self, Weights weights, const Transition* t, const Steps* steps, bint brief
    ) noexcept nogil:
        """θ += α I β ∇H, and whatever keeps the policy from hardening."""
        if brief:  # only a softmax is known to be
            keep_open(<Softmax>self.policy, t, steps, weights.direct)
        else:
            keep_open(self.policy, t, steps, weights.direct)


@cython.final
cdef class FollowsError(Actor):
    """θ += α ρ δ z, where z gains I ∇ln π(A|S) (Sutton & Barto, 13.5 and 13.6)."""

    cdef inline void aim(
        self, Weights weights, const Transition* t, const Steps* steps, bint brief
    ) noexcept nogil:
        if brief:  # only a softmax is known to be
            (<Softmax>self.policy).score(t.now, t.emphasis, weights.gradient, True)
        else:
            self.policy.score(t.now, t.emphasis, weights.gradient, False)
        keep_at(&self.policy.columns, weights.rate, steps.actor * t.ratio, brief)
        put(&self.policy.columns, weights.direct, spread(0), brief)
        self.explore(weights, t, steps, brief)


@cython.final
cdef class Steers(Actor):
    """`FollowsError` for a Gaussian under the auto rule: μ moves in units of σ, and ln σ slowly.

    Both are pulled back into their ranges, and σ widens wherever its noise costs nothing. At first
    σ is slower still, or a cost of acting would end the search before any goal was found.
    """

    cdef Gaussian gaussian

    def __cinit__(self, Kit kit, Gaussian policy not None, *_):
        self.gaussian = policy
        policy.least_s = log(spread(0.05))  # until it learns; weights from 0.1.0 rely on it
        policy.most_s = spread(0)
        kit.saves("least_log_sd", &policy.least_s, sizeof(real), cnp.NPY_DOUBLE)

    cdef void aim(
        self, Weights weights, const Transition* t, const Steps* steps, bint brief
    ) noexcept nogil:
        cdef Py_ssize_t i, d = self.gaussian.dimensions
        cdef real pull = 0.3 * steps.pace * t.emphasis, mean, s
        cdef real widening = 0.002 * steps.pace * t.emphasis
        self.gaussian.least_s = spread(LEAST_LOG_SD)
        self.gaussian.score(t.now, t.emphasis, weights.gradient, False)
        for i in range(d):
            mean, s = t.now.sums[i], t.now.sums[d + i]
            weights.gradient[i] *= t.now.sd[d + i] * t.now.sd[d + i]
            weights.gradient[d + i] *= 0.2 * steps.ripeness
            weights.direct[i] = pull * (clip(mean, -1, 1) - mean)
            weights.direct[d + i] = pull * (clip(s, steps.least_log_sd, 0) - s) + widening
        put(&self.policy.columns, weights.rate, steps.actor * t.ratio, False)

    cdef int restore(self, dict arrays) except -1:
        cdef real least_s = self.gaussian.least_s
        return require(all((least_s >= LEAST_LOG_SD) & (least_s <= 0)), "least_log_sd")


@cython.final
cdef class FollowsTaken(Actor):
    """θ += α I ρ ∇ln π(A|S) (q(S, A) − v(S)), or without the baseline v(S)."""

    cdef ActionValues critic
    cdef bint baseline

    def __cinit__(self, Kit kit, policy, ActionValues critic not None):
        self.critic, self.baseline = critic, kit.settings.baseline

    cdef void aim(
        self, Weights weights, const Transition* t, const Steps* steps, bint brief
    ) noexcept nogil:
        cdef real signal = self.critic.taken(t.now)
        if self.baseline:
            signal -= self.critic.expected(t.now)
        else:
            signal += self.critic.offset
        signal = clip(signal, -steps.limit, steps.limit)
        self.policy.score(t.now, steps.actor * t.emphasis * t.ratio * signal, weights.direct, brief)
        self.explore(weights, t, steps, brief)


@cython.final
cdef class FollowsAll(Actor):
    """θ += α I Σ ∇π(a|S) q(S, a), so that the action taken adds no noise."""

    cdef ActionValues critic

    def __cinit__(self, Kit kit, policy, ActionValues critic not None):
        self.critic = critic

    cdef void aim(
        self, Weights weights, const Transition* t, const Steps* steps, bint brief
    ) noexcept nogil:
        put(&self.policy.columns, weights.direct, spread(0), brief)
        add_weighed(
            t.now, self.critic.q(t.now), self.critic.expected(t.now), steps.limit,
            steps.actor * t.emphasis * t.now.normaliser, weights.direct,
        )
        self.explore(weights, t, steps, brief)
