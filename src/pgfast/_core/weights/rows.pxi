cimport cython
cimport numpy as cnp
from libc.stdint cimport uint8_t, uint32_t

from pgfast._core.features.base cimport FeatureMap, Vector, encode, square
from pgfast._core.numbers cimport (
    LANES, ROW_BLOCK, likely, numbers, real, row_of_run, spread, to_lanes, to_runs, unlikely
)
from pgfast._core.state cimport State, Transition, is_online
from pgfast._core.weights.kernels cimport (
    Table, add_to_live_rows, add_to_rows, count_equal, enlist_all, fold_rows, mark_pages, sum_rows,
    want_huge_pages
)

import numpy as np

cdef Py_ssize_t MANY_ROWS = 8192  # from which on a single column is worth more than its padding


@cython.final
cdef class RowWeights(Weights):
    """A row for each feature, U and then Z, for sparse features or a few dense ones.

    It is `brief` only if the features are all 1, too. A recipe may know that as it compiles.

    Merging repeated features and finding their overlap takes longer than reading short rows again.
    So where no part needs ‖x‖² or x·x′, a vector may repeat, and S′ is then read after the step.
    """

    cdef Py_ssize_t stride
    cdef Pages pages
    cdef Units units
    cdef bint tilings, is_brief

    def __cinit__(self, Kit kit):
        cdef Py_ssize_t size = kit.features.size
        cdef bint is_thin = kit.columns == 1 and not self.has_traces and size >= MANY_ROWS
        self.stride = kit.stride = 1 if is_thin else self.width + self.traces_at
        self.tilings, self.units = kit.features.has_tilings, kit.units
        self.is_brief = self.width == ROW_BLOCK and kit.features.has_ones() and kit.drift == NULL
        self.is_brief &= not is_thin
        if kit.features.has_repeats and only_sums(kit.settings):
            kit.may_repeat = self.stride <= 2 * ROW_BLOCK or kit.settings.estimator == "reinforce"
        if LANES == 1:
            self.allocate(size * self.stride)
            self.pages = Pages(self.flat.reshape(-1, self.stride), True)
            kit.table, self.tables[0].marks = self.tables[0].cells, self.pages.marks
        if self.units is not None:
            self.units.allocate(kit)
        if LANES == 1 and self.has_traces:
            self.tables[0].live = <uint32_t*>kit.take((size + 1) * sizeof(uint32_t))
            self.tables[0].list.end = self.tables[0].live
            self.tables[0].list.listed = <uint8_t*>kit.take(size * self.stride // 8 + 1)

    cdef bint suits_lanes(self) noexcept:
        cdef Py_ssize_t recent_rows = min(self.kit.features.size, 128 * self.kit.features.active)
        if self.units is not None or self.stride == 1:
            return False
        return 0 < recent_rows * self.stride * sizeof(double) <= 256 * 1024

    cdef inline void read(self, State* state, const State* before, bint brief) noexcept nogil:
        if not (brief or self.is_brief):
            self.add_up(state, before, self.stride, False)
        elif self.has_traces:
            self.add_up(state, before, 2 * ROW_BLOCK, True)
        else:
            self.add_up(state, before, ROW_BLOCK, True)

    cdef inline void add_up(
        self, State* state, const State* before, Py_ssize_t stride, bint ones
    ) noexcept nogil:
        cdef const Vector* x
        cdef int run
        for run in range(LANES):
            x = state.x[run]
            sum_rows(
                self.tables[run].cells, stride, x.rows, NULL if ones else x.values, x.count,
                row_of_run(state.raw, self.by_run, stride, run),
            )
            if before != NULL and (ones or not x.repeats):
                numbers(&state.overlap)[run] = self.overlap(before.x[run], x)
        to_lanes(self.by_run, stride, state.raw)

    cdef inline double overlap(self, const Vector* x, const Vector* latest) noexcept nogil:
        if likely(self.tilings):
            return count_equal(x.rows, latest.rows, x.count)
        return (<FeatureMap>x.map).overlap(x, latest)

    cdef inline bint foresee(self, const Transition* t, real error, bint brief) noexcept nogil:
        if brief or self.is_brief:
            return foresee_from_raw(self, t, error, True)
        if unlikely(repeats(t.next)):
            # A step that survives an absurd overlap cannot be harmed by the true one.
            t.next.overlap = spread(1e100 * (1 + square(t.now.x[0]) + square(t.next.x[0])))
            if likely(foresee_from_raw(self, t, error, False)):
                return True
            t.next.overlap = spread(true_overlap(t.now.x[0], t.next.x[0]))
        return foresee_from_raw(self, t, error, False)

    cdef inline void step(self, const Transition* t, real error, bint brief) noexcept nogil:
        if brief or self.is_brief:
            self.move(t, error, True)
        else:
            self.move(t, error, False)
            if unlikely(self.has_direction()):
                self.units.measure(t.now.x[0], self.tables[0].cells)
            if unlikely(repeats(t.next)) and is_online(t):
                self.add_up(t.next, NULL, self.stride, False)
                self.settle(t.next)

    cdef inline bint has_direction(self) noexcept nogil:
        return LANES == 1 and self.units is not None and self.units.direction != NULL

    cdef inline void move(self, const Transition* t, real error, bint brief) noexcept nogil:
        if self.has_traces and is_online(t):
            self.add_change(t.now, 2 * ROW_BLOCK if brief else self.stride, True, brief)
            self.follow_traces(error, brief)
        else:
            self.add_change(
                t.now, ROW_BLOCK if brief else min(self.width, self.stride), False, brief
            )

    cdef inline void add_change(
        self, const State* state, Py_ssize_t columns, bint traced, bint ones
    ) noexcept nogil:
        cdef const Vector* x
        cdef const double* change
        cdef const double* values
        cdef int run
        to_runs(self.change, columns, self.by_run)
        for run in range(LANES):
            x, change = state.x[run], row_of_run(self.change, self.by_run, columns, run)
            values = NULL if ones else x.values
            if not ones and unlikely(self.has_direction()):
                values = self.units.direction
            self.mark(self.tables[run], x)
            if traced:
                add_to_live_rows(self.tables[run], columns, x.rows, values, x.count, change)
            else:
                add_to_rows(self.tables[run].cells, columns, x.rows, values, x.count, change)

    cdef inline void mark(self, Table* table, const Vector* x) noexcept nogil:
        if unlikely(table.marks != NULL):
            mark_pages(table.marks, x.rows, x.count)

    cdef void add_to_table(
        self, Table* table, const Columns* column, const Vector* x, double amount
    ) noexcept nogil:
        cdef double* first = table.cells + column.first
        cdef Py_ssize_t k
        self.mark(table, x)
        for k in range(x.count):
            first[x.rows[k]] += amount * x.values[k] if x.values else amount

    cdef void fold_table(self, Table* table, const double* owed, double keep) noexcept nogil:
        fold_rows(table, self.first_traced, self.traces_at, owed, keep)

    cdef object cells_of(self, const Columns* columns, bint traces):
        cdef Py_ssize_t first = columns.first + (self.traces_at if traces else 0)
        return self.flat.reshape(-1, self.stride)[:, first:first + columns.count]

    cdef int save(self, dict arrays) except -1:
        if self.units is not None:
            self.units.pages.save(arrays, "units")
        return Weights.save(self, arrays)

    cdef int restore(self, dict arrays) except -1:
        if self.units is not None:
            self.units.restore(arrays)
        return Weights.restore(self, arrays)

    cdef object rows_in_use(self):
        return self.pages.rows_in_use()

    cdef int start_writing(self, rows) except -1:
        return self.pages.start_writing(rows)

    cdef int finish_writing(self, traced) except -1:
        cdef cnp.ndarray rows = (traced * self.stride).astype(np.uint32)
        if len(rows):
            want_huge_pages(self.tables[0].list.listed, len(self.flat) // 8, False)
            enlist_all(self.tables[0], <uint32_t*>cnp.PyArray_DATA(rows), len(rows))
            want_huge_pages(self.tables[0].list.listed, len(self.flat) // 8, True)
        return self.pages.finish_writing()


cdef bint only_sums(settings) except -1:
    """Whether the parts ask the weights for nothing but sums, and for one foresight a step."""
    return (
        settings.step_rule == "constant" and settings.estimator in ("td_error", "reinforce")
        and settings.state_critic == "td"
    )


cdef inline bint repeats(const State* state) noexcept nogil:
    return LANES == 1 and state.x[0].repeats


cdef double true_overlap(const Vector* x, Vector* latest) noexcept nogil:
    """x·x′ where x′ repeats, by merging it for a moment."""
    latest.may_repeat = False
    encode(latest)
    cdef double overlap = (<FeatureMap>x.map).overlap(x, latest)
    latest.may_repeat = True
    encode(latest)
    return overlap
