# θ, w and their traces. The parts' columns lie side by side, so one pass over x gives all sums.
#
# Traces are exact, yet a step touches only the active features. The weights are kept as U + owed·Z
# and the traces as scale·Z, so that decaying every trace and moving every weight along it changes
# one number and one row. `fold` settles the account before the scale gets small enough to cost
# precision. Reading never folds, so it never changes a later bit.

cimport numpy as cnp

from pgfast._core.features.base cimport Vector, square
from pgfast._core.memory cimport round_up
from pgfast._core.numbers cimport (
    DENSE_BLOCK, LANES, LARGEST_SUM, ROW_BLOCK, SPAN, all, any, blocks, blocks_for, cell_flags,
    cells, column_at, end_block, everywhere, fill, first_block, flags, has, in_every_column, lane,
    least, likely, most, numbers, real, row_of_run, runs_of, size_of, spread, to_runs, unlikely,
    where, within
)
from pgfast._core.state cimport State, Transition, is_online
from pgfast._core.weights.kernels cimport Table

import numpy as np

from pgfast import limits
from pgfast._pieces import add_times, as_doubles, copy_into, pieces, pieces_of, put_rows


cdef extern from * nogil:
    const double LARGEST_STEP "1e200"  # times the largest feature allowed, this is still finite
    const double LEAST_SCALE "1e-5"  # keeps the weights within 1e-11 of plain traces
    const double MOST_SCALE "8.0"  # which only importance weights can pass


cdef struct Scale:  # of the traces
    real factor, inverse
    real growth  # the most that importance weights have multiplied a trace by


cdef struct Move:  # what an update does to a block of columns, for each unit of a feature
    cells step  # the weights' gain from this state alone
    cells base, trace  # the changes to U and to Z
    cells owed  # as it will be


cdef class Weights(Part):
    """The parts describe an update in three rows. With x the features and z the traces,

        z += x ⊗ gradient;    weights += δ · rate · z + x ⊗ direct;    z *= decay.

    Outside the running episode, x ⊗ gradient stands in for z and the traces are left alone.
    `foresee` tries the update out, and `step` makes it. A subclass is a layout in memory.
    """

    cdef real* gradient
    cdef real* rate
    cdef real* direct
    cdef real decay
    cdef Py_ssize_t standing  # columns, from the first, that `foresee` may leave as it last did
    cdef double most_carry
    cdef const Drift* drift

    cdef Kit kit
    cdef Py_ssize_t width, block_count
    cdef bint has_traces
    cdef Py_ssize_t first_traced  # column; `width` if there is none
    cdef Py_ssize_t traces_at  # from a column to its trace, in `raw` and `change`
    cdef Scale* scale
    cdef real* owed
    cdef real* change  # to U and Z, by the update foreseen last
    cdef double* by_run
    cdef Table** tables  # one a run
    cdef bint can_take
    cdef const State* taken  # until the `read` that follows, which skips what `take` has done
    cdef object flat  # a lone run's table, as an array

    def __cinit__(self, Kit kit not None):
        cdef Py_ssize_t i
        self.kit, self.width = kit, round_up(kit.columns, ROW_BLOCK)
        if self.width > 32:  # long rows start on a cache line
            self.width = round_up(self.width, DENSE_BLOCK)
        self.block_count, self.first_traced = blocks_for(kit.columns), self.width
        for i in reversed(range(kit.claim_count)):
            if kit.claims[i].traced and kit.settings.trace_decay > 0:
                self.first_traced = kit.claims[i].first // ROW_BLOCK * ROW_BLOCK
        self.traces_at = self.width - self.first_traced
        self.has_traces = self.traces_at > 0

        self.gradient, self.rate = kit.row(self.width), kit.row(self.width)
        self.direct, self.owed = kit.row(self.width), kit.row(self.width)
        self.change, self.by_run = kit.row(2 * self.width), <double*>kit.row(2 * self.width)
        self.scale, self.tables = <Scale*>kit.row(3), <Table**>kit.row(1)
        self.scale.factor = self.scale.inverse = spread(1)
        self.drift, self.most_carry = kit.drift, 1 if kit.settings.step_rule == "auto" else 1e300
        kit.lends("owed", self.owed, self.width * sizeof(real))
        kit.lends("scale", self.scale, sizeof(Scale))
        kit.lends("tables", self.tables, sizeof(real))

    cdef int configure(self, list settings) except -1:
        return each(settings, "trace_decay", &self.decay)

    cdef bint suits_lanes(self) noexcept:
        """Whether several such tables leave each other room in the cache. If not, lanes lose."""
        return False

    # Sums at a state.

    cdef void read(self, State* state, const State* before, bint brief) noexcept nogil:
        """The one pass over the table. An update at `before` can then be foreseen here."""

    cdef bint take(self, State* state, const State* before, const double* numbers) noexcept nogil:
        """If it `can_take`: a lone run's `read`, whose pass also copies and checks the input.

        That saves two passes. False if the numbers are not usable.
        """
        return False

    cdef inline bint has_taken(self, const State* state) noexcept nogil:
        cdef bint is_same = self.taken == state
        self.taken = NULL
        return is_same

    cdef inline real value(self, const State* state, Py_ssize_t column) noexcept nogil:
        """One sum straight after `read`, in a column that is for the state and not an action."""
        if self.has_traces and column >= self.first_traced:
            return state.raw[column] + self.owed[column] * state.raw[column + self.traces_at]
        return state.raw[column]

    cdef inline real trace(self, const State* state, Py_ssize_t first, real column) noexcept nogil:
        """x·z straight after `read`, in each run's own column, counted from `first`."""
        return self.scale.factor * column_at(state.raw + self.traces_at + first, column)

    cdef bint settle(self, State* state) noexcept nogil:
        """Writes all the sums at a state that has been read. False if they have diverged."""
        cdef Py_ssize_t b
        cdef cell_flags sound = fill(0) == 0
        cdef cells total
        for b in range(self.block_count):
            total = blocks(state.raw)[b]
            if b >= self.first_traced // SPAN:
                total += blocks(self.owed)[b] * blocks(state.raw + self.traces_at)[b]
            blocks(state.sums)[b] = total
            sound &= size_of(total) <= LARGEST_SUM
        return all(sound) and self.add_drift(state)

    cdef inline bint add_drift(self, State* state) noexcept nogil:
        """Completes the sums. False if they have diverged."""
        return likely(self.drift == NULL) or add_drift(self.drift, state)

    cdef real square(self, const State* state) noexcept nogil:
        """‖x‖², as a column that is for the state sees it."""
        cdef real squares
        cdef int run
        for run in range(LANES):
            numbers(&squares)[run] = square(state.x[run])
        return squares

    cdef real product(self, const State* before, const State* state) noexcept nogil:
        """x·x′ likewise, straight after `read`."""
        return state.overlap

    cdef void blank(self, State* state, flags runs) noexcept nogil:
        """For some runs, makes a state that has been read one without features."""
        cdef Py_ssize_t j
        for j in range(self.width + self.traces_at):
            state.raw[j] = where(runs, 0, state.raw[j])
        state.overlap = where(runs, 0, state.overlap)

    # An update.

    cdef bint foresee(self, const Transition* t, real error, bint brief) noexcept nogil:
        """Writes the sums at S′ as they will be after the update. False if it would diverge."""
        return True

    cdef void step(self, const Transition* t, real error, bint brief) noexcept nogil:
        """Makes the update foreseen last. It may use up the features at S."""

    cdef inline void follow_traces(self, real error, bint brief) noexcept nogil:
        """The part of a step in the running episode that touches no table."""
        cdef Py_ssize_t b, first = first_block(brief, self.first_traced // SPAN)
        if not self.has_traces:
            return
        for b in range(first, end_block(brief, self.block_count)):
            blocks(self.owed)[b] += blocks(self.rate)[b] * error * self.scale.factor
        self.scale.factor *= self.decay
        if unlikely(any(self.scale.factor < LEAST_SCALE)):
            self.fold(self.scale.factor < LEAST_SCALE, self.scale.factor)
        self.scale.inverse = 1 / self.scale.factor

    cdef void add(self, const State* state, const Columns* column, real amount) noexcept nogil:
        """weights += amount · x in a column for the state, between `foresee` and `step`."""
        cdef int run
        for run in range(LANES):
            if lane(amount, run):
                self.add_to_table(self.tables[run], column, state.x[run], lane(amount, run))

    cdef void add_to_table(
        self, Table* table, const Columns* column, const Vector* x, double amount
    ) noexcept nogil:
        pass

    cdef void catch_up(self) noexcept nogil:
        """A layout may put off a step until the next `read`, or until this."""

    # Traces.

    cdef inline void clear_traces(self, flags runs) noexcept nogil:
        self.fold(runs, spread(0))
        self.scale.growth = where(runs, 0, self.scale.growth)

    cdef inline real carry(self, real ratio) noexcept nogil:
        """What an importance weight multiplies the traces by. The auto rule lets none grow."""
        return least(ratio, spread(self.most_carry))

    cdef void fade(self, real ratio) noexcept nogil:
        """z *= ρ, after a step."""
        cdef Scale* scale = self.scale
        if not self.has_traces:
            return
        scale.factor *= self.carry(ratio)
        scale.growth = most(scale.growth * self.decay, 1) * self.carry(ratio)
        cdef flags outside = (scale.factor < LEAST_SCALE) | (scale.factor > MOST_SCALE)
        if any(outside):
            self.fold(outside, scale.factor)
        scale.inverse = 1 / scale.factor

    cdef inline void fold_traces(self) noexcept nogil:
        self.fold(everywhere(True), self.scale.factor)

    cdef void fold(self, flags runs, real keep) noexcept nogil:
        """For some runs, makes U the weights and multiplies Z by `keep`."""
        cdef Py_ssize_t b
        cdef int run
        if not self.has_traces:
            return
        self.catch_up()
        to_runs(self.owed, self.width, self.by_run)
        for run in range(LANES):
            if has(runs_of(runs), run):
                self.fold_table(
                    self.tables[run], row_of_run(self.owed, self.by_run, self.width, run),
                    lane(keep, run),
                )
        for b in range(self.block_count):
            blocks(self.owed)[b] = where(in_every_column(runs), 0, blocks(self.owed)[b])
        self.scale.factor = where(runs, 1, self.scale.factor)
        self.scale.inverse = where(runs, 1, self.scale.inverse)

    cdef void fold_table(self, Table* table, const double* owed, double keep) noexcept nogil:
        pass

    # A lone run's weights as arrays.

    cdef int allocate(self, Py_ssize_t size) except -1:
        """The system provides the table's pages only as they are touched."""
        cdef cnp.npy_intp length = size
        if size > limits.WEIGHTS:
            raise ValueError(
                f"{self.kit.features.size:,} features with {self.kit.claims[0].count:,} actor "
                f"columns need {size * 8 / 2**30:,.0f} GiB of weights and traces, but the limit is "
                f"{limits.WEIGHTS * 8 // 2**30} GiB. Use fewer features or actions."
            )
        self.tables[0] = <Table*>self.kit.take(sizeof(Table))
        self.tables[0].cells = self.kit.doubles(size)
        self.flat = cnp.PyArray_SimpleNewFromData(1, &length, cnp.NPY_DOUBLE, self.tables[0].cells)
        return 0

    cdef Py_ssize_t vector_stride(self) noexcept:
        """From one column of U to the next, in a layout where each is a vector."""
        return 0

    cdef object cells_of(self, const Columns* columns, bint traces):
        """A view of U or Z, with a row a feature. It must not outlive the call."""

    cdef object rows_in_use(self):
        """The features whose weights or traces may not be 0."""
        return np.arange(self.kit.features.size)

    cdef int start_writing(self, rows) except -1:
        """Comes before anything is written to those views, in these rows or with None in all."""
        return 0

    cdef int finish_writing(self, traced) except -1:
        """And this after, with the features whose Z was filled in."""
        return 0

    cdef inline bint is_traced(self, const Columns* columns) noexcept nogil:
        return self.has_traces and columns.traced

    cdef object get(self, const Columns* columns):
        self.catch_up()
        weights = as_doubles(self.cells_of(columns, False))
        if self.is_traced(columns):
            add_times(weights, self.owed_by(columns), self.cells_of(columns, True))
        if self.drift != NULL and columns == self.drift.columns:
            add_times(weights, lane(self.drift.amount[0], 0), self.get(self.drift.along))
        return weights

    cdef int assign(self, const Columns* columns, weights) except -1:
        self.catch_up()
        self.fold_traces()
        self.start_writing(None)
        copy_into(self.cells_of(columns, False), weights)
        if self.drift != NULL and columns == self.drift.columns:
            self.drift.amount[0] = spread(0)
        return self.finish_writing(np.zeros(0, np.int64))

    cdef object owed_by(self, const Columns* columns):
        count = self.cells_of(columns, False).shape[1]
        return view(<size_t>(self.owed + columns.first), count, cnp.NPY_DOUBLE)[:, 0]

    cdef int save(self, dict arrays) except -1:
        """U and Z are kept apart. Added up they would round, and a run would not resume exactly."""
        cdef const Columns* columns
        self.catch_up()
        bases, traces, owed = [], [], []
        for i in range(self.kit.claim_count):
            columns = &self.kit.claims[i]
            bases.append(self.cells_of(columns, False))
            owed.append(self.owed_by(columns))
            if self.is_traced(columns):
                traces.append(self.cells_of(columns, True))
            else:
                traces.append(np.broadcast_to(0.0, bases[i].shape))
        traces *= self.has_traces
        rows, count, width = self.rows_in_use(), 0, sum(map(len, owed))
        used = np.empty(len(rows), np.int64)
        kept = np.empty((1 + self.has_traces, len(rows), width))
        for piece in pieces(len(rows), 2 * width):
            some = rows[piece]
            table = np.hstack([part[some] for part in bases + traces])
            in_use = table.any(axis=1)
            place = slice(count, count + np.count_nonzero(in_use))
            count = place.stop
            used[place], kept[:, place] = some[in_use], np.hsplit(table[in_use], len(kept))
        arrays["rows"], arrays["weights"] = used[:count], kept[0, :count]
        arrays["traces"] = kept[len(kept) - 1, :count * self.has_traces]
        arrays["trace_sums"] = np.concatenate(owed)
        arrays["trace_scale"] = np.array([lane(self.scale.factor, 0)])
        return 0

    cdef int restore(self, dict arrays) except -1:
        cdef const Columns* columns
        rows = stored(arrays, "rows", (None,), np.int64)
        in_range = not len(rows) or 0 <= rows[0] and rows[len(rows) - 1] < self.kit.features.size
        require(in_range and (rows[1:] > rows[:len(rows) - 1]).all(), "rows")
        counts = [len(self.owed_by(&self.kit.claims[i])) for i in range(self.kit.claim_count)]
        bases = stored(arrays, "weights", (len(rows), sum(counts)))
        traces = stored(arrays, "traces", (len(rows) * self.has_traces, sum(counts)))
        owed = stored(arrays, "trace_sums", (sum(counts),))
        self.start_writing(rows)
        for i in range(self.kit.claim_count):
            columns, own = &self.kit.claims[i], slice(sum(counts[:i]), sum(counts[:i + 1]))
            put_rows(self.cells_of(columns, False), rows, bases[:, own])
            if self.is_traced(columns):
                put_rows(self.cells_of(columns, True), rows, traces[:, own])
                self.owed_by(columns)[:] = owed[own]
        traced = [rows[piece][traces[piece].any(axis=1)] for piece in pieces_of(traces)]
        self.finish_writing(np.concatenate([rows[:0], *traced]))
        cdef double scale = stored(arrays, "trace_scale", (1,))[0]
        require(LEAST_SCALE <= scale <= MOST_SCALE, "trace_scale")
        self.scale.factor = spread(scale)
        self.scale.inverse = 1 / self.scale.factor
        return 0


cdef inline void put(const Columns* columns, real* row, real value, bint brief) noexcept nogil:
    """Writes one number to all of a part's columns."""
    cdef Py_ssize_t b
    for b in range(first_block(brief, columns.start), end_block(brief, columns.stop)):
        blocks(row)[b] = within(columns.own[b], value, blocks(row)[b])


cdef inline void keep_at(const Columns* columns, real* row, real value, bint brief) noexcept nogil:
    """`put`, for a number that seldom changes and columns that nothing else writes."""
    if any(row[columns.first] != value):
        put(columns, row, value, brief)


cdef bint add_drift(const Drift* drift, State* state) noexcept nogil:
    cdef real* sums = state.sums + drift.columns.first
    cdef flags sound = everywhere(True)
    cdef Py_ssize_t j
    for j in range(drift.columns.count):
        sums[j] += drift.amount[0] * state.sums[drift.along.first + j]
        sound &= size_of(sums[j]) <= LARGEST_SUM
    return all(sound)


cdef inline Move plan(
    const Scale* scale, bint traced, cells gradient, cells rate, cells direct, cells owed
) noexcept nogil:
    cdef Move move
    move.base = move.step = rate * gradient + direct
    move.trace = fill(0)
    move.owed = owed
    if traced:  # the gradient joins Z, and U cancels what is already owed for it
        move.trace = gradient * scale.inverse
        move.base = direct - owed * move.trace
        move.owed = owed + rate * scale.factor
    return move


cdef inline bint foresee_from_raw(
    Weights self, const Transition* t, real error, bint brief
) noexcept nogil:
    """x·x′ carries the update over to S′, which saves a second pass over the table."""
    cdef Py_ssize_t b
    cdef bint has_trace
    cdef State* next = t.next
    cdef cell_flags sound = fill(0) == 0
    cdef real overlap = next.overlap
    cdef cells total
    cdef Move move
    for b in range(first_block(brief, self.standing // SPAN), end_block(brief, self.block_count)):
        has_trace = self.has_traces if brief else b * SPAN >= self.first_traced
        total = blocks(next.raw)[b]
        move = plan(
            self.scale, has_trace and is_online(t), blocks(self.gradient)[b],
            blocks(self.rate)[b] * error, blocks(self.direct)[b], blocks(self.owed)[b],
        )
        blocks(self.change)[b] = move.base
        if has_trace:
            blocks(self.change + self.traces_at)[b] = move.trace
            total += move.owed * blocks(next.raw + self.traces_at)[b]
        total += overlap * move.step
        blocks(next.sums)[b] = total
        sound &= (size_of(total) <= LARGEST_SUM) & (size_of(move.step) <= LARGEST_STEP)
    return all(sound) and (brief or self.add_drift(next))
