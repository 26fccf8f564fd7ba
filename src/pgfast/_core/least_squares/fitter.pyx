"""From transitions to weights by least squares. It knows features only as rows of numbers."""

include "store.pxi"
include "columns.pxi"
include "records.pxi"
include "scales.pxi"
include "ridge.pxi"
include "covariance.pxi"

include "regression.pxi"
include "one_step.pxi"

include "batch.pxi"
include "../learning/endings.pxi"
include "loudness.pxi"
include "motion.pxi"
include "critic.pxi"
include "actor.pxi"
include "setbacks.pxi"
include "sequential.pxi"

cimport cython
from libc.string cimport memcpy

from pgfast._core.numbers cimport log
from pgfast._core.simd cimport kernels

from pgfast import settings

cdef double EXPLORE = settings.EXPLORE
cdef double LARGEST_WEIGHT = 1e200  # times the largest feature allowed, this is still finite


cdef class Fitter:
    """What a learner sees of the one subclass. The weights stay as they are between fits."""

    cdef void begin(self, double steps) noexcept nogil:
        """An episode starts, or is taken up again after so many steps."""

    cdef bint measure(self, const double* inputs) noexcept nogil:
        """Takes in an observation. True if `results.scaling` has changed."""
        return False

    cdef bint take(self, Visit* visit) noexcept nogil:
        """Takes in a transition. True if it is time to `write`."""
        return False

    cdef bint write(self) noexcept nogil:
        """Writes new weights. If they would overflow it forgets its rows instead, and is False."""
        return True

    cdef double floor(self) noexcept nogil:
        """The least odds of a discrete action against the likeliest."""
        return 0

    cdef double sharpness(self) noexcept nogil:
        """A bandit's preferences are its values, less the `prior`, times this."""
        return 0

    cdef double prior(self) noexcept nogil:
        return 0

    cdef double least_log_sd(self) noexcept nogil:
        return 0


cdef struct Course:
    Records rewards
    double has_future  # 1 once a step has led anywhere
    double is_open  # 1 if the next step of the running episode follows the batch's last row
    double has_written


@cython.final
cdef class LeastSquaresFitter(Fitter):
    """Treats discrete actions as a bandit's, until a step leads anywhere."""

    cdef Store store
    cdef Course* course
    cdef Scales scales
    cdef Ridge states, candidates, contrasts
    cdef OneStep one_step
    cdef Sequential sequential
    cdef Py_ssize_t size, choices, vectors
    cdef double* rows  # copies of what a visit points to, tamed
    cdef double* backup

    def __cinit__(
        self, Py_ssize_t size, Py_ssize_t choices, Py_ssize_t dimensions, bint candidates,
        bint any_unit, Py_ssize_t inputs
    ):
        """`inputs` is how many are to be measured, and `any_unit` says that features are raw."""
        cdef Py_ssize_t outputs = 1 if candidates else choices + dimensions
        self.store = store = Store()
        self.store.dials = &self.dials
        self.size, self.choices, self.vectors = size, choices, outputs + dimensions
        self.course, self.scales = <Course*>self.store.kept(sizeof(Course)), Scales(store, inputs)
        self.states = Ridge(store, size, any_unit)
        if candidates:  # a constant joins their features, since no preference depends on it
            self.candidates, self.contrasts = Ridge(store, size + 1, True), Ridge(store, size, True)
        if choices:
            self.one_step = OneStep(store, self.states, self.candidates or self.states, outputs)
        self.sequential = Sequential(store, self.states, self.contrasts, outputs, dimensions > 0)
        self.rows = self.store.doubles(3 * size + 1)
        self.backup = self.store.doubles((self.vectors + 1) * size)

    cdef void begin(self, double steps) noexcept nogil:
        begin_episode(self.sequential.critic.endings, True)
        self.sequential.critic.endings.length, self.course.is_open = steps, 0

    cdef bint measure(self, const double* inputs) noexcept nogil:
        return self.scales.measure(inputs, self.results.scaling)

    cdef inline bint is_bandit(self) noexcept nogil:
        return self.choices and not self.course.has_future

    cdef bint take(self, Visit* visit) noexcept nogil:
        cdef bint follows = visit.online and self.course.is_open != 0
        if visit.x_next and self.dials.gamma:
            self.course.has_future = 1
        cdef Endings* endings = self.sequential.critic.endings
        watch_draw(endings, visit.on_policy, visit.leaning, not visit.x_next)
        watch_length(endings, not visit.x_next, visit.ends, visit.online, visit.on_policy)
        if not self.tame(visit):
            return False
        if self.is_bandit():
            return self.one_step.add(visit)
        self.course.is_open = visit.online and not visit.ends
        return self.sequential.add(visit, follows)

    cdef bint tame(self, Visit* visit) noexcept nogil:
        """Points a visit to copies in which nothing is wild. False while it is too soon to tell."""
        cdef Py_ssize_t n = self.size
        cdef double* taken = self.rows + 2 * n
        visit.reward = believe(&self.course.rewards, visit.reward)
        visit.x = <double*>memcpy(self.rows, visit.x, n * sizeof(double))
        cdef bint ready = self.states.tame(self.rows)
        if visit.x_next:
            visit.x_next = <double*>memcpy(self.rows + n, visit.x_next, n * sizeof(double))
            self.states.restrain(self.rows + n)
        if self.candidates is None:
            visit.taken = visit.x
            return ready
        visit.taken = <double*>memcpy(taken, visit.taken, n * sizeof(double))
        taken[n] = 1
        if self.is_bandit():
            return self.candidates.tame(taken) and ready
        kernels.add_scaled(taken, -1, visit.expected, n)
        visit.score = taken + n  # the row is itself the score, so its factor is 1
        return self.contrasts.tame(taken) and ready

    cdef bint write(self) noexcept nogil:
        cdef Py_ssize_t v, n = self.size
        cdef double reward_rate = self.results.reward_rate[0]
        cdef Records rewards = self.course.rewards
        cdef bint sound = True
        for v in range(self.vectors + 1):
            memcpy(self.backup + v * n, self.vector(v), n * sizeof(double))
        if self.is_bandit():
            self.one_step.write(&self.results)
        else:
            self.sequential.write(&self.results, rewards.highest > rewards.lowest)
        self.course.has_written = 1
        for v in range(self.vectors + 1):
            sound &= kernels.are_within(self.vector(v), n, LARGEST_WEIGHT)
        if not sound:
            for v in range(self.vectors + 1):
                memcpy(self.vector(v), self.backup + v * n, n * sizeof(double))
            self.results.reward_rate[0] = reward_rate
            self.store.clear()
        return sound

    cdef inline double* vector(self, Py_ssize_t v) noexcept nogil:
        return self.results.theta + v * self.results.stride if v < self.vectors else self.results.w

    cdef double floor(self) noexcept nogil:
        cdef double share = self.course.has_written * self.dials.exploration
        share *= self.one_step.exploring() if self.is_bandit() else self.sequential.exploring()
        return min(share / max(self.choices - 1, 1), 1)

    cdef double sharpness(self) noexcept nogil:
        return self.one_step.sharpness()

    cdef double prior(self) noexcept nogil:
        return self.one_step.prior()

    cdef double least_log_sd(self) noexcept nogil:
        return log(LEAST_SD)

    def save(self):
        return self.store.save()

    def restore(self, used, numbers):
        """False if they are not what `save` gave."""
        return self.store.restore(used, numbers) and self.sequential.is_sound()
