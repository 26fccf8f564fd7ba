"""Feature maps whose features all vary smoothly with a point."""

from pgfast._core.features.base cimport DENSE, FeatureMap, Vector
from pgfast._core.memory cimport padded, round_up
from pgfast._core.numbers cimport DENSE_BLOCK, ROW_BLOCK
from pgfast._core.simd cimport Bumps, Waves, kernels

import numpy as np


cdef class Fourier(FeatureMap):
    cdef Waves waves

    def __cinit__(self, low, high, Py_ssize_t order):
        cdef Py_ssize_t inputs = len(low), factors = order + 1, pitch = round_up(inputs, ROW_BLOCK)
        cdef Py_ssize_t outer = int(factors) ** int(inputs // 2)
        cdef Py_ssize_t inner = int(factors) ** int(inputs - inputs // 2)
        cdef Py_ssize_t room = round_up(max(inner, (factors + ROW_BLOCK) * pitch), DENSE_BLOCK)
        room += DENSE_BLOCK
        self.form, self.inputs, self.scratch = DENSE, inputs, 6 * room
        self.size = self.active = outer * inner
        self.waves = Waves(
            inputs, pitch, factors, inner, outer, room,
            <double*>self.arena.keep(padded(low, ROW_BLOCK), np.float64),
            <double*>self.arena.keep(padded(1 / (high - low), ROW_BLOCK), np.float64),
        )

    cdef void encode(self, Vector* x) noexcept nogil:
        kernels.fourier(&self.waves, x.input, x.scratch, x.values)


cdef class RBF(FeatureMap):
    cdef Bumps bumps

    def __cinit__(self, centers, widths):
        self.size, self.inputs = centers.shape
        self.form, self.active, self.is_slow = DENSE, self.size, True
        self.bumps = Bumps(
            self.inputs,
            round_up(self.size, DENSE_BLOCK),
            (widths == widths[0]).all(),
            <double*>self.arena.keep(in_blocks(centers), np.float64),
            <double*>self.arena.keep(in_blocks(1 / widths), np.float64),
        )
        self.largest_input = 1e300  # so that a distance from a centre is finite

    cdef void encode(self, Vector* x) noexcept nogil:
        kernels.radial(&self.bumps, x.input, x.values)


cdef object in_blocks(table):
    """A (features, inputs) table in the order in which the kernel reads it."""
    return padded(table.T, DENSE_BLOCK).reshape(table.shape[1], -1, DENSE_BLOCK).transpose(1, 0, 2)
