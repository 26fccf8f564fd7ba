/* The primitives of the feature maps and of long inputs. kernels.c is compiled once for each SIMD
 * level, and every level does the same arithmetic in the same order, so all give the same bits. */
#ifndef PGFAST_KERNELS_H
#define PGFAST_KERNELS_H

#include <stddef.h>
#include <stdint.h>

typedef enum { PG_FLOAT32, PG_INT32, PG_INT64 } pg_number;

/* In every tiling an input lies in one of two neighbouring tiles, so a comparison serves where each
 * tiling would need a division. */
typedef struct {
    uint32_t start;  /* the feature of the first of those tiles, in the first tiling */
    uint32_t onward; /* from its features to the other's */
    int32_t within;  /* quanta into it */
} pg_place;

/* One input of a grid of tilings. The range is cut into quanta, `tilings` of them to a tile. */
typedef struct {
    double low, scale, quanta;
    double period;         /* 0 unless the input wraps */
    uint32_t stride;       /* features from one tile to the next along this input */
    uint32_t last_tile;
    uint32_t turn;         /* features in a full turn of a wrapped input */
    const int32_t *edges;  /* per tiling, the last quantum that stays in its tile */
    double tabled;         /* how many quanta have their `places` worked out: all, or none */
    const pg_place *places;
} pg_axis;

typedef struct {
    ptrdiff_t tilings;
    const uint32_t *used; /* per tiling, all bits set; none in the padding */
    const pg_axis *axes, *end;
} pg_grid;

/* Hashed tilings. The first three tables are (depth, padded). */
typedef struct {
    ptrdiff_t input_count, depth, padded;
    double modest;          /* inputs up to this size need no bound */
    const uint32_t *inputs; /* as `pick` takes them */
    const double *scales, *offsets;
    const uint64_t *multipliers, *row_counts;
    const uint32_t *first_rows;
} pg_lattice;

/* A Fourier basis as cos(a + b), with a among `outer` angles and b among `inner` ones.
 * Each input's angle has `factors` multiples. `low` and `scale` are padded to `pitch` inputs, and
 * the scratch is six tables of `room` numbers. */
typedef struct {
    ptrdiff_t inputs, pitch, factors, inner, outer, room;
    const double *low, *scale;
} pg_waves;

/* Radial basis functions. Both tables are (blocks, inputs, DENSE_BLOCK). */
typedef struct {
    ptrdiff_t inputs, padded;
    int alike; /* all have the same widths, so the first one's sharpness serves all */
    const double *centers, *sharpness;
} pg_bumps;

/* What one pass over long vectors does besides their dot products with x. NULL leaves one out. */
typedef struct {
    const double *x;
    ptrdiff_t length;
    const double *old;    /* each vector first gains this times its factor */
    const double *before; /* its dot product with x goes to `overlap` */
    double *copy;         /* takes x, and may be `old`. It needs a `before` */
    int backwards;        /* changes only what the cache holds afterwards */
    double overlap;
    double squares;       /* with a `copy`: no less than the square of any number in x */
} pg_pass;

typedef struct {
    const char *level;

    /* Feature maps. `rows` receives each active feature's index times `stride`, then zeros up to
     * a whole block, which `count_equal` relies on. */
    void (*tile)(const pg_grid *, const double *input, uint32_t stride, uint32_t *rows);
    void (*hash_tiles)(const pg_lattice *, const double *input, uint32_t stride, uint32_t *rows);
    void (*fourier)(const pg_waves *, const double *input, double *scratch, double *x);
    void (*radial)(const pg_bumps *, const double *input, double *x);
    /* `count` waves, whose phases in turns are the inputs times a matrix of slopes. */
    void (*ripple)(const double *slopes, const double *inputs, ptrdiff_t input_count,
                   ptrdiff_t count, double height, double *x);

    /* The dot products of x with `count` vectors that lie `stride` apart. */
    void (*pass_over)(pg_pass *, double *vectors, ptrdiff_t stride, ptrdiff_t count,
                      const double *factors, double *sums);
    double (*dot)(const double *a, const double *b, ptrdiff_t length);
    void (*scale)(const double *values, double factor, ptrdiff_t length, double *out);
    void (*add_scaled)(double *out, double factor, const double *values, ptrdiff_t length);
    /* out += a'b, over `depth` rows of each. If a is b, only the upper triangle is sure to be. */
    void (*add_products)(double *out, const double *a, ptrdiff_t a_stride, const double *b,
                         ptrdiff_t stride, ptrdiff_t depth);
    /* Turns the upper triangle of a square matrix U'U into Cholesky's U, with the reciprocals of
     * its diagonal. A row with no positive pivot becomes 0, and so does its part of a solution. */
    void (*factorise)(double *matrix, ptrdiff_t stride);

    /* exp of each allowed sum less the greatest, or `floor` if that is more. */
    void (*shifted_odds)(const double *sums, const double *allowed, ptrdiff_t count, double floor,
                         double *odds);

    /* Long inputs. */
    void (*widen)(const void *numbers, pg_number kind, ptrdiff_t count, double *out);
    void (*round_to_floats)(double *values, ptrdiff_t count);
    int (*are_within)(const double *values, ptrdiff_t count, double limit);
    int (*are_indices)(const double *values, ptrdiff_t count, double size);
    void (*place_rows)(const double *indices, ptrdiff_t count, uint32_t stride, uint32_t *rows);
} pg_kernels;

/* The best level that the CPU has, up to the one named `cap`; NULL if there is no such name. */
const pg_kernels *pg_choose_kernels(const char *cap);

#endif
