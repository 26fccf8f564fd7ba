from pgfast._core.numbers cimport LARGEST_SUM, all, flags, real, size_of, spread, unlikely, where
from pgfast._core.state cimport DIVERGED, OK, Estimates, State, Status, Transition, is_online


cdef inline Status update(Recipe parts, Transition* t, bint brief) noexcept nogil:
    """One actor-critic update."""
    cdef bint per_action = parts.critic.is_per_action()
    aim(parts, t, brief)
    if per_action and not all(t.terminated):
        # Its target is under the policy at S′ as the actor's own step leaves it.
        if unlikely(not parts.weights.foresee(t, spread(0), brief)):
            return DIVERGED
        if not (Recipe is AnyParts and parts.critic.ignores_policy):
            parts.policy.prepare(t.next, brief)
        if not brief:
            parts.weights.standing = parts.critic.columns.first  # that step does not wait for δ
    cdef bint followed = follow(parts, t, parts.critic.error(parts.weights, t), brief)
    if per_action and not brief:
        parts.weights.standing = 0
    if unlikely(not followed):
        return DIVERGED
    cdef Estimates* estimates = parts.critic.estimates
    estimates.reward_rate += parts.rule.steps.reward * estimates.td_error
    if not per_action and is_online(t):
        parts.policy.prepare(t.next, brief)
    return OK


cdef inline void aim(Recipe parts, Transition* t, bint brief) noexcept nogil:
    """All of the update that need not wait for δ."""
    parts.rule.size_up(t)
    parts.actor.aim(parts.weights, t, &parts.rule.steps, brief)
    parts.critic.aim(parts.weights, t, &parts.rule.steps, brief)


cdef inline bint follow(Recipe parts, const Transition* t, real error, bint brief) noexcept nogil:
    """Moves the weights as aimed, by this error. False, and no move, if that would diverge."""
    if unlikely(not all((size_of(error) >= 1e-100) & (size_of(error) <= LARGEST_SUM))):
        if not all(size_of(error) <= LARGEST_SUM):
            return False
        error = where(size_of(error) < 1e-100, 0, error)  # before denormals slow us
    parts.critic.estimates.td_error = error
    error = parts.rule.temper(t, error)
    parts.critic.react(parts.weights, t, &parts.rule.steps, error, brief)
    cdef bint finishes = Recipe is AnyParts and unlikely(parts.critic.finishes)
    if finishes and not parts.critic.foresee(parts.weights, t, &parts.rule.steps, error):
        return False
    if unlikely(not parts.weights.foresee(t, error, brief)):
        return False
    if finishes:
        parts.critic.finish(parts.weights, t)
    parts.weights.step(t, error, brief)
    return True


cdef class ActorCritic(Estimator):
    cdef AnyParts own

    def __cinit__(
        self, Kit kit, policy, Critic critic not None, Actor actor not None, StepRule rule not None
    ):
        self.own, self.parts = AnyParts(), [critic, actor, rule]
        self.own.policy, self.own.rule = policy, rule
        self.own.critic, self.own.actor = critic, actor
        self.values, self.draws, self.foresees = critic.columns, critic.draws, True

    cdef int attach(self, Kit kit, Weights weights) except -1:
        self.weights = self.own.weights = weights
        return 0

    cdef void begin(self, flags starting) noexcept nogil:
        self.weights.clear_traces(starting)
        self.own.critic.begin(starting)
        self.own.rule.begin(starting)

    cdef void resume(self, real steps) noexcept nogil:
        self.own.rule.resume(steps)

    cdef Status learn(self, Transition* t) noexcept nogil:
        return update(self.own, t, False)

    cdef Status approach(self, Transition* t, real target) noexcept nogil:
        return OK if self.fit(t, target - self.own.critic.value(t.now)) else DIVERGED

    cdef bint fit(self, Transition* t, real error) noexcept nogil:
        """Learns at S from an error that is given."""
        aim(self.own, t, False)
        return follow(self.own, t, error, False)

    cdef real value(self, State* state) noexcept nogil:
        if self.values.per_action:
            self.policy.prepare(state, False)
        return self.own.critic.value(state) + self.own.rule.level()
