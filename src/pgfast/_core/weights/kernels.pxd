# The passes over one run's table. The headers say what each does.

from libc.stdint cimport int64_t, uint8_t, uint32_t


cdef extern from "trace_kernels.h" nogil:
    ctypedef struct List:
        uint32_t* end
        uint8_t* listed

    ctypedef struct Table:
        double* cells
        uint32_t* live
        List list
        uint8_t* marks
        bint mirrored, backwards

    void sum_rows(const double*, Py_ssize_t, const uint32_t*, const double*, Py_ssize_t, double*)
    void add_to_rows(double*, Py_ssize_t, const uint32_t*, const double*, Py_ssize_t, const double*)
    void add_to_live_rows(
        Table*, Py_ssize_t, const uint32_t*, const double*, Py_ssize_t, const double*
    )
    double count_equal(const uint32_t*, const uint32_t*, Py_ssize_t)
    void enlist_all(Table*, const uint32_t*, Py_ssize_t)
    void fold_rows(Table*, Py_ssize_t first, Py_ssize_t count, const double* owed, double keep)
    void fold_vector(double owed, double keep, double* base, double* traces, Py_ssize_t length)


cdef extern from "dense_kernels.h" nogil:
    void add_multiple(double*, double, const double*, Py_ssize_t)
    double dot(const double*, const double*, Py_ssize_t)


cdef extern from "mix_kernels.h" nogil:
    enum:
        FEW_ROWS

    double mix(const double*, Py_ssize_t count, Py_ssize_t length, const double*, double*)
    double mix_and_copy(const double*, Py_ssize_t, Py_ssize_t, const double*, double*, double* copy)
    void mix_onto(const double* base, const double*, Py_ssize_t, Py_ssize_t, const double*, double*)
    void transpose(const double*, Py_ssize_t count, Py_ssize_t length, double*)
    void mix_and_sum(
        const double* base, const double*, Py_ssize_t, Py_ssize_t, const double*, double*,
        const double* next, double* sums
    )


cdef extern from "pages.h" nogil:
    enum:
        PAGE

    void mark_pages(uint8_t* marks, const uint32_t* rows, Py_ssize_t count)
    Py_ssize_t list_rows(
        const double*, Py_ssize_t rows, Py_ssize_t stride, const int64_t*, Py_ssize_t, int64_t*
    )
    void want_huge_pages(void*, size_t bytes, bint wanted)
