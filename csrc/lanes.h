/* The number types that let one text serve a lone run and several runs in vector lanes.
 *
 *            a `real` is            a block of `cells` is
 *   alone    one double             SPAN columns of the run's row
 *   lanes    a double for each run  one column, for each run
 *
 * A row of reals thus lies as [column][run]. `flags` and `cell_flags` are the results of comparing
 * them. Every operation acts on each number alone, so a run's bits depend neither on its company
 * nor on the SIMD level. */
#ifndef PGFAST_LANES_H
#define PGFAST_LANES_H

#include "vectors.h"

#ifdef PG_IN_LANES
enum { LANES = WIDE, SPAN = 1 };
#define CELLS WIDE
#else
enum { LANES = 1, SPAN = NARROW };
#define CELLS NARROW
#endif

typedef double cells VECTOR(8 * CELLS);
typedef int64_t cell_flags VECTOR(8 * CELLS);
typedef uint64_t cell_words VECTOR(8 * CELLS);

/* A bit for each cell that is set. */
PG_INLINE unsigned set_cells(cell_flags test) {
#if CELLS == 8
    return _mm512_movepi64_mask((__m512i)test);
#elif CELLS == 4
    return (unsigned)_mm256_movemask_pd((__m256d)test);
#elif defined(__SSE2__)
    return (unsigned)_mm_movemask_pd((__m128d)test);
#else
    return (unsigned)((test[0] & 1) | (test[1] & 2));
#endif
}

PG_INLINE cells where_cells(cell_flags test, cells yes, cells otherwise) {
#if CELLS == 2 && defined(__SSE2__)
    __asm__("" : "+x"(test)); /* GCC 12 would make this a selection, and crash on some of those */
#endif
    return (cells)(((cell_flags)yes & test) | ((cell_flags)otherwise & ~test));
}

#if CELLS == 8
#define X86(operation) _mm512_##operation##_pd
#elif CELLS == 4
#define X86(operation) _mm256_##operation##_pd
#elif defined(__SSE2__)
#define X86(operation) _mm_##operation##_pd
#endif

#ifdef X86
PG_INLINE cells most_cells(cells a, cells b) { return X86(max)(a, b); }
PG_INLINE cells least_cells(cells a, cells b) { return X86(min)(a, b); }
PG_INLINE cells root_cells(cells x) { return X86(sqrt)(x); }
#else
PG_INLINE cells most_cells(cells a, cells b) { return where_cells(a > b, a, b); }
PG_INLINE cells least_cells(cells a, cells b) { return where_cells(a < b, a, b); }
PG_INLINE cells root_cells(cells x) { return (cells){__builtin_sqrt(x[0]), __builtin_sqrt(x[1])}; }
#endif
PG_INLINE cells size_of_cells(cells x) { return (cells)((cell_flags)x & INT64_MAX); }
PG_INLINE int any_cells(cell_flags test) { return set_cells(test) != 0; }
PG_INLINE int all_cells(cell_flags test) { return set_cells(test) == (1u << CELLS) - 1; }

PG_INLINE double where_one(int64_t test, double yes, double otherwise) {
    return test ? yes : otherwise;
}
PG_INLINE double most_one(double a, double b) { return a > b ? a : b; }
PG_INLINE double least_one(double a, double b) { return a < b ? a : b; }
PG_INLINE double root_one(double x) { return __builtin_sqrt(x); }
PG_INLINE double size_of_one(double x) { return __builtin_fabs(x); }
PG_INLINE int any_one(int64_t test) { return test != 0; }
PG_INLINE int all_one(int64_t test) { return test != 0; }

/* Each of these takes single numbers, cells, or a mixture. */
#define BY_TYPE(x, one, several) \
    _Generic((x), int: one, long: one, long long: one, double: one, default: several)
#define CALL(name, x) BY_TYPE(x, name##_one, name##_cells)
#define LIKE(x, value) ((value) - BY_TYPE(x, 0.0, (cells){0}))
/* The variables keep nested macros from multiplying their text. */
#define OF_ONE(name, x) ({ __auto_type x_ = (x); CALL(name, x_)(x_); })
#define OF_TWO(name, a, b)                                                 \
    ({                                                                     \
        __auto_type a_ = (a);                                              \
        __auto_type b_ = (b);                                              \
        CALL(name, a_ + b_)(LIKE(a_ + b_, a_), LIKE(a_ + b_, b_));         \
    })
#define where(test, yes, otherwise)                                        \
    ({                                                                     \
        __auto_type test_ = (test);                                        \
        CALL(where, test_)(test_, LIKE(test_, yes), LIKE(test_, otherwise)); \
    })
#define most(a, b) OF_TWO(most, a, b)
#define least(a, b) OF_TWO(least, a, b)
#define clip(x, low, high) least(most(x, low), high)
#define root(x) OF_ONE(root, x)
#define size_of(x) OF_ONE(size_of, x)
#define any(test) OF_ONE(any, test)
#define all(test) OF_ONE(all, test)
#define no(test) ((test) == 0)

#ifdef PG_IN_LANES
typedef cells real;
typedef cell_flags flags;
typedef cell_flags whole;
typedef cell_words word;
typedef float singles VECTOR(4 * LANES);
#define lane(x, run) ((x)[run])
#define runs_of(test) set_cells(test)
#define in_any_column(test) (test)
#define in_every_column(test) (test)
#if CELLS == 4 /* GCC would widen it in halves */
#define single(x) ((real)_mm256_cvtps_pd(_mm256_cvtpd_ps(x)))
#else
#define single(x) __builtin_convertvector(__builtin_convertvector(x, singles), real)
#endif
#define blocks_for(columns) (columns)
#define first_block(brief, block) (block)
#define end_block(brief, block) (block)
/* A block is one column, so a loop over a part's blocks meets no other part's columns. */
#define within(own, value, otherwise) fill(value)
#else
typedef double real;
typedef int64_t flags;
typedef int64_t whole;
typedef uint64_t word;
#define lane(x, run) ((void)(run), (x))
#define runs_of(test) ((unsigned)((test) != 0))
#define in_any_column(test) ((flags)any_cells(test))
#define in_every_column(test) ((cell_flags){0} - (flags)((test) != 0))
#define single(x) ((double)(float)(x))
#define blocks_for(columns) ((((size_t)(columns) + ROW_BLOCK - 1) & -(size_t)ROW_BLOCK) / SPAN)
#define first_block(brief, block) ((brief) ? 0 : (block))
#define end_block(brief, block) ((brief) ? ROW_BLOCK / SPAN : (block))
#define within(own, value, otherwise) where_cells(own, fill(value), otherwise)
#endif

#define spread(x) ((double)(x) - (real){0})
#define fill(x) ((x) - (cells){0})
#define blocks(row) ((cells *)(row))
#define numbers(row) ((double *)(row))
#define everywhere(test) (spread(test) != 0)

/* The flags of the runs whose bits are set. */
PG_INLINE flags flags_of(unsigned runs) {
    whole bits;
    EACH(run, LANES) ((int64_t *)&bits)[run] = 1 << run;
    return (bits & (int64_t)runs) != 0;
}

PG_INLINE real round_down(real x) {
    EACH(run, LANES) numbers(&x)[run] = __builtin_floor(lane(x, run));
    return x;
}

/* For each run, its own column of a row. */
PG_INLINE real column_at(const real *row, real column) {
    real picked;
    EACH(run, LANES) numbers(&picked)[run] = lane(row[(ptrdiff_t)lane(column, run)], run);
    return picked;
}

PG_INLINE void copy_blocks(real *to, const real *source) {
    EACH(b, DENSE_BLOCK / SPAN) blocks(to)[b] = blocks(source)[b];
}

/* Work on a table is done a run at a time, with vectors along the run's row. These turn rows of
 * `width` columns between [column][run] and [run][column], which for a lone run are the same. */
#ifdef PG_IN_LANES
#define row_of_run(row, by_run, width, run) ((by_run) + (run) * (width))

PG_INLINE void to_lanes(const double *by_run, ptrdiff_t width, real *row) {
    for (ptrdiff_t j = 0; j < width; j += NARROW) {
        real turned[NARROW]; /* so that each real is stored whole, as it will be loaded */
        EACH(part, LANES / NARROW)
            turn(by_run + part * NARROW * width + j, width, numbers(turned) + part * NARROW, LANES);
        EACH(i, NARROW) row[j + i] = turned[i];
    }
}

PG_INLINE void to_runs(const real *row, ptrdiff_t width, double *by_run) {
    for (ptrdiff_t j = 0; j < width; j += NARROW)
        EACH(part, LANES / NARROW)
            turn(numbers(row + j) + part * NARROW, LANES,
                 by_run + part * NARROW * width + j, width);
}
#else
#define row_of_run(row, by_run, width, run) (row)
#define to_lanes(by_run, width, row) ((void)0)
#define to_runs(row, width, by_run) ((void)0)
#endif

#endif
