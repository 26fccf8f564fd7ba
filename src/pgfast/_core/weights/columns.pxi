cimport cython

from pgfast._core.features.base cimport Vector, is_usable
from pgfast._core.memory cimport round_up
from pgfast._core.numbers cimport (
    DENSE_BLOCK, LANES, numbers, real, row_of_run, to_lanes, to_runs, unlikely
)
from pgfast._core.simd cimport Pass, kernels
from pgfast._core.state cimport State, Transition, is_online
from pgfast._core.weights.kernels cimport Table, add_multiple, fold_vector

# Under the constant rule, these move θ only along gradients of ln π and of the entropy.
ALONG_SCORES = "td_error", "sampled", "all_actions", "reinforce", "natural"


@cython.final
cdef class ColumnWeights(Weights):
    """A long vector for each column of U and then of Z, for many dense features.

    An update waits for the next read. One pass then makes it, and takes the sums and the overlap.
    Its bits are the same whenever it is made.

    The columns of a softmax's gradient add up to 0. For as long as those of θ do, the table is
    `mirrored`: the pass leaves out θ's first column, and the last of a natural gradient's u. Two
    actions are mirrored while that changes no bit. Long vectors that are sure to add up to 0, but
    for rounding, are mirrored for good.
    """

    cdef Py_ssize_t size, columns, traced_columns
    cdef Py_ssize_t choices
    cdef bint has_u, adds_up_to_0
    cdef Py_ssize_t length  # from one vector to the next
    cdef Vector** held  # the features that the waiting update is for
    cdef Py_ssize_t waiting  # how many columns of `change` it has: none, U's, or U's and Z's
    cdef double* factors
    cdef real* unwanted
    cdef double squares  # of the numbers taken last

    def __cinit__(self, Kit kit):
        self.size, self.columns = kit.features.size, kit.columns
        self.traced_columns = self.columns - self.first_traced if self.has_traces else 0
        self.choices, self.has_u = kit.actions.choices, kit.drift != NULL
        self.adds_up_to_0 = (
            2 <= self.choices <= 4 and self.size >= 512 and kit.settings.step_rule == "constant"
            and kit.settings.estimator in ALONG_SCORES
        )
        # An odd number of cache lines, so that the columns do not compete for the same sets.
        self.length = round_up(self.size, DENSE_BLOCK) | DENSE_BLOCK
        self.factors, self.unwanted = <double*>kit.row(2 * self.width), kit.row(2 * self.width)
        self.held = <Vector**>kit.row(1)
        kit.lends("held", self.held, sizeof(real))
        if LANES == 1:
            self.held[0], self.can_take = kit.vector(), kit.features.is_identity
            self.allocate((self.columns + self.traced_columns) * self.length)
            self.tables[0].mirrored = self.may_mirror()

    cdef bint suits_lanes(self) noexcept:
        return (self.columns + self.traced_columns) * self.size * sizeof(double) <= 16 * 1024

    cdef void read(self, State* state, const State* before, bint brief) noexcept nogil:
        if LANES > 1 or not self.has_taken(state):
            self.pass_over(state.x, state.raw, before, &state.overlap, NULL)

    cdef bint take(self, State* state, const State* before, const double* numbers) noexcept nogil:
        """The numbers replace those that were held, which leaves one vector less in the cache."""
        cdef Vector* x = self.held[0]
        self.pass_over(state.x, state.raw, before, &state.overlap, numbers)
        self.held[0], state.x[0] = state.x[0], x
        x.length = self.size
        return is_usable(x, self.squares)

    cdef inline bint foresee(self, const Transition* t, real error, bint brief) noexcept nogil:
        return foresee_from_raw(self, t, error, brief)

    cdef inline void step(self, const Transition* t, real error, bint brief) noexcept nogil:
        cdef int run
        for run in range(LANES):
            self.held[run], t.now.x[run] = t.now.x[run], self.held[run]
        self.waiting = self.width
        if is_online(t):
            self.waiting += self.traces_at
            self.follow_traces(error, brief)

    cdef void catch_up(self) noexcept nogil:
        if self.waiting:
            self.pass_over(self.held, self.unwanted, NULL, self.unwanted, NULL)

    cdef void pass_over(
        self, Vector** x, real* raw, const State* before, real* overlap, const double* given
    ) noexcept nogil:
        cdef Py_ssize_t stride = self.width + self.traces_at
        cdef const double* factors
        cdef double* sums
        cdef Table* table
        cdef Pass work
        cdef int run
        to_runs(self.change, stride, self.factors)
        for run in reversed(range(LANES)):  # the features encoded last are still in the cache
            factors = row_of_run(self.change, self.factors, stride, run)
            sums, table = row_of_run(raw, self.by_run, stride, run), self.tables[run]
            if table.mirrored and unlikely(self.waiting and not self.stays_mirrored(factors)):
                self.unmirror(table)
            work.x, work.length = given if given else x[run].values, self.size
            work.before, work.copy, work.old = NULL, NULL, NULL
            if self.has_traces:
                work.old = self.held[run].values if self.waiting == stride else NULL
                self.pass_part(
                    &work, table, self.columns, self.traced_columns,
                    table.mirrored and not self.first_traced, factors + self.width,
                    sums + self.width,
                )
            work.old = self.held[run].values if self.waiting else NULL
            work.before = given  # a copy needs one, and this is loaded anyway
            if before:
                work.before = before.x[run].values
            work.copy = self.held[run].input if given else NULL
            self.pass_part(&work, table, 0, self.columns, table.mirrored, factors, sums)
            numbers(overlap)[run], self.squares = work.overlap, work.squares
        to_lanes(self.by_run, stride, raw)
        self.waiting = 0

    cdef inline void pass_part(
        self, Pass* work, Table* table, Py_ssize_t first, Py_ssize_t count, bint skips,
        const double* factors, double* sums
    ) noexcept nogil:
        cdef double* vectors = table.cells + (first + skips) * self.length
        work.backwards = table.backwards = not table.backwards
        kernels.pass_over(
            work, vectors, self.length, count - skips * (1 + self.has_u), factors + skips,
            sums + skips,
        )
        if skips:
            sums[0] = minus_sum(sums + 1, 1, self.choices - 1)
        if skips & self.has_u:
            sums[count - 1] = minus_sum(sums + count - self.choices, 1, self.choices - 1)

    cdef bint may_mirror(self) noexcept:
        return not self.kit.wants_vectors and (self.choices == 2 or self.adds_up_to_0)

    cdef inline bint stays_mirrored(self, const double* factors) noexcept nogil:
        if self.adds_up_to_0:
            return True
        if self.waiting > self.width and not self.first_traced:
            if not self.are_opposite(factors + self.width):
                return False
        return self.are_opposite(factors)

    cdef inline bint are_opposite(self, const double* row) noexcept nogil:
        cdef const double* u = row + self.columns - 2
        return row[0] == -row[1] and not (self.has_u and u[0] != -u[1])

    cdef bint fill_mirror(self, Table* table, bint writes) noexcept nogil:
        """Works out the columns that are left out. True if they were so already."""
        cdef Py_ssize_t i, part, u
        cdef double* column
        cdef const double* others
        cdef double number
        cdef bint same = True
        for part in range(1 + (self.first_traced == 0)):
            for u in range(1 + self.has_u):
                column = table.cells + (part * self.columns + u * (self.columns - 1)) * self.length
                others = column + (1 - u * self.choices) * self.length
                for i in range(self.size):
                    number = minus_sum(others + i, self.length, self.choices - 1)
                    same &= column[i] == number
                    if writes:
                        column[i] = number
        return same

    cdef void unmirror(self, Table* table) noexcept nogil:
        if table.mirrored:
            self.fill_mirror(table, True)
        table.mirrored = False

    cdef void add_to_table(
        self, Table* table, const Columns* column, const Vector* x, double amount
    ) noexcept nogil:
        add_multiple(table.cells + column.first * self.length, amount, x.values, self.size)

    cdef void fold_table(self, Table* table, const double* owed, double keep) noexcept nogil:
        cdef Py_ssize_t j
        cdef double* base
        if table.mirrored and owed[0] != owed[1]:
            self.unmirror(table)
        for j in range(self.first_traced, self.columns):
            base = table.cells + j * self.length
            fold_vector(owed[j], keep, base, base + self.traced_columns * self.length, self.length)

    cdef Py_ssize_t vector_stride(self) noexcept:
        return self.length

    cdef object cells_of(self, const Columns* columns, bint traces):
        cdef Py_ssize_t first = columns.first + (self.traced_columns if traces else 0)
        if self.tables[0].mirrored:
            self.fill_mirror(self.tables[0], True)
        return self.flat.reshape(-1, self.length)[first:first + columns.count, :self.size].T

    cdef int start_writing(self, rows) except -1:
        self.unmirror(self.tables[0])
        return 0

    cdef int finish_writing(self, traced) except -1:
        self.tables[0].mirrored = self.may_mirror() and self.fill_mirror(self.tables[0], False)
        return 0


cdef inline double minus_sum(const double* first, Py_ssize_t step, Py_ssize_t count) noexcept nogil:
    cdef double total = 0 - first[0]
    cdef Py_ssize_t j
    for j in range(1, count):
        total -= first[j * step]
    return total
