cimport cython
from libc.math cimport INFINITY

from pgfast._core.numbers cimport (
    LANES, ROW_BLOCK, Random, any, blocks, blocks_for, cell_flags, cells, clip, column_at,
    end_block, everywhere, exp, fill, flags, in_any_column, lane, likely, most, most_in_block,
    numbers, real, row_dot, row_most, running_totals, size_of, spread, totals_passed, uniform,
    unlikely, where, within
)
from pgfast._core.simd cimport kernels
from pgfast._core.state cimport State


@cython.final
cdef class Softmax(Policy):
    """π(a) is in proportion to exp h(a), among the allowed actions.

    Where it is not known to be `brief`, it looks whether it is, since most tasks have few actions.
    """

    cdef real floor  # the least odds of an allowed action against the likeliest

    cdef inline void prepare(self, State* state, bint brief) noexcept nogil:
        if brief or has_few(state):
            add_up_softmax(state, self.floor, True)
        else:
            add_up_softmax(state, self.floor, False)

    cdef inline void draw(self, State* state, Random* random, bint brief) noexcept nogil:
        if unlikely(self.is_told):
            return
        # The mark stays below the total however it rounds, so a masked action is never drawn.
        cdef real mark = uniform(random) * state.total
        state.action[0] = totals_passed(state.totals, ROW_BLOCK if brief else state.choices, mark)

    cdef void pick_best(self, State* state) noexcept nogil:
        take_first_best(state)

    cdef real probability(self, const State* state) noexcept nogil:
        return column_at(state.odds, state.action[0]) / state.total

    cdef inline void score(
        self, const State* state, real weight, real* row, bint brief
    ) noexcept nogil:
        if brief or has_few(state):
            write_score(&self.columns, state, weight, row, True)
        else:
            write_score(&self.columns, state, weight, row, False)

    cdef inline void add_entropy_gradient(
        self, const State* state, real step, real weight, real* row
    ) noexcept nogil:
        """−π (ln π + H), where ln π + H is a preference less the mean preference."""
        cdef real mean = row_dot(state.odds, state.sums, state.choices) / state.total
        step *= -weight * state.normaliser
        add_weighed(state, state.sums, mean, spread(INFINITY), step, row)

    cdef inline void bound_gaps(
        self, const State* state, real gap, real share, flags runs, real* row
    ) noexcept nogil:
        if has_few(state):
            raise_lowest(state, gap, share, runs, row, True)
        else:
            raise_lowest(state, gap, share, runs, row, False)


cdef inline bint has_few(const State* state) noexcept nogil:
    """Whether a lone run's actions fit in a brief row. Lanes would gain nothing by knowing."""
    return LANES == 1 and likely(state.choices <= ROW_BLOCK)


cdef inline Py_ssize_t action_blocks(const State* state, bint brief) noexcept nogil:
    return end_block(brief, blocks_for(state.choices))


cdef inline void add_up_softmax(State* state, real floor, bint brief) noexcept nogil:
    cdef flags shifted = needs_shift(state, brief) | (floor > 0)
    if likely(not any(shifted)):
        take_odds(state, spread(0), brief)
    else:
        take_shifted_odds(state, shifted, floor)
    state.total = running_totals(state.odds, 1 if brief else state.choices, state.totals)
    state.normaliser = 1 / state.total


cdef inline void write_score(
    const Columns* columns, const State* state, real weight, real* row, bint brief
) noexcept nogil:
    """e_A − π."""
    cdef real factor = -weight * state.normaliser, action = state.action[0], total = state.total
    cdef cells excess
    cdef cell_flags taken
    cdef Py_ssize_t b
    for b in range(action_blocks(state, brief)):
        taken = columns.index[b] == action
        excess = blocks(state.odds)[b] - where(taken, total, 0)
        if state.choices == 2:  # the same but for rounding, and exactly opposite to the other
            excess = where(taken, -column_at(state.odds, 1 - action), excess)
        blocks(row)[b] = within(columns.own[b], factor * excess, blocks(row)[b])


cdef inline void raise_lowest(
    const State* state, real gap, real share, flags runs, real* row, bint brief
) noexcept nogil:
    cdef cells ahead, highest = fill(-INFINITY)
    cdef Py_ssize_t b
    for b in range(action_blocks(state, brief)):
        ahead = share * blocks(state.sums)[b] + blocks(row)[b]
        highest = most(where(blocks(state.allowed)[b] != 0, ahead, -INFINITY), highest)
    cdef real lowest = where(runs, most_in_block(highest) - share * gap, -INFINITY)
    for b in range(action_blocks(state, brief)):
        ahead = share * blocks(state.sums)[b] + blocks(row)[b]
        blocks(row)[b] += where(blocks(state.allowed)[b] != 0, most(lowest - ahead, 0), 0)


cdef inline flags needs_shift(const State* state, bint brief) noexcept nogil:
    """A few modest preferences cannot overflow, so their odds need not wait for the largest."""
    cdef cell_flags large = fill(0) != 0
    cdef Py_ssize_t b
    if not brief and unlikely(state.choices > 4 * ROW_BLOCK):
        return everywhere(True)
    for b in range(action_blocks(state, brief)):
        large |= (size_of(blocks(state.sums)[b]) > 200) & (blocks(state.allowed)[b] != 0)
    return in_any_column(large)


cdef inline void take_odds(State* state, real shift, bint brief) noexcept nogil:
    cdef Py_ssize_t b
    for b in range(action_blocks(state, brief)):
        blocks(state.odds)[b] = where(
            blocks(state.allowed)[b] != 0, exp(blocks(state.sums)[b] - shift), 0
        )


cdef void take_shifted_odds(State* state, flags shifted, real floor) noexcept nogil:
    cdef Py_ssize_t b
    if LANES == 1 and state.choices > 4 * ROW_BLOCK:
        kernels.shifted_odds(
            numbers(state.sums), numbers(state.allowed), state.choices, lane(floor, 0),
            numbers(state.odds),
        )
        return
    take_odds(state, where(shifted, row_most(state.sums, state.allowed, state.choices), 0), False)
    for b in range(blocks_for(state.choices)):
        blocks(state.odds)[b] = most(blocks(state.odds)[b], blocks(state.allowed)[b] * floor)


cdef inline void add_weighed(
    const State* state, const real* values, real centre, real limit, real weight, real* row
) noexcept nogil:
    """row += weight · odds · (values − centre), for each action; the last within ±limit."""
    cdef cells excess
    cdef Py_ssize_t b
    for b in range(blocks_for(state.choices)):
        excess = clip(blocks(values)[b] - centre, -limit, limit)
        blocks(row)[b] += weight * (blocks(state.odds)[b] * excess)
