"""Several maps of one observation, end to end."""

from libc.stdint cimport uint32_t
from libc.string cimport memcpy

from pgfast._core.features.base cimport DENSE, SPARSE, FeatureMap, Vector
from pgfast._core.memory cimport padded, round_up
from pgfast._core.numbers cimport DENSE_BLOCK, TILING_BLOCK, blocks, blocks_for

import numpy as np


cdef class Joined(FeatureMap):
    """The maps take the same fixed number of inputs. Each feature is multiplied by any gain.

    The vector's scratch serves each map in turn, for its values, its rows and its own scratch.
    """

    cdef tuple maps
    cdef void** parts  # the same, for use without the GIL
    cdef Py_ssize_t count, rows_at, scratch_at
    cdef const double* gains
    cdef readonly bint is_paced  # by gains, here or in a part, which measured units would undo

    def __cinit__(self, maps, gains=None):
        cdef FeatureMap part
        cdef Py_ssize_t widest = 0
        self.maps, self.count = tuple(maps), len(maps)
        self.parts = <void**>self.arena.take(self.count * sizeof(void*))
        self.form, self.inputs, self.has_values = DENSE, maps[0].inputs, gains is not None
        for i, part in enumerate(self.maps):
            if part.inputs != self.inputs or not self.inputs:
                raise ValueError("The maps must take one fixed number of inputs.")
            self.parts[i] = <void*>part
            self.size += part.size
            self.active += part.active
            self.form = SPARSE if part.form == SPARSE else self.form
            self.has_values |= not part.has_ones()
            self.any_unit |= part.any_unit
            self.is_slow |= part.is_slow
            self.largest_input = min(self.largest_input, part.largest_input)
            widest, self.scratch = max(widest, part.active), max(self.scratch, part.scratch)
        self.is_paced = gains is not None or any([getattr(m, "is_paced", False) for m in maps])
        self.any_unit &= not self.is_paced
        self.has_tilings = not self.has_values
        self.rows_at = round_up(widest, DENSE_BLOCK) + DENSE_BLOCK
        self.scratch_at = self.rows_at + round_up(widest, 2 * TILING_BLOCK)
        self.scratch += self.scratch_at
        if gains is not None:
            gains = padded(np.reshape(gains, self.size), DENSE_BLOCK)
            self.gains = <double*>self.arena.keep(gains, np.float64)

    cdef bint usable(self, const Vector* x) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.count):
            if not (<FeatureMap>self.parts[i]).usable(x):
                return False
        return True

    cdef int refuse(self, const Vector* x, str name) except -1:
        cdef FeatureMap part
        for part in self.maps:
            if not part.usable(x):
                part.refuse(x, name)
        return 0

    cdef void encode(self, Vector* x) noexcept nogil:
        cdef Vector own = x[0]
        cdef Py_ssize_t i, b, place = 0, first = 0
        own.rows, own.stride = <uint32_t*>(x.scratch + self.rows_at), 1
        own.scratch = x.scratch + self.scratch_at
        for i in range(self.count):
            own.map, own.count = self.parts[i], (<FeatureMap>self.parts[i]).active
            own.values = NULL if (<FeatureMap>own.map).has_ones() else x.scratch
            (<FeatureMap>own.map).encode(&own)
            if self.form == DENSE:
                memcpy(x.values + place, own.values, own.count * sizeof(double))
            else:
                self.append(x, place, &own, first)
            place += own.count
            first += (<FeatureMap>own.map).size
        if self.form == DENSE and self.gains != NULL:
            for b in range(blocks_for(self.size)):
                blocks(x.values)[b] *= blocks(self.gains)[b]

    cdef void append(
        self, Vector* x, Py_ssize_t place, const Vector* own, Py_ssize_t first
    ) noexcept nogil:
        """Lists a map's active features from `place` on. Its first feature is number `first`."""
        cdef bint is_dense = (<FeatureMap>own.map).form == DENSE
        cdef uint32_t stride = x.stride
        cdef Py_ssize_t k, index
        for k in range(own.count):
            index = first + (k if is_dense else <Py_ssize_t>own.rows[k])
            x.rows[place + k] = <uint32_t>index * stride
            if self.has_values:
                x.values[place + k] = (
                    (own.values[k] if own.values else 1) * (self.gains[index] if self.gains else 1)
                )

    cdef double overlap(self, const Vector* x, const Vector* latest) noexcept nogil:
        """A feature can be active at only one place in the list."""
        cdef Py_ssize_t k
        cdef double total = 0
        if self.form == DENSE:
            return FeatureMap.overlap(self, x, latest)
        for k in range(x.count):
            total += (x.rows[k] == latest.rows[k]) * (x.values[k] * latest.values[k])
        return total


cdef class Checked(FeatureMap):
    """One map's features, for only those observations that another map can take too."""

    cdef FeatureMap inner, other

    def __cinit__(self, FeatureMap inner not None, FeatureMap other not None):
        if inner.inputs != other.inputs or not inner.inputs:
            raise ValueError("The maps must take one fixed number of inputs.")
        self.inner, self.other = inner, other
        self.take_shape(inner)
        self.largest_input = min(inner.largest_input, other.largest_input)
        self.is_identity = inner.is_identity and other.is_identity

    cdef int copy(self, obs, Vector* x, str name) except -1:
        return self.inner.copy(obs, x, name)

    cdef const double* borrow(self, obs, Vector* x) noexcept:
        return self.inner.borrow(obs, x)

    cdef bint usable(self, const Vector* x) noexcept nogil:
        return self.inner.usable(x) and self.other.usable(x)

    cdef int refuse(self, const Vector* x, str name) except -1:
        if self.inner.usable(x):
            return self.other.refuse(x, f"{name}, for critic_features,")
        return self.inner.refuse(x, name)

    cdef void encode(self, Vector* x) noexcept nogil:
        self.inner.encode(x)

    cdef double overlap(self, const Vector* x, const Vector* latest) noexcept nogil:
        return self.inner.overlap(x, latest)
