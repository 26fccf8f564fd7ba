# What the parts of one learner share: their memory, and the columns of the weights.

cimport cython
cimport numpy as cnp

from pgfast._core.features.base cimport SPARSE, FeatureMap, Vector, release
from pgfast._core.features.hashed cimport GAUGE, Hashed
from pgfast._core.memory cimport Arena, round_up
from pgfast._core.numbers cimport (
    DENSE_BLOCK, LANES, ROW_BLOCK, SPAN, blocks_for, cell_flags, cells, copy_blocks, numbers, real,
    spread
)
from pgfast._core.policies.actions cimport Actions
from pgfast._core.state cimport Estimates, State

import numpy as np

from pgfast._pieces import is_finite

cnp.import_array()

cdef enum:
    MOST_CLAIMS = 8
    MOST_RUNNING = 64
    MOST_VECTORS = 16


cdef struct Columns:  # one part's share of the weights
    Py_ssize_t first, count
    Py_ssize_t start, stop  # the blocks that they lie in
    const cell_flags* own  # which cells of each block they are
    const cells* index  # each cell's place among them
    bint per_action  # there is one for each action, rather than for the state
    bint traced


cdef struct Drift:  # some weights are what their columns hold, plus `amount` times others
    const Columns* columns
    const Columns* along
    real* amount


@cython.final
cdef class Kit(Arena):
    """A part takes here the memory for whatever it keeps from one step to the next.

    That is all that it must do to be saved, restored, and moved into a lane and back.
    """

    cdef FeatureMap features
    cdef Actions actions
    cdef object settings  # the first run's; the others differ only in numbers
    cdef Estimates* estimates

    cdef Columns claims[MOST_CLAIMS]
    cdef Py_ssize_t claim_count, columns
    cdef const Drift* drift
    cdef Py_ssize_t stride  # from one feature's row of weights to the next, if they lie in rows
    cdef const double* table  # and a lone run's first row
    cdef bint may_repeat  # see Vector
    cdef bint wants_vectors  # a part writes whole columns, so each must lie as one vector
    cdef double* scaling  # the inputs' means and units, where the features want them measured
    cdef bint has_gauges  # `scaling` is instead a hashed map's gauges, which the engine keeps
    cdef object units  # the `Units`, if the step rule wants each feature to have its own

    cdef dict to_save, to_lend  # names, each with an address, a count of reals and a type
    cdef real* running
    cdef real* remembered
    cdef Py_ssize_t running_count
    cdef void* outer  # the kit that keeps its running reals, if it is only for a critic
    cdef Vector vectors[MOST_VECTORS]
    cdef Py_ssize_t vector_count

    def __cinit__(
        self, FeatureMap features not None, Actions actions not None, settings, Kit outer=None
    ):
        self.features, self.actions, self.settings = features, actions, settings
        self.to_save, self.to_lend = {}, {}
        self.running, self.remembered = self.row(MOST_RUNNING), self.row(MOST_RUNNING)
        if outer is None:
            self.estimates = <Estimates*>self.undoable("estimates", sizeof(Estimates))
        else:
            self.outer, self.estimates = <void*>outer, outer.estimates
        self.has_gauges = isinstance(features, Hashed)
        if self.has_gauges:
            self.scaling = self.doubles((<Hashed>features).gauges * GAUGE)

    def __dealloc__(self):
        for i in range(self.vector_count):
            release(&self.vectors[i])

    cdef real* row(self, Py_ssize_t count) except NULL:
        """Scratch, padded so that a block may start at any of its columns."""
        return <real*>self.take((round_up(count, ROW_BLOCK) + ROW_BLOCK) * sizeof(real))

    cdef void* undoable(self, str name, size_t size) except NULL:
        """Room for a few reals that a step changes at will. A refused step puts them back."""
        if self.outer != NULL:
            return (<Kit>self.outer).undoable(f"critic_{name}", size)
        cdef real* place = self.running + self.running_count
        self.running_count += size // sizeof(real)
        assert self.running_count <= MOST_RUNNING
        self.saves(name, place, size, cnp.NPY_DOUBLE)
        return place

    cdef int saves(self, str name, const void* place, size_t size, int kind) except -1:
        self.lends(name, place, size)
        return self.saves_only(name, place, size, kind)

    cdef int saves_only(self, str name, const void* place, size_t size, int kind) except -1:
        """For what never goes into a lane."""
        self.to_save[name] = <size_t>place, size // sizeof(real), kind
        return 0

    cdef int lends(self, str name, const void* place, size_t size) except -1:
        """For what is not saved as it lies, such as a pointer for each run."""
        self.to_lend[name] = <size_t>place, size // sizeof(real), cnp.NPY_UINT64
        return 0

    cdef inline void remember(self) noexcept nogil:
        cdef Py_ssize_t i = 0
        if self.running_count <= 2:  # just written one by one, so a block would wait for them
            self.remembered[0] = self.running[0]
            self.remembered[1] = self.running[1]
            return
        while i < self.running_count:
            copy_blocks(self.remembered + i, self.running + i)
            i += DENSE_BLOCK

    cdef void undo(self) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.running_count):
            self.running[i] = self.remembered[i]

    cdef Columns claim(self, Py_ssize_t count, bint per_action, bint traced) except *:
        """The next `count` columns of the weights."""
        cdef Py_ssize_t j, first = self.columns, aligned = round_up(first, ROW_BLOCK)
        # Traces in a row start at a block, so padding may as well come first.
        if traced and self.claim_count == 1 and not self.claims[0].traced:
            fits = round_up(aligned + count, ROW_BLOCK) == round_up(first + count, ROW_BLOCK)
            first = aligned if fits and self.features.form == SPARSE else first
        cdef Py_ssize_t end = first + count
        cdef real* index = self.row(end)
        cdef cell_flags* own = <cell_flags*>self.row(end)
        for j in range(round_up(end, ROW_BLOCK)):
            index[j] = spread(j - first)
        cdef Columns columns = Columns(
            first, count, first // SPAN, blocks_for(end) if count else 0, own, <cells*>index,
            per_action, traced,
        )
        for j in range(columns.stop):
            own[j] = (columns.index[j] >= 0) & (columns.index[j] < <double>count)
        assert self.claim_count < MOST_CLAIMS
        self.claims[self.claim_count] = columns
        self.claim_count += 1
        self.columns = end
        return columns

    cdef list claimed(self):
        """The columns that are some part's."""
        columns = []
        for i in range(self.claim_count):
            columns += range(self.claims[i].first, self.claims[i].first + self.claims[i].count)
        return columns

    cdef Vector* vector(self) except NULL:
        """Only a lone run has its own. Runs in lanes bring theirs."""
        assert LANES == 1 and self.vector_count < MOST_VECTORS
        cdef Vector* x = &self.vectors[self.vector_count]
        self.vector_count += 1
        x.map, x.stride, x.scaling = <void*>self.features, self.stride, self.scaling
        x.table, x.may_repeat = self.table, self.may_repeat
        if not self.features.reserve(x, self.features.inputs):
            raise MemoryError
        x.length = self.features.inputs
        return x

    cdef State* state(self) except NULL:
        """Once the weights have been laid out."""
        cdef Py_ssize_t pitch = row_pitch(self)
        cdef State* state = <State*>self.take(sizeof(State))
        state.raw, state.sums = self.row(2 * pitch), self.row(STATE_ROWS * pitch)
        state.allowed, state.odds = state.sums + pitch, state.sums + 2 * pitch
        state.totals, state.sd = state.sums + 3 * pitch, state.sums + 4 * pitch
        state.action = state.sums + 5 * pitch
        if LANES == 1:
            state.x[0] = self.vector()
        return state


cdef enum:
    STATE_ROWS = 6


cdef inline Py_ssize_t row_pitch(Kit kit) noexcept nogil:
    return round_up(kit.columns, 2 * ROW_BLOCK) + ROW_BLOCK


cdef class Part:
    def __cinit__(self, Kit kit not None, *_):
        pass

    cdef int configure(self, list settings) except -1:
        """Takes its numbers from each run's settings, at first and whenever one changes."""
        return 0

    cdef int save(self, dict arrays) except -1:
        """Adds what the kit does not save for it."""
        return 0

    cdef int restore(self, dict arrays) except -1:
        """Takes out what `save` added, and checks all that it was given."""
        return 0


cdef int each(list settings, str name, real* out) except -1:
    """A setting of every run."""
    for run in range(LANES):
        numbers(out)[run] = getattr(settings[run], name)
    return 0


cdef object view(size_t place, Py_ssize_t count, int kind):
    """Reals as an array of shape (count, runs). It must not outlive the call."""
    cdef cnp.npy_intp[2] shape = [count, LANES]
    return cnp.PyArray_SimpleNewFromData(2, shape, kind, <void*>place)


cdef object stored(dict arrays, str name, tuple shape, dtype=np.float64):
    """Takes out an array of finite numbers. None in its shape stands for any length."""
    require(name in arrays, f"set of arrays, without {name},")
    array = arrays.pop(name)
    require(array.dtype == dtype and array.ndim == len(shape), name)
    for length, wanted in zip(array.shape, shape):
        require(wanted is None or wanted == length, name)
    require(is_finite(array), name)
    return array


cdef int require(bint valid, str name) except -1:
    if not valid:
        raise ValueError(f"The stored {name} does not fit these features, actions and settings.")
    return 0
