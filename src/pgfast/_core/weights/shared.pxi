cimport cython

from pgfast._core.features.base cimport SHORT_ROW, Vector, encode, is_usable
from pgfast._core.memory cimport round_up
from pgfast._core.numbers cimport (
    DENSE_BLOCK, LARGEST_SUM, all, blocks, blocks_for, cell_flags, cells, fill, real, size_of,
    within
)
from pgfast._core.simd cimport dots
from pgfast._core.state cimport State, Transition, is_online
from pgfast._core.weights.kernels cimport (
    FEW_ROWS, Table, add_multiple, dot, fold_vector, mix, mix_and_copy, mix_and_sum, mix_onto,
    transpose
)

# While no feature, step or weight given has passed this, no sum can reach LARGEST_SUM: a step adds
# less than 1e45 to U or Z, there are less than 1e19 steps, and folds multiply that by 1e39 at most.
cdef double MODEST = 1e20


@cython.final
cdef class SharedWeights(Weights):
    """One vector for each part, shared by actions whose features differ instead. For a lone run.

    A column for the state sees the mean of the allowed actions' features. An update is written to a
    second table, which takes the first one's place if it is made. One that cannot be refused is
    made in place, with the same bits and less in the cache.

    Vectors gain nothing along short rows, so a matrix that `is_tall` is read by its columns.
    """

    cdef Py_ssize_t size, length
    cdef Py_ssize_t pitch  # from one part's U, and any Z, to the next part's
    cdef double* current
    cdef double* proposed
    cdef double* whole  # a part's U + owed·Z
    cdef const double* zeros
    cdef bint wants_mean, in_place, is_tall

    def __cinit__(self, Kit kit):
        self.size = kit.features.size
        self.length = round_up(self.size, DENSE_BLOCK)
        self.pitch = self.length * (1 + self.has_traces)
        self.allocate(2 * kit.claim_count * self.pitch)
        self.current = self.tables[0].cells
        self.whole, self.zeros = kit.doubles(self.length), kit.row(self.width)
        self.is_tall = self.size <= SHORT_ROW and kit.actions.choices >= 2 * DENSE_BLOCK
        self.can_take = kit.features.is_identity and not self.is_tall
        for i in range(kit.claim_count):
            self.wants_mean |= not kit.claims[i].per_action
        # A critic of each action foresees twice, and one apart may see the actor's step refused.
        self.in_place = self.wants_mean and kit.outer == NULL and kit.drift == NULL
        self.in_place &= not self.is_tall

    cdef void read(self, State* state, const State* before, bint brief) noexcept nogil:
        cdef const Vector* x = state.x[0]
        cdef const Columns* columns
        cdef const double* base
        cdef Py_ssize_t i
        if not self.has_taken(state):
            self.digest(state)
        for i in range(self.kit.claim_count):
            columns, base = &self.kit.claims[i], self.current + i * self.pitch
            if columns.per_action:
                continue
            state.raw[columns.first] = dot(x.scratch, base, self.size)
            if self.is_traced(columns):
                state.raw[columns.first + self.traces_at] = dot(
                    x.scratch, base + self.length, self.size
                )

    cdef inline void digest(self, const State* state) noexcept nogil:
        """Puts the mean features, and any transpose, in the vector's scratch."""
        cdef const Vector* x = state.x[0]
        if self.is_tall:
            transpose(x.values, x.count, self.size, self.turned(x))
            if self.wants_mean:
                dots(self.shares(state), x.count, self.turned(x), x.count, self.size, x.scratch)
        elif self.wants_mean:
            self.note(mix(x.values, x.count, self.size, self.shares(state), x.scratch))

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

    cdef inline double* turned(self, const Vector* x) noexcept nogil:
        """A tall matrix's transpose, which follows the shares."""
        return x.scratch + self.length + round_up(x.count, DENSE_BLOCK)

    cdef bint settle(self, State* state) noexcept nogil:
        cdef const Columns* columns
        cdef Py_ssize_t i
        for i in range(self.kit.claim_count):
            columns = &self.kit.claims[i]
            if columns.per_action or self.is_traced(columns):
                base = self.current + i * self.pitch
                self.evaluate(columns, base, self.owed[columns.first], state)
            else:
                state.sums[columns.first] = state.raw[columns.first]
        return self.is_sound(state) and self.add_drift(state)

    cdef bint foresee(self, const Transition* t, real error, bint brief) noexcept nogil:
        cdef double* first = self.tables[0].cells
        cdef const Columns* columns
        cdef bint sound
        cdef Py_ssize_t i, stands = self.standing > 0  # the policy's claim comes first
        for i in range(stands, self.kit.claim_count):
            columns = &self.kit.claims[i]
            if self.is_traced(columns):
                sound = self.plan(columns, t, error, True)
            else:
                sound = self.plan(columns, t, error, False)
            if not sound:
                return False
        self.proposed = self.current
        if not self.in_place:
            self.proposed = first + (self.current == first) * self.kit.claim_count * self.pitch
        for i in range(stands, self.kit.claim_count):
            self.propose(&self.kit.claims[i], i * self.pitch, t, error)
        return t.terminated or self.is_sound(t.next) and self.add_drift(t.next)

    cdef real square(self, const State* state) noexcept nogil:
        return self.product(state, state)

    cdef real product(self, const State* before, const State* state) noexcept nogil:
        return dot(before.x[0].scratch, state.x[0].scratch, self.size)

    cdef inline bint plan(
        self, const Columns* columns, const Transition* t, real error, bint has_traces
    ) noexcept nogil:
        """Writes a part's `change` for each row of features. False if it is too large."""
        cdef cells* to_base = blocks(self.change)
        cdef cells* to_traces = blocks(self.change + self.width)
        cdef cells rate = fill(self.rate[columns.first] * error)
        cdef cells owed = fill(self.owed[columns.first])
        cdef cell_flags sound = fill(0) == 0, modest = fill(0) == 0
        cdef bint in_place = self.in_place
        cdef Py_ssize_t b
        cdef Move move
        for b in range(columns.start, columns.stop):
            move = plan(
                self.scale, has_traces and is_online(t), blocks(self.gradient)[b], rate,
                blocks(self.direct)[b], owed,
            )
            to_base[b] = within(columns.own[b], move.base, to_base[b])
            if has_traces:
                to_traces[b] = within(columns.own[b], move.trace, to_traces[b])
            sound &= (size_of(move.step) <= LARGEST_STEP) | ~columns.own[b]
            if in_place:
                modest &= size_of(move.base) + size_of(move.trace) + size_of(move.owed) <= MODEST
        self.in_place &= all(modest)
        return all(sound)

    cdef inline void propose(
        self, const Columns* columns, Py_ssize_t at, const Transition* t, real error
    ) noexcept nogil:
        """Writes a part's new weights, and their sums at S′."""
        cdef const Vector* x = t.now.x[0]
        cdef const Vector* next = t.next.x[0]
        cdef const double* change = self.change + columns.first
        cdef const double* base = self.current + at
        cdef double* new = self.proposed + at
        cdef double owed = self.owed[columns.first]
        if self.is_traced(columns):
            self.move(columns, base + self.length, x, change + self.width, new + self.length)
            owed += self.rate[columns.first] * error * self.scale.factor if is_online(t) else 0
        elif not columns.per_action or x.count == next.count == columns.count <= FEW_ROWS:
            mix_and_sum(
                base, rows_for(columns, x), columns.count, self.size, change, new,
                rows_for(columns, next), t.next.sums + columns.first,
            )
            return
        self.move(columns, base, x, change, new)
        if not t.terminated:
            self.evaluate(columns, new, owed, t.next)

    cdef inline void move(
        self, const Columns* columns, const double* base, const Vector* x, const double* change,
        double* new
    ) noexcept nogil:
        """new = base + each row of features times its change."""
        cdef Py_ssize_t count = min(x.count, columns.count)
        cdef double one = 1
        if self.is_tall and columns.per_action:
            dots(change, count, self.turned(x), x.count, self.size, self.whole)
            mix_onto(base, self.whole, 1, self.size, &one, new)
        else:
            mix_onto(base, rows_for(columns, x), count, self.size, change, new)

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
            if self.is_tall:
                mix_onto(self.zeros, self.turned(x), self.size, x.count, weights, sums)
            else:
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
            table = self.flat[:len(self.flat) // 2]  # perhaps huge and untouched, so not copied
            self.in_place = max(table.max(), -table.min()) <= MODEST
        return 0


cdef inline const double* rows_for(const Columns* columns, const Vector* x) noexcept nogil:
    return x.values if columns.per_action else x.scratch
