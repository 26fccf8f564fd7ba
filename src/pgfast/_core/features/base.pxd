from libc.stdint cimport int64_t, uint32_t

from pgfast._core.memory cimport Arena
from pgfast._core.simd cimport Grid


cdef enum Form:
    SPARSE  # a few rows, all with the value 1 if there are no values
    DENSE  # a value for every feature
    PER_ACTION  # a matrix with a row for each action


cdef enum:
    SHORT_ROW = 12  # of such a matrix


cdef struct Vector:  # an observation and its features x
    void* map  # the FeatureMap; runs in lanes each have their own
    const double* scaling  # the inputs' means and units, if its learner measures them
    double* input  # the observation as flat numbers
    Py_ssize_t length
    bint paired  # the input is indices followed by as many values

    Py_ssize_t count  # of active features, or of a matrix's rows
    uint32_t* rows  # each active feature's index times `stride`
    double* values
    uint32_t stride  # set by the weights: from one feature's row to the next
    const double* table  # and where the rows lie, only so that they can be fetched early
    bint may_repeat  # and whether they can do without merging a feature that is listed twice
    bint repeats  # it is unmerged, so `square` is inexact and it cannot be an overlap's `latest`

    double* scratch  # the feature map's own
    uint32_t stamp, merged  # of a table in the scratch, and how many entries that has
    Py_ssize_t capacity  # the longest input that there is room for
    void* block


cdef class FeatureMap:
    cdef readonly Py_ssize_t size
    cdef readonly Py_ssize_t inputs  # 0 if it varies
    cdef Form form
    cdef Py_ssize_t active, scratch
    cdef bint has_tilings  # each place in `rows` has features of its own, all with the value 1
    cdef bint any_unit  # the features are the user's own numbers
    cdef bint is_identity  # and any array of them within `largest_input` is usable as it is
    cdef readonly bint is_measured  # it wants each learner to measure the inputs' scaling
    cdef const Grid* grid  # if it is a grid of tilings, which a step encodes without a call
    cdef bint has_values  # though it is sparse, with a fixed number of active features
    cdef bint is_slow  # computing its features takes longer than fetching them from main memory
    cdef bint has_repeats  # an observation may list a feature twice
    cdef double largest_input  # DBL_MAX only if `encode` is safe for any numbers at all
    cdef Arena arena

    cdef void take_shape(self, FeatureMap inner) noexcept
    cdef int copy(self, obs, Vector* x, str name) except -1
    cdef int refuse_count(self, obs, Py_ssize_t count, str name) except -1
    cdef const double* borrow(self, obs, Vector* x) noexcept
    cdef int refuse(self, const Vector* x, str name) except -1
    cdef bint reserve(self, Vector* x, Py_ssize_t length) noexcept nogil
    cdef bint fits(self, Py_ssize_t length, bint paired) noexcept nogil
    cdef bint usable(self, const Vector* x) noexcept nogil
    cdef void encode(self, Vector* x) noexcept nogil
    cdef double overlap(self, const Vector* x, const Vector* latest) noexcept nogil
    cdef double square(self, const Vector* x) noexcept nogil

    cdef inline int read(self, obs, Vector* x, str name) except -1:
        """Copies a Python observation to `x.input`, or raises if `encode` could not take it."""
        self.copy(obs, x, name)
        return 0 if self.usable(x) else self.refuse(x, name)

    cdef inline bint has_ones(self) noexcept nogil:
        """Whether every active feature is always 1."""
        return self.form == SPARSE and self.active > 0 and not self.has_values

    cdef inline Py_ssize_t choices(self, Py_ssize_t length, Py_ssize_t most) noexcept nogil:
        """How many discrete actions there are at an input of this length."""
        return length // self.size if self.form == PER_ACTION and most else most


cdef class Varying(FeatureMap):
    cdef Py_ssize_t copy_all(self, obs, Vector* x, Py_ssize_t copies, str name) except -1


cdef bint allocate(
    Vector* x, Py_ssize_t inputs, Py_ssize_t rows, Py_ssize_t values, Py_ssize_t scratch
) noexcept nogil
cdef void release(Vector* x) noexcept nogil


cdef inline void encode(Vector* x) noexcept nogil:
    (<FeatureMap>x.map).encode(x)


cdef inline double square(const Vector* x) noexcept nogil:
    return (<FeatureMap>x.map).square(x)


cdef inline bint is_usable(const Vector* x, double squares) noexcept nogil:
    """For a map that `is_identity`, given no less than the square of any number in the input."""
    cdef double largest = (<FeatureMap>x.map).largest_input
    return squares < largest * largest or (<FeatureMap>x.map).usable(x)


cdef inline bint is_index(double value, double count) noexcept nogil:
    return 0 <= value < count and <int64_t>value == value
