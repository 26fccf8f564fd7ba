from libc.stdint cimport int32_t, uint32_t, uint64_t

from pgfast._core.numbers cimport DENSE_BLOCK


# kernels.h says what each of these is.
cdef extern from "kernels.h" nogil:
    ctypedef enum Number "pg_number":
        FLOAT32 "PG_FLOAT32"
        INT32 "PG_INT32"
        INT64 "PG_INT64"

    ctypedef struct Place "pg_place":
        pass

    ctypedef struct Axis "pg_axis":
        double low, scale, quanta, period
        uint32_t stride, last_tile, turn
        const int32_t* edges
        double tabled
        const Place* places

    ctypedef struct Grid "pg_grid":
        Py_ssize_t tilings
        const uint32_t* used
        const Axis* axes
        const Axis* end

    ctypedef struct Lattice "pg_lattice":
        Py_ssize_t input_count, depth, padded
        double modest
        const uint32_t* inputs
        const double* scales
        const double* offsets
        const uint64_t* multipliers
        const uint64_t* row_counts
        const uint32_t* first_rows

    ctypedef struct Waves "pg_waves":
        Py_ssize_t inputs, pitch, factors, inner, outer, room
        const double* low
        const double* scale

    ctypedef struct Bumps "pg_bumps":
        Py_ssize_t inputs, padded
        bint alike
        const double* centers
        const double* sharpness

    ctypedef struct Pass "pg_pass":
        const double* x
        Py_ssize_t length
        const double* old
        const double* before
        double* copy
        bint backwards
        double overlap, squares

    ctypedef struct Kernels "pg_kernels":
        const char* level
        void (*tile)(const Grid*, const double*, uint32_t, uint32_t*) noexcept nogil
        void (*hash_tiles)(const Lattice*, const double*, uint32_t, uint32_t*) noexcept nogil
        void (*fourier)(const Waves*, const double*, double*, double*) noexcept nogil
        void (*radial)(const Bumps*, const double*, double*) noexcept nogil
        void (*ripple)(
            const double*, const double*, Py_ssize_t, Py_ssize_t, double, double*
        ) noexcept nogil
        void (*pass_over)(
            Pass*, double*, Py_ssize_t, Py_ssize_t, const double*, double*
        ) noexcept nogil
        double (*dot)(const double*, const double*, Py_ssize_t) noexcept nogil
        void (*scale)(const double*, double, Py_ssize_t, double*) noexcept nogil
        void (*add_scaled)(double*, double, const double*, Py_ssize_t) noexcept nogil
        void (*add_products)(
            double*, const double*, Py_ssize_t, const double*, Py_ssize_t, Py_ssize_t
        ) noexcept nogil
        void (*factorise)(double*, Py_ssize_t) noexcept nogil
        void (*shifted_odds)(
            const double*, const double*, Py_ssize_t, double, double*
        ) noexcept nogil
        void (*widen)(const void*, Number, Py_ssize_t, double*) noexcept nogil
        void (*round_to_floats)(double*, Py_ssize_t) noexcept nogil
        bint (*are_indices)(const double*, Py_ssize_t, double) noexcept nogil
        void (*place_rows)(const double*, Py_ssize_t, uint32_t, uint32_t*) noexcept nogil
        bint (*are_within)(const double*, Py_ssize_t, double) noexcept nogil

    const Kernels* choose_kernels "pg_choose_kernels"(const char* cap)


cdef Kernels kernels


cdef inline double dot(const double* a, const double* b, Py_ssize_t length) noexcept nogil:
    cdef double product = 0
    cdef Py_ssize_t i
    if length >= DENSE_BLOCK:
        return kernels.dot(a, b, length)
    for i in range(length):
        product += a[i] * b[i]
    return product


cdef inline void dots(
    const double* x, Py_ssize_t length, double* vectors, Py_ssize_t stride, Py_ssize_t count,
    double* sums
) noexcept nogil:
    """The dot products of x with `count` vectors that lie `stride` apart."""
    cdef Pass work = Pass(x, length, NULL, NULL, NULL, False, 0, 0)
    kernels.pass_over(&work, vectors, stride, count, NULL, sums)
