"""Observations that list their active features."""

cimport numpy as cnp
from libc.stdint cimport UINT32_MAX, int64_t, uint32_t, uint64_t
from libc.string cimport memset

from pgfast._core.features.base cimport SPARSE, FeatureMap, Varying, Vector, allocate, is_index
from pgfast._core.inputs cimport is_sequence, read_numbers
from pgfast._core.memory cimport copy_out
from pgfast._core.numbers cimport unlikely
from pgfast._core.simd cimport kernels

from collections.abc import Mapping

import numpy as np

from pgfast import limits, sparse
from pgfast.checks import show

cnp.import_array()

cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* address)

cdef Py_ssize_t LONGEST_INPUT = limits.INPUTS
cdef Py_ssize_t FEW = 48  # indices, which are merged in the time that their rows take to arrive


cdef class Sparse(Varying):
    """The vector's scratch holds its values, then a hash table from row to place.

    An entry of the table is the place plus the vector's stamp. Raising the stamp past every entry
    empties the table for free.
    """

    def __cinit__(self, *_):
        self.form, self.has_repeats = SPARSE, True

    cdef bint reserve(self, Vector* x, Py_ssize_t length) noexcept nogil:
        cdef Py_ssize_t room = max(length, 2 * x.capacity, 16)
        if x.block != NULL and length <= x.capacity:
            return True
        x.count = 0
        return allocate(x, room, room, 0, room + (1 << slot_bits(room)) // 2)

    cdef int copy(self, obs, Vector* x, str name) except -1:
        cdef Py_ssize_t count
        if not (cnp.PyArray_Check(obs) or isinstance(obs, (tuple, list))):
            obs = sparse.as_pair(obs, self.size, name)
        cdef bint paired = (
            isinstance(obs, (tuple, list)) and len(obs) == 2
            and is_sequence(obs[0]) and is_sequence(obs[1])
        )
        indices, values = obs if paired else (obs, None)
        if not is_flat_indices(indices):
            raise ValueError(
                f"{name} is {show(obs)}, but Sparse takes a flat list of active indices or a "
                "pair (indices, values). For a vector of flags, pass np.flatnonzero of it; for "
                "pairs of an index and a value, pass dict(pairs)."
            )
        count = self.copy_all(indices, x, 1 + paired, name)
        if paired and read_numbers(values, x.input + count, count, name) != count:
            raise ValueError(
                f"{name} has {count} indices, but the values {show(values)}. Pass one for each."
            )
        if unlikely(count == self.size) and not paired:
            sparse.refuse_vector(copy_out(x.input, count), name)
        if unlikely(count == 2) and paired and not (type(obs) is tuple and is_integers(indices)):
            sparse.refuse_two_pairs(obs, name)
        x.length, x.paired = count * (1 + paired), paired
        return 0

    cdef bint fits(self, Py_ssize_t length, bint paired) noexcept nogil:
        return length <= LONGEST_INPUT and not (paired and length % 2)

    cdef bint usable(self, const Vector* x) noexcept nogil:
        cdef Py_ssize_t count = x.length >> x.paired
        return kernels.are_indices(x.input, count, self.size) and (
            not x.paired or kernels.are_within(x.input + count, count, self.largest_input)
        )

    cdef int refuse(self, const Vector* x, str name) except -1:
        cdef Py_ssize_t k
        for k in range(x.length >> x.paired):
            if not is_index(x.input[k], self.size):
                raise ValueError(
                    f"{name} holds the index {x.input[k]:.16g}, but Sparse({self.size}) takes the "
                    f"whole numbers 0 to {self.size - 1}. To give values, pass (indices, values)."
                )
        return FeatureMap.refuse(self, x, name)

    cdef void encode(self, Vector* x) noexcept nogil:
        x.count = x.length >> x.paired
        x.repeats = x.may_repeat and x.count > FEW
        if not x.repeats:
            merge(x)
            return
        x.values = x.input + x.count if x.paired else NULL
        kernels.place_rows(x.input, x.count, x.stride, x.rows)

    cdef double overlap(self, const Vector* x, const Vector* latest) noexcept nogil:
        cdef Py_ssize_t k
        cdef uint32_t entry
        cdef double total = 0
        cdef Slots slots = slots_of(latest)
        for k in range(x.count):
            entry = find(&slots, x.rows[k])[0]
            if unlikely(entry >= slots.stamp):
                total += (x.values[k] if x.values else 1) * latest.scratch[entry - slots.stamp]
        return total


cdef inline void merge(Vector* x) noexcept nogil:
    """Adds up repeated indices, while their rows of a large table are on their way."""
    cdef Py_ssize_t k, count = 0, given = x.count
    cdef uint32_t* slot
    cdef uint32_t row
    cdef double value
    cdef Slots slots
    if x.stamp > UINT32_MAX - 4 * LONGEST_INPUT:
        memset(x.scratch + x.capacity, 0, sizeof(uint32_t) << slot_bits(x.capacity))
        x.stamp = 0
    x.stamp += x.merged + 1
    slots = slots_of(x)
    cdef const double* indices = x.input
    cdef const double* values = x.input + given if x.paired else NULL
    cdef double* merged = x.scratch
    cdef uint32_t* rows = x.rows
    cdef uint32_t stride = x.stride
    cdef const double* table = x.table
    for k in range(given):
        row = <uint32_t><int64_t>indices[k] * stride
        prefetch(table + row)
        value = values[k] if values else 1
        slot = find(&slots, row)
        if unlikely(slot[0] >= slots.stamp):
            merged[slot[0] - slots.stamp] += value
        else:
            slot[0] = slots.stamp + count
            rows[count], merged[count] = row, value
            count += 1
    x.count = x.merged = count
    x.values = x.scratch if x.paired or count < given else NULL


cdef struct Slots:
    uint32_t* entries
    const uint32_t* rows
    uint32_t stamp, last
    int shift


cdef inline int slot_bits(Py_ssize_t count) noexcept nogil:
    """A table this empty keeps the probing loop predictable."""
    cdef int bits = 8
    while (<Py_ssize_t>1 << bits) < max(min(16 * count, 1 << 20), 2 * count):
        bits += 1
    return bits


cdef inline Slots slots_of(const Vector* x) noexcept nogil:
    cdef int bits = slot_bits(x.length >> x.paired)
    return Slots(<uint32_t*>(x.scratch + x.capacity), x.rows, x.stamp, (1 << bits) - 1, 64 - bits)


cdef inline uint32_t* find(const Slots* slots, uint32_t row) noexcept nogil:
    """The slot that holds `row`, or else the empty one where it belongs."""
    cdef uint32_t at = <uint64_t>(row * <uint64_t>0x9E3779B97F4A7C15ULL) >> slots.shift
    while unlikely(slots.entries[at] >= slots.stamp):
        if slots.rows[slots.entries[at] - slots.stamp] == row:
            break
        at = (at + 1) & slots.last
    return slots.entries + at


cdef inline bint is_integers(indices) except -1:
    if type(indices) is list:
        return type(indices[0]) is int and type(indices[1]) is int
    return cnp.PyArray_Check(indices) and cnp.PyArray_ISINTEGER(indices)


cdef inline bint is_flat_indices(indices) except -1:
    """Flags and matrices would be read as indices without complaint, and wrongly."""
    if cnp.PyArray_Check(indices):
        return cnp.PyArray_NDIM(indices) < 2 and cnp.PyArray_TYPE(indices) != cnp.NPY_BOOL
    if not isinstance(indices, (tuple, list)):
        return not hasattr(indices, "__array__") or is_flat_indices(np.asarray(indices))
    if len(indices) == 0 or type(indices[0]) is int:
        return True
    if isinstance(indices[len(indices) - 1], Mapping):  # reading it gives the better message
        return True
    return not isinstance(indices[0], (bool, np.bool_)) and not is_sequence(indices[0])
