/* Mixtures of the rows of a matrix: the sum of `count` adjacent rows, each times its factor. */
#ifndef PGFAST_MIX_KERNELS_H
#define PGFAST_MIX_KERNELS_H

#include "dense_kernels.h"

#define FEW_ROWS 4

/* Up to four blocks of a mixture. Those past its end move back, and give some numbers twice. */
#define MIX(type, lanes, blocks, may_pass_end)                                         \
    {                                                                                  \
        type sum[4], squares[4] = {0};                                                 \
        ptrdiff_t at[4];                                                               \
        EACH(b, blocks) {                                                              \
            at[b] = i + b * lanes;                                                     \
            if (may_pass_end && at[b] > length - lanes) at[b] = length - lanes;        \
            sum[b] = has_base ? AT(const type, base + at[b]) : (type){0};              \
        }                                                                              \
        for (ptrdiff_t v = 0; v < count; v++) {                                        \
            double factor = factors[v];                                                \
            if (has_base && factor == 0) continue;                                     \
            EACH(b, blocks) {                                                          \
                type block = AT(const type, rows + v * length + at[b]);                \
                if (copies) AT(type, copy + v * length + at[b]) = block;               \
                if (!has_base) squares[b] += block * block;                            \
                sum[b] += factor * block;                                              \
            }                                                                          \
        }                                                                              \
        EACH(b, blocks) AT(type, mixture + at[b]) = sum[b];                            \
        type##_squares += (squares[0] + squares[1]) + (squares[2] + squares[3]);       \
    }

PG_INLINE double mix_in(int has_base, const double *base, const double *rows, ptrdiff_t count,
                        ptrdiff_t length, const double *factors, double *mixture, int copies,
                        double *copy) {
    ptrdiff_t i = 0;
    wide wide_squares = {0};
    narrow narrow_squares = {0};
    double double_squares = 0;
    for (; i + 4 * WIDE <= length; i += 4 * WIDE) MIX(wide, WIDE, 4, 0)
    if (length - i > 2 * WIDE) MIX(wide, WIDE, 4, 1)
    else if (length - i >= WIDE) MIX(wide, WIDE, 2, 1)
    else if (length - i >= NARROW) MIX(narrow, NARROW, 2, 1)
    else if (length > i) MIX(double, 1, NARROW - 1, 1)
    EACH(lane, NARROW) double_squares += narrow_squares[lane];
    return double_squares + add_lanes(wide_squares);
}
#undef MIX

/* Returns no less than the square of any number in the rows. */
APART double mix(const double *rows, ptrdiff_t count, ptrdiff_t length, const double *factors,
                 double *mixture) {
    return mix_in(0, NULL, rows, count, length, factors, mixture, 0, NULL);
}

APART double mix_and_copy(const double *rows, ptrdiff_t count, ptrdiff_t length,
                          const double *factors, double *mixture, double *copy) {
    if (count == 2) return mix_in(0, NULL, rows, 2, length, factors, mixture, 1, copy);
    return mix_in(0, NULL, rows, count, length, factors, mixture, 1, copy);
}

/* out = base + the mixture. They may be the same. */
APART void mix_onto(const double *base, const double *rows, ptrdiff_t count, ptrdiff_t length,
                    const double *factors, double *out) {
    if (count == 1) mix_in(1, base, rows, 1, length, factors, out, 0, NULL);
    else mix_in(1, base, rows, count, length, factors, out, 0, NULL);
}

/* Writes the matrix column by column. Squares past its edge move back, as a mixture's blocks do. */
APART void transpose(const double *rows, ptrdiff_t count, ptrdiff_t length, double *out) {
    int has_squares = count >= NARROW && length >= NARROW;
    for (ptrdiff_t i = 0; i < length && !has_squares; i++)
        for (ptrdiff_t v = 0; v < count; v++) out[i * count + v] = rows[v * length + i];
    for (ptrdiff_t i = 0; i < length && has_squares; i += NARROW) {
        if (i > length - NARROW) i = length - NARROW;
        for (ptrdiff_t v = 0; v < count; v += NARROW) {
            if (v > count - NARROW) v = count - NARROW;
            turn(rows + v * length + i, length, out + i * count + v, count);
        }
    }
}

PG_INLINE void mix_and_sum_few(const double *base, const double *rows, int count, ptrdiff_t length,
                               const double *factors, double *out, const double *next,
                               double *sums) {
    wide parts[FEW_ROWS][PARTS] = {0};
    double factor[FEW_ROWS], totals[FEW_ROWS];
    EACH(v, count) factor[v] = factors[v];
    ptrdiff_t i = 0;
    for (; i + DENSE_BLOCK <= length; i += DENSE_BLOCK)
        EACH(p, PARTS) {
            ptrdiff_t at = i + p * WIDE;
            wide block = AT(wide, base + at);
            EACH(v, count) block += factor[v] * AT(wide, rows + v * length + at);
            AT(wide, out + at) = block;
            EACH(v, count) parts[v][p] += block * AT(wide, next + v * length + at);
        }
    EACH(v, count) totals[v] = add_up(parts[v]);
    ROLLED for (; i < length; i++) {
        double number = base[i];
        EACH(v, count) number += factor[v] * rows[v * length + i];
        out[i] = number;
        EACH(v, count) totals[v] += number * next[v * length + i];
    }
    EACH(v, count) sums[v] = totals[v];
}

/* `mix_onto` for 1 to FEW_ROWS rows, and in the same pass out's dot product with as many `next`. */
APART void mix_and_sum(const double *base, const double *rows, ptrdiff_t count, ptrdiff_t length,
                       const double *factors, double *out, const double *next, double *sums) {
    EACH(v, FEW_ROWS)
        if (count == v + 1) mix_and_sum_few(base, rows, v + 1, length, factors, out, next, sums);
}

#endif
