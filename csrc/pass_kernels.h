/* One pass over long vectors of weights, which makes the last update and takes the next sums. */
#include "dense_kernels.h"
#include "kernels.h"

/* Vectors that share each load of the features: as many as there are registers for. */
#define GROUP (WIDE == 8 ? 8 : 4)
#define LONG 3072 /* numbers in all vectors, from which on the cache sets the pace */
#define CUT 512  /* in one vector, from which on it pays to take it in halves */

enum { NONE_MOVES, FIRST_MOVES, ALL_MOVE };
enum { SUMS_ONLY, OVERLAPS, COPIES }; /* each includes the one before */

/* Some vectors, from one feature to before another. */
typedef struct {
    ptrdiff_t from, to;
    double *vectors[GROUP];
    const volatile double *factors; /* a vector load might wait for their stores to retire */
    double *sums;
} Group;

PG_INLINE void pass_over_group(pg_pass *pass, const Group *group, int count, int moves, int duty) {
    const double *x = pass->x, *old = pass->old, *before = pass->before;
    double *copy = pass->copy, *vectors[GROUP], factors[GROUP], totals[GROUP + 1], square = 0;
    int moved = moves == ALL_MOVE ? count : moves;
    wide parts[GROUP + 1][PARTS], squares = {0};
    EACH(v, count) vectors[v] = group->vectors[v];
    EACH(v, moved) factors[v] = group->factors[v];
    EACH(v, count + 1) EACH(p, PARTS) parts[v][p] = (wide){0};
    ptrdiff_t i = group->from, to = group->to, whole = to & -DENSE_BLOCK;
    for (; i < whole; i += DENSE_BLOCK)
        EACH(p, PARTS) {
            ptrdiff_t at = i + p * WIDE;
            wide block = AT(wide, x + at), old_block = {0};
            if (moved) old_block = AT(wide, old + at);
            if (duty) parts[count][p] += block * AT(wide, before + at);
            if (duty == COPIES) AT(wide, copy + at) = block, squares += block * block;
            EACH(v, count) {
                wide weights = AT(wide, vectors[v] + at);
                if (v < moved) AT(wide, vectors[v] + at) = weights += factors[v] * old_block;
                parts[v][p] += block * weights;
            }
        }
    EACH(v, count + !!duty) totals[v] = whole ? add_up(parts[v]) : 0;
    for (; i < to; i = UNRELATED(i) + 1) { /* too short to be worth the compiler's vectors */
        double feature = x[i], old_feature = moved ? old[i] : 0;
        if (duty) totals[count] += feature * before[i];
        if (duty == COPIES) copy[i] = feature, square += feature * feature;
        EACH(v, count) {
            if (v < moved) vectors[v][i] += factors[v] * old_feature;
            totals[v] += feature * vectors[v][i];
        }
    }
    EACH(v, count) group->sums[v] = totals[v];
    if (duty) pass->overlap = totals[count];
    if (duty == COPIES) pass->squares = square + add_lanes(squares);
}

/* A function for each case, in which all three are constants. */
#define FOR_DUTIES(F, count, moves) F(count, moves, 0) F(count, moves, 1) F(count, moves, 2)
#define FOR_MOVES(F, count) FOR_DUTIES(F, count, 0) FOR_DUTIES(F, count, 1) FOR_DUTIES(F, count, 2)
#define FOR_FEW(F) FOR_MOVES(F, 1) FOR_MOVES(F, 2) FOR_MOVES(F, 3) FOR_MOVES(F, 4)
#if GROUP == 4
#define FOR_CASES(F) FOR_FEW(F)
#else
#define FOR_CASES(F) FOR_FEW(F) FOR_MOVES(F, 5) FOR_MOVES(F, 6) FOR_MOVES(F, 7) FOR_MOVES(F, 8)
#endif
#define DEFINE(count, moves, duty)                                               \
    static void pass_##count##moves##duty(pg_pass *pass, const Group *group) {   \
        pass_over_group(pass, group, count, moves, duty);                        \
    }
#define LIST(count, moves, duty) [count - 1][moves][duty] = pass_##count##moves##duty,
FOR_CASES(DEFINE)
static void (*const PASSES[GROUP][3][3])(pg_pass *, const Group *) = {FOR_CASES(LIST)};
#undef FOR_DUTIES
#undef FOR_MOVES
#undef FOR_FEW
#undef FOR_CASES
#undef DEFINE
#undef LIST

/* The last group does the duties, since the others still need what `copy` writes over. */
PG_INLINE int duty_of(const pg_pass *pass, int is_last) {
    return !is_last ? SUMS_ONLY : pass->copy ? COPIES : pass->before ? OVERLAPS : SUMS_ONLY;
}

PG_INLINE void pass_over_all(pg_pass *pass, double *vectors, ptrdiff_t stride, ptrdiff_t count,
                             const double *factors, double *sums) {
    Group group = {.to = pass->length, .factors = factors, .sums = sums};
    int moves = pass->old ? ALL_MOVE : NONE_MOVES;
    for (;; vectors += GROUP * stride, count -= GROUP) {
        EACH(v, GROUP) group.vectors[v] = vectors + v * stride;
        if (count <= GROUP) break;
        PASSES[GROUP - 1][moves][SUMS_ONLY](pass, &group);
        group.sums += GROUP;
        if (moves) group.factors += GROUP;
    }
    if (count) PASSES[count - 1][moves][duty_of(pass, 1)](pass, &group);
}

/* Adds to the sums. Vectors whose factor is 0 are only read, if at most one of a group moves, as in
 * a critic of action values. */
PG_INLINE void pass_over_stretch(pg_pass *pass, double *vectors, ptrdiff_t stride, ptrdiff_t count,
                                 const double *factors, double *sums, const ptrdiff_t ends[2]) {
    double own_sums[GROUP];
    Group group = {.from = ends[0], .to = ends[1], .sums = own_sums};
    for (ptrdiff_t done = 0, last = (count - 1) & -GROUP; done < count; done += GROUP) {
        ptrdiff_t first = pass->backwards ? last - done : done;
        int size = count - first < GROUP ? (int)(count - first) : GROUP, moves = 0, leader = 0;
        EACH(v, GROUP) group.vectors[v] = vectors + (first + v) * stride;
        if (pass->old) {
            for (int v = 0; v < size; v = UNRELATED(v) + 1) {
                moves += factors[first + v] != 0;
                leader += v * (factors[first + v] != 0);
            }
            if (moves >= ALL_MOVE) moves = ALL_MOVE, leader = 0;
            group.factors = factors + first + leader;
        }
        group.vectors[leader] = vectors + first * stride;
        group.vectors[0] = vectors + (first + leader) * stride;
        PASSES[size - 1][moves][duty_of(pass, done == last)](pass, &group);
        double of_leader = own_sums[0];
        own_sums[0] = own_sums[leader], own_sums[leader] = of_leader;
        for (int v = 0; v < size; v = UNRELATED(v) + 1) sums[first + v] += own_sums[v];
    }
}

/* Going back and forth, a pass starts with what the last one left in the cache. A few vectors are
 * cut in halves for that, which add up to the same bits in either order. */
APART void pass_over_long(pg_pass *pass, double *vectors, ptrdiff_t stride, ptrdiff_t count,
                          const double *factors, double *sums) {
    int is_cut = count <= 8 && pass->length >= CUT; /* not by GROUP: the cut changes bits */
    ptrdiff_t middle = is_cut ? pass->length / 2 & -DENSE_BLOCK : pass->length;
    ptrdiff_t ends[] = {0, middle, pass->length};
    double overlap = pass->overlap = 0, squares = pass->squares = 0;
    for (ptrdiff_t v = 0; v < count; v = UNRELATED(v) + 1) sums[v] = 0;
    for (int turn = 0; turn <= is_cut; turn++) {
        int half = turn ^ (is_cut && pass->backwards);
        pass_over_stretch(pass, vectors, stride, count, factors, sums, ends + half);
        overlap += pass->overlap, squares += pass->squares;
    }
    pass->overlap = overlap, pass->squares = squares;
}

/* Only the sums, for vectors shorter than a block. With the bits of the general case. */
PG_INLINE void sum_short(const double *x, int length, const double *vectors, ptrdiff_t stride,
                         ptrdiff_t count, double *restrict sums) {
    for (ptrdiff_t v = 0; v < count; v = UNRELATED(v) + 1) {
        double total = 0;
        EACH(i, length) total += x[i] * vectors[v * stride + i];
        sums[v] = total;
    }
}

static void pass_over(pg_pass *pass, double *vectors, ptrdiff_t stride, ptrdiff_t count,
                      const double *factors, double *sums) {
    ptrdiff_t length = pass->length;
    int may_skip = pass->old && count > 2 && (factors[count - 1] == 0 || factors[count - 2] == 0);
    ptrdiff_t long_from = may_skip ? LONG / 4 : LONG;
    if (length < DENSE_BLOCK && !pass->old && !pass->before) {
        EACH(n, DENSE_BLOCK) if (length == n) sum_short(pass->x, n, vectors, stride, count, sums);
    } else if (length >= CUT || (length >= 8 * DENSE_BLOCK && length * count >= long_from))
        pass_over_long(pass, vectors, stride, count, factors, sums);
    else
        pass_over_all(pass, vectors, stride, count, factors, sums);
}
