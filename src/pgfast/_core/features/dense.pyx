"""Feature maps whose observation is the features themselves, all of them."""

cimport numpy as cnp

from pgfast._core.features.base cimport (
    DENSE, PER_ACTION, SHORT_ROW, FeatureMap, Varying, Vector, allocate
)
from pgfast._core.inputs cimport as_array, row_length
from pgfast._core.numbers cimport DENSE_BLOCK
from pgfast._core.simd cimport dot

from pgfast import limits

cnp.import_array()

cdef Py_ssize_t LONGEST_INPUT = limits.INPUTS


cdef class Dense(FeatureMap):
    def __cinit__(self, Py_ssize_t size):
        self.form, self.largest_input = DENSE, limits.FEATURE_VALUE
        self.any_unit = self.is_identity = True
        self.size = self.inputs = self.active = size

    cdef const double* borrow(self, obs, Vector* x) noexcept:
        return doubles_of(obs, 1, self.size)

    cdef void encode(self, Vector* x) noexcept nogil:
        x.values = x.input


cdef class PerAction(Varying):
    """The vector's scratch is left to the weights.

    It has room for a row, a number for each row and, if the rows are short, a second matrix.
    """

    def __cinit__(self, *_):
        self.form, self.any_unit, self.is_identity = PER_ACTION, True, True

    cdef bint reserve(self, Vector* x, Py_ssize_t length) noexcept nogil:
        cdef Py_ssize_t room = max(length, 2 * x.capacity)
        if x.block != NULL and length <= x.capacity:
            return True
        cdef Py_ssize_t scratch = self.size + 3 * DENSE_BLOCK + room // self.size
        return allocate(x, room, 0, 0, scratch + room * (self.size <= SHORT_ROW))

    cdef int copy(self, obs, Vector* x, str name) except -1:
        if not cnp.PyArray_CheckExact(obs) and row_length(obs) == self.size:
            x.length = self.copy_all(obs, x, 1, name)  # which refuses rows of other lengths
            return 0
        matrix = obs if cnp.PyArray_CheckExact(obs) else as_array(obs, name, LONGEST_INPUT)
        if cnp.PyArray_NDIM(matrix) != 2 or cnp.PyArray_DIM(matrix, 1) != self.size:
            if matrix.shape != (0,):
                raise ValueError(
                    f"{name} has shape {matrix.shape}, but PerAction({self.size}) takes a matrix "
                    f"of shape (actions, {self.size}). Pass a row of features for each action."
                )
        x.length = self.copy_all(matrix, x, 1, name)
        return 0

    cdef const double* borrow(self, obs, Vector* x) noexcept:
        cdef const double* numbers = doubles_of(obs, 2, self.size)
        if numbers == NULL or not 0 < cnp.PyArray_DIM(obs, 0) * self.size <= x.capacity:
            return NULL
        x.length = cnp.PyArray_DIM(obs, 0) * self.size
        return numbers

    cdef bint fits(self, Py_ssize_t length, bint paired) noexcept nogil:
        return length <= LONGEST_INPUT and length % self.size == 0 and not paired

    cdef void encode(self, Vector* x) noexcept nogil:
        x.values, x.count = x.input, x.length // self.size

    cdef double square(self, const Vector* x) noexcept nogil:
        cdef Py_ssize_t a
        cdef double largest = 0
        cdef const double* row
        for a in range(x.count):
            row = x.values + a * self.size
            largest = max(largest, dot(row, row, self.size))
        return largest


cdef inline const double* doubles_of(obs, int dimensions, Py_ssize_t width) noexcept:
    """The numbers of a plain float64 array in C order, and otherwise NULL."""
    if not cnp.PyArray_CheckExact(obs) or cnp.PyArray_NDIM(obs) != dimensions:
        return NULL
    if cnp.PyArray_TYPE(obs) != cnp.NPY_DOUBLE or not cnp.PyArray_ISCARRAY_RO(obs):
        return NULL
    if cnp.PyArray_DIM(obs, dimensions - 1) != width:
        return NULL
    return <double*>cnp.PyArray_DATA(obs)
