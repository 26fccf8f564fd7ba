from libc.stdlib cimport free
from libc.string cimport memcpy

from pgfast._core.features.base cimport FeatureMap, Vector
from pgfast._core.memory cimport Buffer, copy_numbers, copy_out, data_of, extend
from pgfast._core.policies.actions cimport Actions
from pgfast._core.state cimport EPISODE_TOO_LONG, OK, OUT_OF_MEMORY, State, Status, allow_all

import numpy as np

from pgfast import limits

cdef Py_ssize_t LONGEST_EPISODE = limits.EPISODE_NUMBERS

cdef enum:  # a visit is this header, any continuous action, the observation, then any mask
    LENGTH, PAIRED, MASKED, ACTION, HEADER


cdef class Episode:
    """A lone run's visits to states, as flat numbers: the observations, not their features."""

    cdef FeatureMap features
    cdef Actions actions
    cdef Buffer visits, rewards
    cdef Py_ssize_t elsewhere  # numbers of observations that a subclass keeps

    def __cinit__(self, Kit kit not None):
        self.features, self.actions = kit.features, kit.actions

    def __dealloc__(self):
        free(self.visits.data)
        free(self.rewards.data)

    cdef void clear(self) noexcept nogil:
        self.visits.length = self.rewards.length = self.elsewhere = 0

    cdef Status append(self, const State* state, double reward) noexcept nogil:
        return self.pack(state, reward, state.x[0].length)

    cdef inline Status pack(
        self, const State* state, double reward, Py_ssize_t length
    ) noexcept nogil:
        """`append`, with so many of the observation's numbers: all or none."""
        cdef const Vector* x = state.x[0]
        cdef Py_ssize_t dimensions = self.actions.dimensions
        cdef Py_ssize_t mask_at = HEADER + dimensions + length
        cdef Py_ssize_t size = mask_at + (state.choices if state.masked else 0)
        cdef Py_ssize_t elsewhere = self.elsewhere + x.length - length
        if self.visits.length + size + elsewhere > LONGEST_EPISODE:
            return EPISODE_TOO_LONG
        cdef double* visit = extend(&self.visits, size)
        if visit == NULL:
            return OUT_OF_MEMORY
        if extend(&self.rewards, 1) == NULL:
            self.visits.length -= size
            return OUT_OF_MEMORY
        self.rewards.data[self.rewards.length - 1], self.elsewhere = reward, elsewhere
        visit[LENGTH], visit[PAIRED], visit[MASKED] = x.length, x.paired, state.masked != 0
        visit[ACTION] = state.action[0] if self.actions.choices else 0
        copy_numbers(visit + HEADER, state.action, dimensions)
        copy_numbers(visit + HEADER + dimensions, x.input, length)
        copy_numbers(visit + mask_at, state.allowed, size - mask_at)
        return OK

    cdef Py_ssize_t recall(self, Py_ssize_t at, State* state) noexcept nogil:
        """Puts the visit at `at` in `state`. Returns where the next starts, or -1 for no memory."""
        cdef const double* visit = self.visits.data + at
        cdef Vector* x = state.x[0]
        cdef Py_ssize_t length = <Py_ssize_t>visit[LENGTH]
        if length > x.capacity and not self.features.reserve(x, length):
            return -1
        x.length, x.paired = length, visit[PAIRED] != 0
        copy_numbers(x.input, visit + HEADER + self.actions.dimensions, length)
        return self.unpack(at, state, length)

    cdef inline Py_ssize_t unpack(
        self, Py_ssize_t at, State* state, Py_ssize_t length
    ) noexcept nogil:
        """The rest of `recall`, once `state` has the observation. `length` is as for `pack`."""
        cdef const double* visit = self.visits.data + at
        cdef Py_ssize_t a, dimensions = self.actions.dimensions
        cdef Py_ssize_t choices = self.features.choices(state.x[0].length, self.actions.choices)
        state.action[0] = <Py_ssize_t>visit[ACTION]
        copy_numbers(state.action, visit + HEADER, dimensions)
        at += HEADER + dimensions + length
        allow_all(state, choices)
        if visit[MASKED] and choices:
            state.masked = True
            for a in range(choices):
                state.allowed[a] = self.visits.data[at + a] != 0
            at += choices
        return at

    cdef bint fits(self, Py_ssize_t at) noexcept:
        """Whether a whole visit starts here, which in a file may not be so."""
        cdef const double* visit = self.visits.data + at
        cdef Py_ssize_t room = self.visits.length - at - HEADER - self.actions.dimensions
        if room < 0 or not 0 <= visit[LENGTH] <= room:
            return False
        cdef Py_ssize_t length = <Py_ssize_t>visit[LENGTH]
        cdef Py_ssize_t choices = self.features.choices(length, self.actions.choices)
        return (
            self.features.fits(length, visit[PAIRED] != 0) and choices <= self.actions.choices
            and 0 <= visit[ACTION] < max(choices, 1)
            and length + (visit[MASKED] != 0) * choices <= room
        )

    cdef bint restore(self, visits, rewards, State* spare) except -1:
        """Takes over a stored episode of finite numbers. False if it is not one."""
        cdef Py_ssize_t at = 0
        refill(&self.visits, visits)
        refill(&self.rewards, rewards)
        for _ in range(self.rewards.length):
            at = self.recall(at, spare) if self.fits(at) else -1
            if at < 0 or not self.features.usable(spare.x[0]):
                return False
            if self.actions.choices and not spare.allowed[<Py_ssize_t>spare.action[0]]:
                return False
        return at == self.visits.length


cdef int refill(Buffer* buffer, values) except -1:
    array = np.ascontiguousarray(values, np.float64)
    buffer.length = 0
    if array.size:
        if extend(buffer, array.size) == NULL:
            raise MemoryError
        memcpy(buffer.data, data_of(array), array.nbytes)
    return 0
