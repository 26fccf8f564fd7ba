/* Sparse features against a table with one row a feature, for one run.
 * `rows` holds where each active row starts, and `values` is NULL if all are 1. */
#ifndef PGFAST_ROW_KERNELS_H
#define PGFAST_ROW_KERNELS_H

#include "dense_kernels.h"

/* A list of rows, each at most once. */
typedef struct {
    uint32_t *end;
    uint8_t *listed; /* for every 8 cells, the least that such a row takes: its bytes in the list */
} List;

/* Offers a row to the list, which has `passed` others since its end was last moved on. It takes no
 * branch, which would be hard to predict: a row that is known already is written over. */
PG_INLINE void offer(List *list, const uint8_t *listed, size_t row, int passed) {
    list->end[passed] = (uint32_t)row;
    list->end = (uint32_t *)((uintptr_t)list->end - listed[row / 8]);
    list->listed[row / 8] = sizeof(uint32_t);
}

#define VALUE(k) (values ? values[k] : 1)
#define TERM(vector, k, column) (VALUE(k) * AT(vector, table + rows[k] + (column)))

/* Takes the rows eight at a time, and then the rest. GROUP(n) does n rows from the pointers on. */
#define IN_GROUPS(GROUP, ...)                                                                      \
    for (const uint32_t *end = rows + (count & -8); rows != end;) PASS(GROUP, 8, __VA_ARGS__)      \
    if (count & 7) {                                                                               \
        if (count & 4) PASS(GROUP, 4, __VA_ARGS__)                                                 \
        if (count & 2) PASS(GROUP, 2, __VA_ARGS__)                                                 \
        if (count & 1) PASS(GROUP, 1, __VA_ARGS__)                                                 \
    }
#define PASS(GROUP, n, ...)                                                                        \
    {                                                                                              \
        GROUP(n, __VA_ARGS__)                                                                      \
        rows = UNRELATED(rows + n);                                                                \
        if (values) values += n;                                                                   \
    }

/* Both kernels for a band of COLUMNS columns, which stays in N registers. A narrow band is summed
 * in WAYS interleaved parts to hide the latency of addition, in an order set by the band alone. */
#define BAND(COLUMNS, WAYS, vector, SIZE)                                                          \
    PG_INLINE void sum_##COLUMNS(const double *table, const uint32_t *rows, const double *values,  \
                                 ptrdiff_t count, double *sums) {                                  \
        enum { N = COLUMNS / SIZE };                                                               \
        vector parts[WAYS * N];                                                                    \
        EACH(j, WAYS * N) parts[j] = (vector){0};                                                  \
        IN_GROUPS(SUM_ROWS, WAYS, vector, SIZE)                                                    \
        EACH(j, WAYS == 4 ? 2 * N : 0) parts[j] += parts[j + 2 * N];                               \
        EACH(j, N) AT(vector, sums + j * SIZE) = parts[j] + parts[j + N];                          \
    }                                                                                              \
    /* If there is a `list`, each row joins it. */                                                 \
    PG_INLINE void add_##COLUMNS(double *table, const uint32_t *rows, const double *values,        \
                                 ptrdiff_t count, const double *change, List *list) {              \
        enum { N = COLUMNS / SIZE };                                                               \
        double *out = UNRELATED(table);                                                            \
        const uint8_t *listed = list ? UNRELATED(list->listed) : NULL;                             \
        vector band[N];                                                                            \
        EACH(j, N) band[j] = AT(vector, change + j * SIZE);                                        \
        IN_GROUPS(ADD_ROWS, vector, SIZE)                                                          \
    }
#define SUM_ROWS(n, WAYS, vector, SIZE)                                                            \
    EACH(k, n) EACH(j, N) parts[(n == 8 ? k % WAYS : 0) * N + j] += TERM(vector, k, j * SIZE);
#define ADD_ROWS(n, vector, SIZE)                                                                  \
    EACH(k, n) {                                                                                   \
        size_t row = rows[k];                                                                      \
        double value = VALUE(k);                                                                   \
        EACH(j, N) AT(vector, &out[row + j * SIZE]) =                                              \
            AT(vector, &table[row + j * SIZE]) + value * band[j];                                  \
        if (list) offer(list, listed, row, k);                                                     \
    }                                                                                              \
    if (list) list->end += n;

BAND(1, 4, double, 1)
BAND(4, 4, narrow, NARROW)
BAND(8, 2, wide, WIDE)
BAND(12, 2, narrow, NARROW)

#define AHEAD 12 /* rows */

/* Adds `count` long rows to the sums, and may fetch later ones meanwhile. */
PG_INLINE void sum_few(const double *table, ptrdiff_t width, const uint32_t *rows,
                       const double *values, ptrdiff_t first, int count, int fetches,
                       double *restrict sums) {
    for (ptrdiff_t j = 0; j < width; j += DENSE_BLOCK) {
        if (fetches) EACH(k, count) __builtin_prefetch(table + rows[first + AHEAD + k] + j);
        EACH(p, PARTS) {
            wide sum = AT(wide, sums + j + p * WIDE);
            EACH(k, count) sum += TERM(wide, first + k, j + p * WIDE);
            AT(wide, sums + j + p * WIDE) = sum;
        }
    }
}

/* The first `width` columns of long rows, going along a few rows at a time. */
PG_INLINE void sum_long(const double *table, ptrdiff_t width, const uint32_t *rows,
                        const double *values, ptrdiff_t count, double *restrict sums) {
    for (ptrdiff_t j = 0; j < width; j += WIDE) AT(wide, sums + j) = (wide){0};
    ptrdiff_t k = 0;
    for (; k + 4 + AHEAD <= count; k += 4) sum_few(table, width, rows, values, k, 4, 1, sums);
    for (; k + 4 <= count; k += 4) sum_few(table, width, rows, values, k, 4, 0, sums);
    for (; k < count; k++) sum_few(table, width, rows, values, k, 1, 0, sums);
}

PG_INLINE int changes(const double *line) {
    narrow_mask bits = {0};
    EACH(i, DENSE_BLOCK / NARROW) bits |= AT(const narrow_mask, line + i * NARROW);
    return any_narrow((narrow)bits != 0);
}

PG_INLINE void add_to_few(double *table, const uint32_t *rows, const double *values,
                          ptrdiff_t first, int count, const double *change, ptrdiff_t start,
                          ptrdiff_t end) {
    double *row[4], value[4];
    EACH(k, count) row[k] = table + rows[first + k], value[k] = VALUE(first + k);
    for (ptrdiff_t j = start; j < end; j += DENSE_BLOCK) {
        wide line[PARTS];
        EACH(p, PARTS) line[p] = AT(wide, change + j + p * WIDE);
        EACH(k, count) EACH(p, PARTS)
            AT(wide, row[k] + j + p * WIDE) += value[k] * line[p];
    }
}

PG_INLINE void add_long(double *table, ptrdiff_t width, const uint32_t *rows, const double *values,
                        ptrdiff_t count, const double *change) {
    /* A critic of action values changes one of its columns, so stretches of zeros are left out. */
    for (ptrdiff_t start = 0, end; start < width; start = end + DENSE_BLOCK) {
        end = count < 4 ? width : start;
        while (end < width && changes(change + end)) end += DENSE_BLOCK;
        if (end == start) continue;
        /* Backwards, since the rows that were summed last are likeliest to be in the cache. */
        ptrdiff_t k = count;
        for (; k >= 4; k -= 4) add_to_few(table, rows, values, k - 4, 4, change, start, end);
        while (k--) add_to_few(table, rows, values, k, 1, change, start, end);
    }
}

#define BY_BANDS(kernel, values, row, ...)                                                         \
    do {                                                                                           \
        ptrdiff_t j = width < 32 ? 0 : width & -8;                                                 \
        if (j) kernel##_long(table, j, rows, values, count, row);                                  \
        for (; j + 8 <= width; j += 8)                                                             \
            kernel##_8(table + j, rows, values, count, row + j, ##__VA_ARGS__);                    \
        if (width == 1) kernel##_1(table, rows, values, count, row, ##__VA_ARGS__);                \
        else if (j < width) kernel##_4(table + j, rows, values, count, row + j, ##__VA_ARGS__);    \
    } while (0)

APART void sum_any_rows(const double *table, ptrdiff_t width, const uint32_t *rows,
                        const double *values, ptrdiff_t count, double *sums) {
    if (values) BY_BANDS(sum, values, sums);
    else if (width == 12) sum_12(table, rows, NULL, count, sums);
    else BY_BANDS(sum, NULL, sums);
}

APART void add_to_any_rows(double *table, ptrdiff_t width, const uint32_t *rows,
                           const double *values, ptrdiff_t count, const double *change) {
    if (values) BY_BANDS(add, values, change, NULL);
    else BY_BANDS(add, NULL, change, NULL);
}

PG_INLINE void sum_rows(const double *table, ptrdiff_t width, const uint32_t *rows,
                        const double *values, ptrdiff_t count, double *sums) {
    if (!values && width == 4) sum_4(table, rows, NULL, count, sums);
    else if (!values && width == 8) sum_8(table, rows, NULL, count, sums);
    else sum_any_rows(table, width, rows, values, count, sums);
}

PG_INLINE void add_to_rows(double *table, ptrdiff_t width, const uint32_t *rows,
                           const double *values, ptrdiff_t count, const double *change) {
    if (!values && width == 4) add_4(table, rows, NULL, count, change, NULL);
    else if (!values && width == 8) add_8(table, rows, NULL, count, change, NULL);
    else add_to_any_rows(table, width, rows, values, count, change);
}

/* For tilings, whose lists of rows are padded with zeros to whole blocks. */
PG_INLINE double count_equal(const uint32_t *a, const uint32_t *b, ptrdiff_t count) {
    ptrdiff_t k = 0, equal = count;
    do equal -= count_unequal(a + k, b + k);
    while ((k += TILING_BLOCK) < count);
    return (double)equal;
}

#endif
