cimport cython
from libc.math cimport INFINITY

from pgfast._core.numbers cimport flags, real, spread
from pgfast._core.state cimport Transition


cdef struct Steps:  # the sizes for the update under way
    real actor, critic, reward
    real entropy  # the weight of ∇H beside the actor's signal
    real limit  # bounds that signal

    # For a part with a step size of its own. Each is 1 under the constant rule with no schedule.
    real share  # 1 / ‖x‖², or less
    real actor_decay, critic_decay

    # Only the auto rule sets these.
    real breadth  # √n for n active features, whose errors partly cancel
    real youth  # from 1 down to 0
    real least_log_sd  # to which a Gaussian is pulled back
    real pace  # the actor's step for a signal that is not in the rewards' unit
    real ripeness  # from 0 up to 1, over the first few hundred horizons
    real gap  # how far a preference may fall below the highest
    bint has_gap


cdef class StepRule(Part):
    """How far an error moves the actor and the critic."""

    cdef Steps steps

    cdef int configure(self, list settings) except -1:
        each(settings, "actor_step", &self.steps.actor)
        each(settings, "critic_step", &self.steps.critic)
        each(settings, "reward_step", &self.steps.reward)
        each(settings, "entropy", &self.steps.entropy)
        self.steps.reward *= <double>settings[0].average_reward
        self.steps.limit = spread(INFINITY)
        self.steps.share = self.steps.actor_decay = self.steps.critic_decay = spread(1)
        return 0

    cdef void resume(self, real steps) noexcept nogil:
        """The episode that has just begun is in truth so many steps old."""

    cdef void begin(self, flags starting) noexcept nogil:
        """An episode starts in some runs."""

    cdef real level(self) noexcept nogil:
        """What it adds to every value, and has taken out of the rewards."""
        return spread(0)

    cdef void size_up(self, Transition* t) noexcept nogil:
        """Sets the steps for a transition, and may amend the transition."""

    cdef real temper(self, const Transition* t, real error) noexcept nogil:
        """Returns δ as far as it is to be believed."""
        return error


@cython.final
cdef class ConstantRule(StepRule):
    """The textbook's: the steps are as given."""

    cdef inline void size_up(self, Transition* t) noexcept nogil:
        pass

    cdef inline real temper(self, const Transition* t, real error) noexcept nogil:
        return error
