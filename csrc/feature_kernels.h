/* From an observation to its features. */
#include "dense_kernels.h"
#include "kernels.h"
#include "maths.h"
#include "tile_kernels.h"

/* Any input, with the same result for one that is in range. */
APART void tile_carefully(const pg_grid *grid, const double *input, uint32_t stride,
                          uint32_t *rows) {
    for (ptrdiff_t first = 0; first < grid->tilings; first += TILING_BLOCK)
        tile_blocks(grid, input, stride, rows, first, 1, 1);
}

static void tile(const pg_grid *grid, const double *input, uint32_t stride, uint32_t *rows) {
    if (!tile_by_table(grid, input, stride, rows)) tile_carefully(grid, input, stride, rows);
}

/* The hash is kept in the low halves of 64-bit lanes, where the rounded doubles leave it. */
PG_INLINE void hash_with(const pg_lattice *shared, const palette inputs, uint32_t stride,
                         uint32_t *rows, int vectors, int bounded) {
    const pg_lattice lattice = *shared;
    for (ptrdiff_t first = 0; first < lattice.padded; first += TILING_BLOCK) {
        longs hash[TILING_BLOCK / WIDE] = {0};
        for (ptrdiff_t j = 0; j < lattice.depth; j++) {
            longs multiplier = lattice.multipliers[j] + (longs){0};
            EACH(v, TILING_BLOCK / WIDE) {
                ptrdiff_t at = j * lattice.padded + first + v * WIDE;
                wide place = pick(&inputs, vectors, lattice.inputs + 2 * at);
                place = place * AT(wide, lattice.scales + at) + AT(wide, lattice.offsets + at);
                if (bounded) place = bound(place, 0x1p50);
                hash[v] += low_product((longs)(place + ROUNDER), multiplier);
            }
        }
        EACH(v, TILING_VECTORS) {
            const uint64_t *counts = lattice.row_counts + first + v * WORDS;
            words row = high_halves(low_product(hash[2 * v], AT(longs, counts)),
                                    low_product(hash[2 * v + 1], AT(longs, counts + WIDE)));
            AT(words, rows + first + v * WORDS) =
                (AT(words, lattice.first_rows + first + v * WORDS) + row) * stride;
        }
    }
}

APART void hash_any(const pg_lattice *lattice, const double *input, uint32_t stride,
                    uint32_t *rows) {
    hash_with(lattice, palette_of(input, 0), stride, rows, 0, 1);
}

/* Modest inputs that fit in so many vectors. Returns 0 for any others. */
PG_INLINE int hash_few(const pg_lattice *lattice, const double *input, uint32_t stride,
                       uint32_t *rows, int vectors) {
    if (!FEW || lattice->input_count > vectors * WIDE) return 0;
    palette inputs = palette_of(input, vectors);
    if (exceeds(inputs.low, lattice->modest)) return 0;
    if (vectors > 1 && exceeds(inputs.high, lattice->modest)) return 0;
    hash_with(lattice, inputs, stride, rows, vectors, 0);
    return 1;
}

static void hash_tiles(const pg_lattice *lattice, const double *input, uint32_t stride,
                       uint32_t *rows) {
    if (!hash_few(lattice, input, stride, rows, 1) && !hash_few(lattice, input, stride, rows, 2))
        hash_any(lattice, input, stride, rows);
}

/* The cosines and sines of some angles. */
typedef struct {
    double *cosines, *sines;
} Turns;

/* Every sum of one multiple of each input's angle, from `first` to before `end`, with the last
 * input's changing fastest. `multiples` has a row of `pitch` inputs for each factor from 0 up. */
PG_INLINE void add_angles(Turns multiples, ptrdiff_t pitch, ptrdiff_t factors, ptrdiff_t first,
                          ptrdiff_t end, Turns sums) {
    if (first == end) {
        sums.cosines[0] = 1, sums.sines[0] = 0;
        return;
    }
    ptrdiff_t d = end - 1, count = factors;
    for (ptrdiff_t k = 0; k < factors; k += NARROW) { /* stored whole, as they will be loaded */
        narrow cosines, sines;
        EACH(i, NARROW) {
            cosines[i] = multiples.cosines[(k + i) * pitch + d];
            sines[i] = multiples.sines[(k + i) * pitch + d];
        }
        AT(narrow, sums.cosines + k) = cosines, AT(narrow, sums.sines + k) = sines;
    }
    for (; d-- > first; count *= factors)
        for (ptrdiff_t k = 1; k < factors; k++) {
            double cosine = multiples.cosines[k * pitch + d], sine = multiples.sines[k * pitch + d];
            for (ptrdiff_t j = 0; j < count; j += NARROW) {
                narrow cosines = AT(narrow, sums.cosines + j), sines = AT(narrow, sums.sines + j);
                AT(narrow, sums.cosines + k * count + j) = cosine * cosines - sine * sines;
                AT(narrow, sums.sines + k * count + j) = sine * cosines + cosine * sines;
            }
        }
}

/* One sine and cosine an input give all the features, by cos(a + b) = cos a cos b - sin a sin b.
 * Writes up to a block past the last feature. */
static void fourier(const pg_waves *shared, const double *input, double *scratch,
                    double *restrict x) {
    const pg_waves waves = *shared;
    ptrdiff_t pitch = waves.pitch, inner = waves.inner, outer = waves.outer;
    Turns multiples = {scratch, scratch + waves.room};
    for (ptrdiff_t d = 0; d < waves.inputs; d += NARROW) {
        cells point, cosine, sine;
        /* One by one, as they were stored: a vector load would wait for them to retire. */
        EACH(i, NARROW) point[i] = ((const volatile double *)input)[d + i];
        point = clip((point - AT(cells, waves.low + d)) * AT(cells, waves.scale + d), 0, 1);
        pg_sincos(0x1.921fb54442d18p+1 * point, &sine, &cosine);
        cells cosines = cosine, sines = sine;
        AT(cells, multiples.cosines + d) = fill(1), AT(cells, multiples.sines + d) = fill(0);
        for (ptrdiff_t k = 1; k < waves.factors; k++) {
            AT(cells, multiples.cosines + k * pitch + d) = cosines;
            AT(cells, multiples.sines + k * pitch + d) = sines;
            cells next = cosine * cosines - sine * sines;
            sines = sine * cosines + cosine * sines, cosines = next;
        }
    }
    double *cosines = scratch + 2 * waves.room, *sines = cosines + waves.room;
    double *outer_cosines = sines + waves.room;
    double *outer_sines = sines + 2 * waves.room;
    add_angles(multiples, pitch, waves.factors, waves.inputs / 2, waves.inputs,
               (Turns){cosines, sines});
    add_angles(multiples, pitch, waves.factors, 0, waves.inputs / 2,
               (Turns){outer_cosines, outer_sines});
    /* The inner angles stay in registers, a stretch at a time. Backwards, so that what the last
     * vector writes past the end of one outer angle's features is written over. */
    for (ptrdiff_t first = 0; first < outer; first += 16) {
        ptrdiff_t j = (inner + WIDE - 1) & -WIDE, end = first + 16 < outer ? first + 16 : outer;
#define STRETCH(vectors)                                                                      \
    {                                                                                         \
        wide cosine[vectors], sine[vectors];                                                  \
        j -= vectors * WIDE;                                                                  \
        EACH(v, vectors) cosine[v] = AT(wide, cosines + j + v * WIDE);                        \
        EACH(v, vectors) sine[v] = AT(wide, sines + j + v * WIDE);                            \
        for (ptrdiff_t i = first; i < end; i++)                                               \
            EACH(v, vectors) AT(wide, x + i * inner + j + v * WIDE) =                         \
                outer_cosines[i] * cosine[v] - outer_sines[i] * sine[v];                      \
    }
        while (j % (4 * WIDE)) STRETCH(1)
        while (j) STRETCH(4)
#undef STRETCH
    }
}

/* The exponents of so many blocks of bumps, from bump `first` on. */
PG_INLINE void exponents(const pg_bumps *bumps, const double *input, double *restrict x,
                         ptrdiff_t first, int blocks, int alike) {
    ptrdiff_t inputs = bumps->inputs;
    wide squares[4] = {0};
    for (ptrdiff_t d = 0; d < inputs; d++)
        EACH(v, blocks * PARTS) {
            ptrdiff_t at = (first + v / PARTS * DENSE_BLOCK) * inputs + d * DENSE_BLOCK;
            at += v % PARTS * WIDE;
            wide gap = input[d] - AT(wide, bumps->centers + at);
            if (alike) gap *= bumps->sharpness[d * DENSE_BLOCK];
            else gap *= AT(wide, bumps->sharpness + at);
            squares[v] += gap * gap;
        }
    EACH(v, blocks * PARTS) AT(wide, x + first + v * WIDE) = -0.5 * squares[v];
}

static void radial(const pg_bumps *bumps, const double *input, double *restrict x) {
    ptrdiff_t i = 0, padded = bumps->padded;
    for (; i + 4 * WIDE <= padded; i += 4 * WIDE)
        if (bumps->alike) exponents(bumps, input, x, i, 4 / PARTS, 1);
        else exponents(bumps, input, x, i, 4 / PARTS, 0);
    for (; i < padded; i += DENSE_BLOCK) exponents(bumps, input, x, i, 1, 0);
    for (i = 0; i < (padded & -DENSE_BLOCK); i++) x[i] = pg_exp(x[i]);
}

/* A sine wave's stand-in is two parabolas a turn: as smooth to first order, and much cheaper. */
static void ripple(const double *slopes, const double *inputs, ptrdiff_t input_count,
                   ptrdiff_t count, double height, double *restrict x) {
    for (ptrdiff_t j = 0; j < count; j++) x[j] = 0;
    for (ptrdiff_t i = 0; i < input_count; i++)
        for (ptrdiff_t j = 0; j < count; j++) x[j] += inputs[i] * slopes[i * count + j];
    for (ptrdiff_t j = 0; j < count; j++) {
        double turn = x[j] - ((x[j] + ROUNDER) - ROUNDER);
        x[j] = height * turn * (8 - 16 * fabs(turn));
    }
}
