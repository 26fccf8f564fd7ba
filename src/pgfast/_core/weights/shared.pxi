cimport cython

from pgfast._core.features.base cimport Vector, encode, is_usable
from pgfast._core.memory cimport round_up
from pgfast._core.numbers cimport (
    DENSE_BLOCK, LARGEST_SUM, all, blocks, blocks_for, cell_flags, cells, fill, real, size_of,
    within
)
from pgfast._core.simd cimport dots
from pgfast._core.state cimport State, Transition, is_online
from pgfast._core.weights.kernels cimport (
    FEW_ROWS, Table, add_multiple, dot, fold_vector, mix, mix_and_copy, mix_and_sum, mix_onto
)

import numpy as np

# While no feature, step or weight given has passed this, no sum can reach LARGEST_SUM: a step adds
# less than 1e45 to U or Z, there are less than 1e19 steps, and folds multiply that by 1e39 at most.
cdef double MODEST = 1e20


@cython.final
cdef class SharedWeights(Weights):
    """One vector for each part, shared by actions whose features differ instead. For a lone run.

    A column for the state sees the mean of the allowed actions' features. An update is written to a
    second table, which takes the first one's place if it is made. One that cannot be refused is
    made in place, with the same bits and less in the cache.
    """

    cdef Py_ssize_t size, length
    cdef Py_ssize_t pitch  # from one part's U, and any Z, to the next part's
    cdef double* current
    cdef double* proposed
    cdef double* whole  # a part's U + owed·Z
    cdef bint wants_mean
    cdef bint in_place

    def __cinit__(self, Kit kit):
        self.size = kit.features.size
        self.length = round_up(self.size, DENSE_BLOCK)
        self.pitch = self.length * (1 + self.has_traces)
        self.allocate(2 * kit.claim_count * self.pitch)
        self.current = self.tables[0].cells
        self.whole, self.can_take = kit.doubles(self.length), kit.features.is_identity
        for i in range(kit.claim_count):
            self.wants_mean |= not kit.claims[i].per_action
        # A critic of each action foresees twice, and one apart may see the actor's step refused.
        self.in_place = self.wants_mean and kit.outer == NULL and kit.drift == NULL

    cdef void read(self, State* state, const State* before, bint brief) noexcept nogil:
        """The mean features go to the vector's scratch."""
        cdef const Vector* x = state.x[0]
        cdef const Columns* columns
        cdef const double* base
        cdef Py_ssize_t i
        if not self.has_taken(state) and self.wants_mean:
            self.note(mix(x.values, x.count, self.size, self.shares(state), x.scratch))
        for i in range(self.kit.claim_count):
            columns, base = &self.kit.claims[i], self.current + i * self.pitch
            if columns.per_action:
                continue
            state.raw[columns.first] = dot(x.scratch, base, self.size)
            if self.is_traced(columns):
                state.raw[columns.first + self.traces_at] = dot(
                    x.scratch, base + self.length, self.size
                )

    cdef bint take(self, State* state, const State* before, const double* numbers) noexcept nogil:
        """It leaves the sums to the `read` that follows."""
        cdef Vector* x = state.x[0]
        encode(x)
        cdef const double* shares = self.shares(state)
        cdef double squares = mix_and_copy(numbers, x.count, self.size, shares, x.scratch, x.input)
        if not is_usable(x, squares):
            return False
        self.note(squares)
        return True

    cdef inline void note(self, double square) noexcept nogil:
        self.in_place &= square <= MODEST * MODEST

    cdef const double* shares(self, const State* state) noexcept nogil:
        """Each row's share of the mean."""
        cdef double* shares = state.x[0].scratch + self.length
        cdef Py_ssize_t a, b, rows = state.x[0].count
        cdef double count = 0 if state.masked else rows
        for a in range(rows if state.masked else 0):
            count += state.allowed[a]
        cdef cells share = fill(1 / max(count, 1))
        for b in range(blocks_for(rows)):
            blocks(shares)[b] = share * blocks(state.allowed)[b] if state.masked else share
        return shares

    cdef bint settle(self, State* state) noexcept nogil:
        cdef const Columns* columns
        cdef Py_ssize_t i
        for i in range(self.kit.claim_count):
            columns = &self.kit.claims[i]
            self.evaluate(columns, self.current + i * self.pitch, self.owed[columns.first], state)
        return self.is_sound(state) and self.add_drift(state)

    cdef bint foresee(self, const Transition* t, real error, bint brief) noexcept nogil:
        cdef double* first = self.tables[0].cells
        cdef Py_ssize_t i, stands = self.standing > 0  # the policy's claim comes first
        for i in range(stands, self.kit.claim_count):
            if not self.plan(&self.kit.claims[i], t, error):
                return False
        self.proposed = self.current
        if not self.in_place:
            self.proposed = first + (self.current == first) * self.kit.claim_count * self.pitch
        for i in range(stands, self.kit.claim_count):
            self.propose(&self.kit.claims[i], i * self.pitch, t, error)
        return self.is_sound(t.next) and self.add_drift(t.next)

    cdef real square(self, const State* state) noexcept nogil:
        return self.product(state, state)

    cdef real product(self, const State* before, const State* state) noexcept nogil:
        return dot(before.x[0].scratch, state.x[0].scratch, self.size)

    cdef inline bint plan(
        self, const Columns* columns, const Transition* t, real error
    ) noexcept nogil:
        """Writes a part's `change` for each row of features. False if it is too large."""
        cdef cells* to_base = blocks(self.change)
        cdef cells* to_traces = blocks(self.change + self.width)
        cdef bint traced = self.is_traced(columns) and is_online(t)
        cdef cell_flags sound = fill(0) == 0, modest = fill(0) == 0
        cdef Py_ssize_t b
        cdef Move move
        for b in range(columns.start, columns.stop):
            move = plan(
                self.scale, traced, blocks(self.gradient)[b],
                fill(self.rate[columns.first] * error), blocks(self.direct)[b],
                fill(self.owed[columns.first]),
            )
            to_base[b] = within(columns.own[b], move.base, to_base[b])
            to_traces[b] = within(columns.own[b], move.trace, to_traces[b])
            sound &= size_of(within(columns.own[b], move.step, fill(0))) <= LARGEST_STEP
            modest &= size_of(move.base) + size_of(move.trace) + size_of(move.owed) <= MODEST
        self.in_place &= all(modest)
        return all(sound)

    cdef inline void propose(
        self, const Columns* columns, Py_ssize_t at, const Transition* t, real error
    ) noexcept nogil:
        """Writes a part's new weights, and their sums at S′."""
        cdef const Vector* x = t.now.x[0]
        cdef const Vector* next = t.next.x[0]
        cdef const double* rows = x.values if columns.per_action else x.scratch
        cdef const double* change = self.change + columns.first
        cdef const double* base = self.current + at
        cdef double* new = self.proposed + at
        cdef double owed = self.owed[columns.first]
        cdef Py_ssize_t count = min(x.count, columns.count) if columns.per_action else 1
        if self.is_traced(columns):
            mix_onto(
                base + self.length, rows, count, self.size, change + self.width, new + self.length
            )
            owed += self.rate[columns.first] * error * self.scale.factor if is_online(t) else 0
        elif not columns.per_action or count == next.count == columns.count <= FEW_ROWS:
            mix_and_sum(
                base, rows, count, self.size, change, new,
                next.values if columns.per_action else next.scratch, t.next.sums + columns.first,
            )
            return
        mix_onto(base, rows, count, self.size, change, new)
        self.evaluate(columns, new, owed, t.next)

    cdef inline void evaluate(
        self, const Columns* columns, const double* weights, double owed, State* state
    ) noexcept nogil:
        cdef const Vector* x = state.x[0]
        cdef double* sums = state.sums + columns.first
        cdef Py_ssize_t a
        if self.is_traced(columns):
            mix_onto(weights, weights + self.length, 1, self.size, &owed, self.whole)
            weights = self.whole
        if not columns.per_action:
            sums[0] = dot(x.scratch, weights, self.size)
        elif columns.count:
            dots(weights, self.size, x.values, self.size, x.count, sums)
            for a in range(x.count, columns.count):
                sums[a] = 0

    cdef inline bint is_sound(self, const State* state) noexcept nogil:
        cdef cell_flags sound = fill(0) == 0
        cdef Py_ssize_t b
        for b in range(self.block_count):
            sound &= size_of(blocks(state.sums)[b]) <= LARGEST_SUM
        return all(sound)

    cdef void step(self, const Transition* t, real error, bint brief) noexcept nogil:
        self.current = self.proposed
        if is_online(t):
            self.follow_traces(error, False)

    cdef void add_to_table(
        self, Table* table, const Columns* column, const Vector* x, double amount
    ) noexcept nogil:
        cdef double* base = self.proposed + self.place_of(column) * self.pitch
        self.note(amount * amount)
        add_multiple(base, amount, x.scratch, self.size)

    cdef void fold_table(self, Table* table, const double* owed, double keep) noexcept nogil:
        cdef double* base
        cdef Py_ssize_t i
        self.in_place &= keep <= 1
        for i in range(self.kit.claim_count):
            base = self.current + i * self.pitch
            fold_vector(owed[self.kit.claims[i].first], keep, base, base + self.length, self.length)

    cdef Py_ssize_t vector_stride(self) noexcept:
        return self.pitch

    cdef inline Py_ssize_t place_of(self, const Columns* columns) noexcept nogil:
        cdef Py_ssize_t i = 0
        while self.kit.claims[i].own != columns.own:
            i += 1
        return i

    cdef object cells_of(self, const Columns* columns, bint traces):
        cdef Py_ssize_t i = self.place_of(columns)
        start = self.current - self.tables[0].cells + i * self.pitch + traces * self.length
        return self.flat[start:start + self.size, None][:, :columns.count]

    cdef int finish_writing(self, traced) except -1:
        if self.in_place:
            self.in_place = np.abs(self.flat[:len(self.flat) // 2]).max() <= MODEST
        return 0
