/* Vectors as wide as the SIMD level has them. Wider ones would be split through memory. */
#ifndef PGFAST_VECTORS_H
#define PGFAST_VECTORS_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __SSE2__
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
#define WIDE 8
#define NARROW 4
#elif defined(__AVX2__)
#define WIDE 4
#define NARROW 4
#else
#define WIDE 2
#define NARROW 2
#endif

#define PG_INLINE static inline __attribute__((always_inline))
#define VECTOR(bytes) __attribute__((vector_size(bytes), aligned(4)))
typedef double wide VECTOR(8 * WIDE);
typedef double narrow VECTOR(8 * NARROW); /* never wider than a block of a row */
typedef uint64_t longs VECTOR(8 * WIDE);
typedef int64_t narrow_mask VECTOR(8 * NARROW);
typedef uint32_t words VECTOR(8 * WIDE);
typedef int32_t signed_words VECTOR(8 * WIDE);
#define WORDS (2 * WIDE)

#define AT(type, pointer) (*(type *)(pointer))
/* A loop of constant length, unrolled so that the arrays it indexes can be registers. */
#define EACH(i, count) _Pragma("GCC unroll 16") for (int i = 0; i < (count); i++)
/* The same pointer, but the compiler cannot tell. It then addresses a load and a store each in one
 * instruction, where it would work out their common address in a third. */
#define UNRELATED(pointer) ({ __auto_type copy_ = (pointer); __asm__("" : "+r"(copy_)); copy_; })
#define ROLLED _Pragma("GCC unroll 1")
/* Keeps a general case's registers and stack frame out of the common case beside it. */
#define APART static __attribute__((noinline, unused))

#define ROW_BLOCK 4     /* a row of weights is padded to a multiple of this */
#define DENSE_BLOCK 8   /* and the tables of a dense feature map to a multiple of this */
#define TILING_BLOCK 16 /* and those of a tiling to a multiple of this */
#define TILING_VECTORS (TILING_BLOCK / WORDS)

PG_INLINE uint64_t bits_of(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

PG_INLINE int any_narrow(narrow_mask mask) {
#if NARROW == 4
    return _mm256_movemask_pd((__m256d)mask) != 0;
#else
    return (mask[0] | mask[1]) != 0;
#endif
}

/* Transposes a square of NARROW by NARROW numbers. */
PG_INLINE void turn(const double *from, ptrdiff_t from_pitch, double *to, ptrdiff_t to_pitch) {
    narrow line[NARROW];
    EACH(i, NARROW) line[i] = AT(narrow, from + i * from_pitch);
#if NARROW == 4
    narrow pairs[4];
    EACH(i, 2) {
        pairs[2 * i] = _mm256_unpacklo_pd(line[2 * i], line[2 * i + 1]);
        pairs[2 * i + 1] = _mm256_unpackhi_pd(line[2 * i], line[2 * i + 1]);
    }
    EACH(i, 2) {
        AT(narrow, to + i * to_pitch) = _mm256_permute2f128_pd(pairs[i], pairs[i + 2], 0x20);
        AT(narrow, to + (i + 2) * to_pitch) = _mm256_permute2f128_pd(pairs[i], pairs[i + 2], 0x31);
    }
#else
    EACH(i, 2) AT(narrow, to + i * to_pitch) = (narrow){line[0][i], line[1][i]};
#endif
}

/* In how many places two blocks of tilings differ. */
PG_INLINE ptrdiff_t count_unequal(const uint32_t *a, const uint32_t *b) {
#if WIDE == 8
    __mmask16 unequal = _mm512_cmpneq_epi32_mask((__m512i)AT(words, a), (__m512i)AT(words, b));
    return __builtin_popcount(unequal);
#elif WIDE == 4
    __m256i equal = _mm256_packs_epi32((__m256i)(AT(words, a) == AT(words, b)),
                                       (__m256i)(AT(words, a + 8) == AT(words, b + 8)));
    return (unsigned)__builtin_popcount(~(unsigned)_mm256_movemask_epi8(equal)) / 2;
#else
    signed_words equal = {0};
    EACH(v, TILING_VECTORS) equal -= AT(words, a + v * WORDS) == AT(words, b + v * WORDS);
    return TILING_BLOCK - (equal[0] + equal[1] + equal[2] + equal[3]);
#endif
}

/* sum + addend in the lanes where value > edges. */
PG_INLINE words add_if_above(words sum, uint32_t addend, int32_t value, signed_words edges) {
#if WIDE == 8
    __mmask16 above = _mm512_cmpgt_epi32_mask(_mm512_set1_epi32(value), (__m512i)edges);
    return (words)_mm512_mask_add_epi32((__m512i)sum, above, (__m512i)sum,
                                        _mm512_set1_epi32((int)addend));
#else
    return sum + ((words)(value > edges) & addend);
#endif
}

/* The products of the low 32 bits of each lane. */
PG_INLINE longs low_product(longs a, longs b) {
#if WIDE == 8
    return (longs)_mm512_mul_epu32((__m512i)a, (__m512i)b);
#elif WIDE == 4
    return (longs)_mm256_mul_epu32((__m256i)a, (__m256i)b);
#elif defined(__SSE2__)
    return (longs)_mm_mul_epu32((__m128i)a, (__m128i)b);
#else
    return (a & UINT32_MAX) * (b & UINT32_MAX);
#endif
}

/* The high 32 bits of each lane of a, then of b. */
PG_INLINE words high_halves(longs a, longs b) {
#if WIDE == 8
    __m512i odd = _mm512_set_epi32(31, 29, 27, 25, 23, 21, 19, 17, 15, 13, 11, 9, 7, 5, 3, 1);
    return (words)_mm512_permutex2var_epi32((__m512i)a, odd, (__m512i)b);
#elif WIDE == 4
    __m256 odd = _mm256_shuffle_ps((__m256)a, (__m256)b, 0xdd);
    return (words)_mm256_permute4x64_pd((__m256d)odd, 0xd8);
#else
    words halves;
    EACH(i, WIDE) {
        halves[i] = ((words)a)[2 * i + 1];
        halves[WIDE + i] = ((words)b)[2 * i + 1];
    }
    return halves;
#endif
}

/* Whether any lane is further than `limit` from 0. */
PG_INLINE int exceeds(wide x, double limit) {
    wide size = (wide)((longs)x & INT64_MAX);
#if WIDE == 8
    return _mm512_cmp_pd_mask(size, _mm512_set1_pd(limit), _CMP_GT_OQ) != 0;
#else
    return any_narrow(size > limit);
#endif
}

/* Each lane clipped to within `limit` of 0. */
PG_INLINE wide bound(wide x, double limit) {
#if WIDE == 8
    return _mm512_range_pd(x, _mm512_set1_pd(limit), 2); /* the smaller magnitude, with x's sign */
#elif WIDE == 4
    return _mm256_min_pd(_mm256_max_pd(x, _mm256_set1_pd(-limit)), _mm256_set1_pd(limit));
#else
    longs inside = (longs)((x > -limit) & (x < limit));
    return (wide)(((longs)x & inside) | ((((longs)x & 1ull << 63) | bits_of(limit)) & ~inside));
#endif
}

/* Numbers to pick from by index. A few of them, FEW at most, can be picked from in registers. */
typedef struct {
    const double *numbers;
    wide low, high;
} palette;

#define FEW (WIDE == 2 ? 0 : 2 * WIDE)

/* The numbers must be padded to a block. They are loaded one by one, as they were stored: a vector
 * load would wait for those stores to retire. */
PG_INLINE palette palette_of(const double *numbers, int vectors) {
    palette result = {.numbers = numbers};
    const volatile double *fresh = numbers;
    if (vectors > 0) EACH(i, WIDE) result.low[i] = fresh[i];
    if (vectors > 1) EACH(i, WIDE) result.high[i] = fresh[WIDE + i];
    return result;
}

/* An index i is given as the places of its number's two halves, 2i and 2i + 1. */
PG_INLINE wide pick(const palette *from, int vectors, const uint32_t *halves) {
    wide picked = {0};
#if WIDE == 8
    __m512i places = (__m512i)AT(words, halves);
    if (vectors) return (wide)_mm512_permutex2var_ps((__m512)from->low, places, (__m512)from->high);
#elif WIDE == 4
    __m256i places = (__m256i)AT(words, halves);
    wide low = (wide)_mm256_permutevar8x32_ps((__m256)from->low, places);
    if (vectors == 1) return low;
    wide high = (wide)_mm256_permutevar8x32_ps((__m256)from->high, places);
    if (vectors) return _mm256_blendv_pd(low, high, (wide)_mm256_slli_epi32(places, 28));
#else
    (void)vectors;
#endif
    EACH(i, WIDE) picked[i] = from->numbers[halves[2 * i] / 2];
    return picked;
}

#endif
