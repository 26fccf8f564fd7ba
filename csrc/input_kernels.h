/* Long inputs, converted and checked. */
#include "kernels.h"
#include "maths.h"

/* False for NaN too. */
static int are_within(const double *values, ptrdiff_t count, double limit) {
#define MARGIN(bits) (bits_of(limit) - ((bits) & INT64_MAX))
    uint64_t outside = 0;
    ptrdiff_t i = 0;
    if (count >= 4 * WIDE) { /* four vectors at a time, or each would wait for the last */
        longs any = {0};
        for (; i + 4 * WIDE <= count; i += 4 * WIDE) {
            const longs *bits = (const longs *)(values + i);
            any |= (MARGIN(bits[0]) | MARGIN(bits[1])) | (MARGIN(bits[2]) | MARGIN(bits[3]));
        }
        EACH(lane, WIDE) outside |= any[lane];
    }
    for (; i < count; i++) outside |= MARGIN(bits_of(values[i]));
    return !(outside >> 63);
#undef MARGIN
}

/* Before AVX-512 no vector converts these, but those up to 2^51 fit in ROUNDER's low bits. */
PG_INLINE void widen_longs(const int64_t *numbers, ptrdiff_t count, double *restrict out) {
    uint64_t large = 0;
    for (ptrdiff_t i = 0; i < count; i++) {
        uint64_t bits = (uint64_t)numbers[i] + bits_of(ROUNDER);
        double shifted;
        memcpy(&shifted, &bits, sizeof bits);
        out[i] = shifted - ROUNDER;
        large |= (uint64_t)numbers[i];
    }
    for (ptrdiff_t i = 0; large >> 51 && i < count; i++) out[i] = (double)numbers[i];
}

static void widen(const void *numbers, pg_number kind, ptrdiff_t count, double *restrict out) {
    if (kind == PG_FLOAT32)
        for (ptrdiff_t i = 0; i < count; i++) out[i] = ((const float *)numbers)[i];
    else if (kind == PG_INT32)
        for (ptrdiff_t i = 0; i < count; i++) out[i] = ((const int32_t *)numbers)[i];
    else
        widen_longs(numbers, count, out);
}

static void round_to_floats(double *values, ptrdiff_t count) {
    for (ptrdiff_t i = 0; i < count; i++) values[i] = (float)values[i];
}

/* Whether all are whole numbers from 0 to below `size`. */
static int are_indices(const double *values, ptrdiff_t count, double size) {
    uint64_t wrong = 0;
    for (ptrdiff_t i = 0; i < count; i++) {
        double index = (clip(values[i], 0, size - 1) + ROUNDER) - ROUNDER;
        wrong |= bits_of(index - values[i]) << 1;
    }
    return !wrong;
}

/* Each of those times `stride`. */
static void place_rows(const double *indices, ptrdiff_t count, uint32_t stride,
                       uint32_t *restrict rows) {
    for (ptrdiff_t i = 0; i < count; i++)
        rows[i] = (uint32_t)bits_of(indices[i] + ROUNDER) * stride;
}
