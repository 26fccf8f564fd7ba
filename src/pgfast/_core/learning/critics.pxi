# A critic turns a transition into an error δ, and says how its own weights follow that.

cimport cython

from pgfast._core.numbers cimport (
    blocks, column_at, end_block, first_block, flags, real, row_dot, spread, where, within
)
from pgfast._core.state cimport Estimates, State, Transition, is_online


cdef class Critic(Part):
    cdef Columns columns
    cdef Estimates* estimates
    cdef real discount
    cdef real offset  # added to every value
    cdef bint draws  # it needs the next action even where the episode is cut short
    cdef bint finishes  # its update is more than the weights' rows can say
    cdef bint ignores_policy  # δ needs no policy at S′, which it prepares itself as it finishes
    cdef Weights apart  # its weights, unless they lie beside the actor's

    def __cinit__(self, Kit kit, *_):
        self.estimates = kit.estimates

    cdef int configure(self, list settings) except -1:
        if not settings[0].average_reward:
            each(settings, "offset", &self.offset)
        return each(settings, "discount", &self.discount)

    cdef void begin(self, flags starting) noexcept nogil:
        """An episode starts in some runs."""

    cdef bint is_per_action(self) noexcept nogil:
        return self.columns.per_action

    cdef real value(self, const State* state) noexcept nogil:
        """v(S), at a state with its sums and its policy."""
        return spread(0)

    cdef real error(self, Weights weights, const Transition* t) noexcept nogil:
        """δ. S′ has been read; for a critic of each action it has its sums and its policy too."""
        return spread(0)

    cdef void aim(
        self, Weights weights, const Transition* t, const Steps* steps, bint brief
    ) noexcept nogil:
        """Writes its columns of the update, which does not wait for δ."""

    cdef void react(
        self, Weights weights, const Transition* t, const Steps* steps, real error, bint brief
    ) noexcept nogil:
        """Writes any of the update that must wait for δ."""

    cdef bint foresee(
        self, Weights weights, const Transition* t, const Steps* steps, real error
    ) noexcept nogil:
        """If it `finishes`, it tries that out first. False if it would diverge."""
        return True

    cdef void finish(self, Weights weights, const Transition* t) noexcept nogil:
        """The rest of its update, once the weights' own step is sure to follow."""

    cdef void fade(self, Weights weights, real ratio, real next_ratio) noexcept nogil:
        """Weights the traces after an off-policy step, given ρ of A and of A′."""
        weights.fade(ratio)

    cdef void note_assignment(self) noexcept:
        """Its weights have been replaced."""

    cdef inline real state_error(
        self, Weights weights, const Transition* t, real value
    ) noexcept nogil:
        """R − r̄ − v(S) + γ v(S′)."""
        cdef real error = t.reward - self.estimates.reward_rate - value
        return self.onward(t, error, weights.value(t.next, self.columns.first))

    cdef inline real onward(self, const Transition* t, real error, real ahead) noexcept nogil:
        """The error so far, plus γ times the value ahead."""
        cdef real discount = self.discount - t.leak
        return where(t.terminated, error, error + discount * (ahead + self.offset))


@cython.final
cdef class StateValues(Critic):
    """TD(λ) for v (Sutton & Barto, 12.2)."""

    def __cinit__(self, Kit kit, *_):
        self.columns = kit.claim(1, False, True)

    cdef inline bint is_per_action(self) noexcept nogil:
        return False

    cdef inline real value(self, const State* state) noexcept nogil:
        return state.sums[self.columns.first] + self.offset

    cdef inline real error(self, Weights weights, const Transition* t) noexcept nogil:
        return self.state_error(weights, t, self.value(t.now))

    cdef inline void aim(
        self, Weights weights, const Transition* t, const Steps* steps, bint brief
    ) noexcept nogil:
        """w += α ρ δ z."""
        keep_at(&self.columns, weights.gradient, spread(1), brief)
        keep_at(&self.columns, weights.rate, steps.critic * t.ratio, brief)

    cdef inline void react(
        self, Weights weights, const Transition* t, const Steps* steps, real error, bint brief
    ) noexcept nogil:
        pass


cdef class ActionValues(Critic):
    """Expected Sarsa(λ) for q (Sutton & Barto, 6.6 and 12.7)."""

    def __cinit__(self, Kit kit, Policy policy not None):
        if policy.is_greedy:
            self.columns = policy.columns
        else:
            self.columns = kit.claim(kit.actions.choices, True, True)

    cdef void fade(self, Weights weights, real ratio, real next_ratio) noexcept nogil:
        weights.fade(next_ratio)  # q(S, A) does not depend on who chose A

    cdef inline const real* q(self, const State* state) noexcept nogil:
        """Each action's value, without the offset."""
        return state.sums + self.columns.first

    cdef inline real taken(self, const State* state) noexcept nogil:
        return column_at(self.q(state), state.action[0])

    cdef inline real expected(self, const State* state) noexcept nogil:
        return row_dot(state.odds, self.q(state), state.choices) * state.normaliser

    cdef real value(self, const State* state) noexcept nogil:
        return self.expected(state) + self.offset

    cdef real error(self, Weights weights, const Transition* t) noexcept nogil:
        return self.error_to(t, self.expected(t.next))

    cdef inline real error_to(self, const Transition* t, real ahead) noexcept nogil:
        """R − r̄ − q(S, A) + γ times the value ahead, which here is Σ π q(S′, ·)."""
        cdef real error = t.reward - self.estimates.reward_rate - self.taken(t.now) - self.offset
        return self.onward(t, error, ahead)

    cdef void aim(
        self, Weights weights, const Transition* t, const Steps* steps, bint brief
    ) noexcept nogil:
        """w += α δ z, where z gains x in the column of A."""
        cdef real action = t.now.action[0]
        cdef Py_ssize_t b
        for b in range(first_block(brief, self.columns.start), end_block(brief, self.columns.stop)):
            blocks(weights.gradient)[b] = within(
                self.columns.own[b], where(self.columns.index[b] == action, 1, 0),
                blocks(weights.gradient)[b],
            )
        keep_at(&self.columns, weights.rate, steps.critic, brief)


@cython.final
cdef class Sarsa(ActionValues):
    """q(S′, A′) stands for the mean, wherever there is an A′."""

    cdef Policy policy

    def __cinit__(self, Kit kit, Policy policy not None):
        self.policy, self.draws = policy, True

    cdef real error(self, Weights weights, const Transition* t) noexcept nogil:
        if not is_online(t) or t.off_policy:
            return self.error_to(t, self.expected(t.next))
        return self.error_to(t, column_at(self.q(t.next), next_action(self.policy, t)))
