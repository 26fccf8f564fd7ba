cimport cython
from libc.math cimport INFINITY, M_PI, copysign, fabs, isinf

from pgfast._core.numbers cimport (
    LANES, SPAN, Random, any, blocks, blocks_for, cells, clip, cos, exp, lane, log, numbers, real,
    root, size_of, spread, uniform, unlikely
)
from pgfast._core.policies.actions cimport Continuous
from pgfast._core.policies.normal cimport bell, hazard, tail
from pgfast._core.state cimport State


cdef struct Surprise:  # of a draw, with ε its distance from μ in units of σ
    real noise  # ε
    real excess  # ε² − 1


cdef struct Tail:  # the means of those, over all draws beyond a bound
    double noise, excess


cdef inline Tail tail_beyond(double draw, double mean, double sd) noexcept nogil:
    cdef double side = copysign(1, draw), z = (1 - side * mean) / sd, height = hazard(z)
    return Tail(side * height, z * height)


@cython.final
cdef class Gaussian(Policy):
    """The columns are μ, then s = ln σ. A draw of ±inf stands for all that clips to that bound."""

    cdef Continuous actions
    cdef Py_ssize_t dimensions
    cdef real least_s, most_s
    cdef real* noise
    cdef real* turns

    def __cinit__(self, Kit kit, *_):
        self.actions, self.dimensions = kit.actions, kit.actions.dimensions
        self.noise, self.turns = kit.row(self.dimensions), kit.row(self.dimensions)
        self.least_s = spread(-INFINITY)
        self.most_s = spread(700)

    cdef void prepare(self, State* state, bint brief) noexcept nogil:
        cdef Py_ssize_t b
        for b in range(self.dimensions // SPAN, self.columns.stop):
            blocks(state.sd)[b] = exp(clip(blocks(state.sums)[b], self.least_s, self.most_s))

    cdef void draw(self, State* state, Random* random, bint brief) noexcept nogil:
        """By Box and Muller's method."""
        cdef Py_ssize_t i, b, d = self.dimensions
        cdef Random stream = random[0]  # a copy can stay in registers
        cdef cells radius
        for i in range(d):
            self.noise[i] = uniform(&stream)
            self.turns[i] = uniform(&stream)
        random[0] = stream
        for b in range(blocks_for(d)):
            radius = root(-2 * log(1 - blocks(self.noise)[b]))
            blocks(state.action)[b] = radius * cos(2 * M_PI * blocks(self.turns)[b])
        for i in range(d):
            state.action[i] = state.sums[i] + state.sd[d + i] * state.action[i]

    cdef void pick_best(self, State* state) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.dimensions):
            state.action[i] = state.sums[i]

    cdef real probability(self, const State* state) noexcept nogil:
        """For each component, the density in the Box's units, or at a bound the tail's mass."""
        cdef real product = spread(1)
        cdef double mean, sd, draw
        cdef Py_ssize_t i
        cdef int run
        for run in range(LANES):
            for i in range(self.dimensions):
                mean, sd = lane(state.sums[i], run), lane(state.sd[self.dimensions + i], run)
                draw = lane(state.action[i], run)
                if fabs(draw) >= 1:
                    numbers(&product)[run] *= tail((1 - copysign(1, draw) * mean) / sd)
                else:
                    numbers(&product)[run] *= (
                        bell((draw - mean) / sd) / (sd * self.actions.half_range(i))
                    )
        return product

    cdef inline Surprise surprise(self, const State* state, Py_ssize_t i) noexcept nogil:
        """For a tail, the means over it."""
        cdef real sd = state.sd[self.dimensions + i]
        cdef Surprise of
        cdef Tail beyond
        cdef int run
        of.noise = (state.action[i] - state.sums[i]) / sd
        of.excess = of.noise * of.noise - 1
        if unlikely(any(size_of(state.action[i]) == INFINITY)):
            for run in range(LANES):
                if isinf(lane(state.action[i], run)):
                    beyond = tail_beyond(
                        lane(state.action[i], run), lane(state.sums[i], run), lane(sd, run)
                    )
                    numbers(&of.noise)[run], numbers(&of.excess)[run] = beyond.noise, beyond.excess
        return of

    cdef void score(self, const State* state, real weight, real* row, bint brief) noexcept nogil:
        """(ε/σ, ε² − 1)."""
        cdef Py_ssize_t i, d = self.dimensions
        cdef Surprise of
        for i in range(d):
            of = self.surprise(state, i)
            row[i] = weight * of.noise / state.sd[d + i]
            row[d + i] = weight * of.excess

    cdef void add_entropy_gradient(
        self, const State* state, real step, real weight, real* row
    ) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.dimensions):
            row[self.dimensions + i] += step * weight
