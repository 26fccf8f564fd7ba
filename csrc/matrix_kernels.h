/* Least squares. A matrix lies row by row, and its stride is a multiple of DENSE_BLOCK. Every sum
 * runs down a column in order, so the width of a vector changes no bit. */
#include <math.h>

#include "vectors.h"

#define PANEL 4 /* rows of a product that are summed at once */

/* PANEL rows of out += sign a'b, in so many vectors from column j on. */
PG_INLINE void add_tile(double *out, int sign, const double *a, ptrdiff_t a_stride, const double *b,
                        ptrdiff_t stride, ptrdiff_t depth, ptrdiff_t j, int vectors) {
    wide sums[PANEL][4];
    EACH(i, PANEL) EACH(v, vectors) sums[i][v] = AT(wide, out + i * stride + j + v * WIDE);
    for (ptrdiff_t k = 0; k < depth; k++)
        EACH(i, PANEL) EACH(v, vectors) {
            wide product = a[k * a_stride + i] * AT(wide, b + k * stride + j + v * WIDE);
            sums[i][v] = sign > 0 ? sums[i][v] + product : sums[i][v] - product;
        }
    EACH(i, PANEL) EACH(v, vectors) AT(wide, out + i * stride + j + v * WIDE) = sums[i][v];
}

/* The same from the block that holds column `first`, in tiles as wide as the registers allow. */
PG_INLINE void add_panel(double *out, int sign, const double *a, ptrdiff_t a_stride,
                         const double *b, ptrdiff_t stride, ptrdiff_t depth, ptrdiff_t first) {
    ptrdiff_t j = first & -DENSE_BLOCK;
    for (int vectors = WIDE == 8 ? 4 : 2; j + vectors * WIDE <= stride; j += vectors * WIDE)
        add_tile(out, sign, a, a_stride, b, stride, depth, j, vectors);
    for (; WIDE == 8 && j < stride; j += WIDE)
        add_tile(out, sign, a, a_stride, b, stride, depth, j, 1);
}

static void add_products(double *out, const double *a, ptrdiff_t a_stride, const double *b,
                         ptrdiff_t stride, ptrdiff_t depth) {
    for (ptrdiff_t i = 0; i < a_stride; i += PANEL)
        add_panel(out + i * stride, 1, a + i, a_stride, b, stride, depth, a == b ? i : 0);
}

static void add_scaled(double *restrict out, double factor, const double *restrict values,
                       ptrdiff_t length) {
    for (ptrdiff_t i = 0; i < length; i++) out[i] += factor * values[i];
}

static void scale(const double *values, double factor, ptrdiff_t length, double *out) {
    for (ptrdiff_t i = 0; i < length; i++) out[i] = factor * values[i];
}

static void factorise(double *matrix, ptrdiff_t stride) {
    for (ptrdiff_t top = 0; top < stride; top += PANEL) {
        add_panel(matrix + top * stride, -1, matrix + top, stride, matrix, stride, top, top);
        for (ptrdiff_t i = top; i < top + PANEL; i++) {
            double *row = matrix + i * stride;
            for (const double *above = matrix + top * stride; above < row; above += stride)
                add_scaled(row + i, -above[i], above + i, stride - i);
            double inverse = row[i] > 1e-280 ? 1 / sqrt(row[i]) : 0;
            for (ptrdiff_t j = i & -DENSE_BLOCK; j < i; j++) row[j] = 0;
            scale(row + i, inverse, stride - i, row + i);
            row[i] = inverse;
        }
    }
}
