"""What every feature map does, and the vector that it fills.

A map holds no state of its own, so any number of agents and threads can share one.
"""

from libc.float cimport DBL_MAX
from libc.math cimport fabs
from libc.stdint cimport int64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memset

from pgfast._core.inputs cimport read_numbers
from pgfast._core.memory cimport align, copy_out, data_of, round_up
from pgfast._core.numbers cimport DENSE_BLOCK, TILING_BLOCK
from pgfast._core.simd cimport dot, kernels

import numpy as np

from pgfast import limits
from pgfast.checks import show

cdef Py_ssize_t LONGEST_INPUT = limits.INPUTS


cdef class FeatureMap:
    """A subclass sets its sizes and defines `encode`. The rest suits a fixed number of inputs."""

    def __cinit__(self, *_):
        self.arena = Arena()
        self.largest_input = DBL_MAX

    @property
    def is_sparse(self):
        return self.form == SPARSE

    def listed(self, obs):
        """The indices and values of one observation's features. A matrix has a row an action."""
        cdef Vector x
        cdef Py_ssize_t k
        memset(&x, 0, sizeof(x))
        x.map, x.stride = <void*>self, 1
        try:
            if not self.reserve(&x, self.inputs):
                raise MemoryError
            self.read(obs, &x, "obs")
            self.encode(&x)
            if self.form == PER_ACTION:
                return np.arange(self.size), copy_out(x.values, x.length).reshape(-1, self.size)
            indices = np.empty(x.count, np.int64)
            for k in range(x.count):
                (<int64_t*>data_of(indices))[k] = x.rows[k]
            return indices, copy_out(x.values, x.count) if x.values else np.ones(x.count)
        finally:
            release(&x)

    def dense(self, obs):
        """The features of one observation as an array."""
        indices, values = self.listed(obs)
        if self.form != SPARSE:
            return values
        features = np.zeros(self.size)
        features[indices] = values
        return features

    cdef void take_shape(self, FeatureMap inner) noexcept:
        """For a map whose features are another's."""
        self.size, self.inputs, self.form = inner.size, inner.inputs, inner.form
        self.active, self.scratch, self.grid = inner.active, inner.scratch, inner.grid
        self.largest_input, self.has_tilings = inner.largest_input, inner.has_tilings
        self.any_unit, self.is_measured = inner.any_unit, inner.is_measured
        self.has_values, self.is_slow = inner.has_values, inner.is_slow

    cdef int copy(self, obs, Vector* x, str name) except -1:
        cdef Py_ssize_t count = read_numbers(obs, x.input, self.inputs, name)
        if count != self.inputs:
            return self.refuse_count(obs, count, name)
        x.length = count
        return 0

    cdef int refuse_count(self, obs, Py_ssize_t count, str name) except -1:
        raise ValueError(
            f"{name} has {count} value{'s' * (count != 1)}, but these features take "
            f"{self.inputs}: it is {show(obs)}. Pass one whole observation (the methods "
            "ending in _batch take many), or build features for observations like it."
        )

    cdef const double* borrow(self, obs, Vector* x) noexcept:
        """The numbers of `obs` if `copy` would take them just as they lie, and otherwise NULL."""
        return NULL

    cdef int refuse(self, const Vector* x, str name) except -1:
        """Raises the error for an input that is not `usable`."""
        cdef Py_ssize_t i = 0
        while i + 1 < x.length and fabs(x.input[i]) <= self.largest_input:
            i += 1
        bound = f" within ±{self.largest_input}" if self.largest_input < DBL_MAX else ""
        raise ValueError(
            f"{name} holds {x.input[i]} at position {i}. Pass finite numbers{bound}: replace the "
            "reading, or skip this observation."
        )

    cdef bint reserve(self, Vector* x, Py_ssize_t length) noexcept nogil:
        """Makes room for an input of this length. What `x` held may be lost."""
        cdef Py_ssize_t k, rows = self.active if x.stride else 0
        if x.block != NULL:
            return True
        if not allocate(x, length, rows, self.active * (not self.has_ones()), self.scratch):
            return False
        x.count = self.active
        for k in range(rows):
            x.rows[k] = k * x.stride
        return True

    cdef bint fits(self, Py_ssize_t length, bint paired) noexcept nogil:
        """Whether an input can have this shape."""
        return length == self.inputs and not paired

    cdef bint usable(self, const Vector* x) noexcept nogil:
        """Whether the numbers of an input that fits are valid."""
        cdef Py_ssize_t i
        if x.length > DENSE_BLOCK:
            return kernels.are_within(x.input, x.length, self.largest_input)
        for i in range(x.length):
            if not fabs(x.input[i]) <= self.largest_input:
                return False
        return True

    cdef void encode(self, Vector* x) noexcept nogil:
        """Computes the features of a usable input."""

    cdef double overlap(self, const Vector* x, const Vector* latest) noexcept nogil:
        """The dot product, unless the map `has_tilings`."""
        return dot(x.values, latest.values, x.count)

    cdef double square(self, const Vector* x) noexcept nogil:
        """‖x‖²."""
        return dot(x.values, x.values, x.count) if x.values else x.count


cdef class Varying(FeatureMap):
    """A map whose observations differ in length."""

    def __cinit__(self, Py_ssize_t size):
        self.size, self.largest_input = size, limits.FEATURE_VALUE

    cdef Py_ssize_t copy_all(self, obs, Vector* x, Py_ssize_t copies, str name) except -1:
        """Copies all numbers of `obs`, with room for `copies` times as many."""
        cdef Py_ssize_t count = read_numbers(obs, x.input, x.capacity, name)
        while count * copies > x.capacity:
            if count * copies > LONGEST_INPUT:
                raise ValueError(
                    f"{name} holds {count * copies:,} numbers, but the limit is "
                    f"{LONGEST_INPUT:,}. Pass fewer."
                )
            if not self.reserve(x, count * copies):
                raise MemoryError
            count = read_numbers(obs, x.input, x.capacity, name)
        return count


cdef bint allocate(
    Vector* x, Py_ssize_t inputs, Py_ssize_t rows, Py_ssize_t values, Py_ssize_t scratch
) noexcept nogil:
    """Gives `x` one zeroed block for its four arrays, each padded for the kernels."""
    cdef Py_ssize_t values_at = round_up(inputs, DENSE_BLOCK)
    cdef Py_ssize_t scratch_at = values_at + round_up(values, DENSE_BLOCK) + DENSE_BLOCK
    cdef Py_ssize_t rows_at = scratch_at + round_up(scratch, DENSE_BLOCK)
    cdef void* block = calloc(rows_at * 8 + round_up(rows, TILING_BLOCK) * 4 + 64, 1)
    if block == NULL:
        return False
    release(x)
    x.block, x.capacity, x.length, x.stamp = block, inputs, 0, 0
    x.input = <double*>align(block)
    x.values = x.input + values_at if values else NULL
    x.scratch = x.input + scratch_at
    x.rows = <uint32_t*>(x.input + rows_at)
    return True


cdef void release(Vector* x) noexcept nogil:
    free(x.block)
    x.block = NULL
