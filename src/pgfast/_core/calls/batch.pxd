cimport cython
from cpython.exc cimport PyErr_CheckSignals

from pgfast._core.calls.reader cimport Reader
from pgfast._core.features.base cimport Vector
from pgfast._core.memory cimport Buffer
from pgfast._core.state cimport State


@cython.final
cdef class Rows:
    cdef Reader reader
    cdef str name
    cdef Py_ssize_t count
    cdef object array, masks
    cdef object unused  # a flag for each row that is never loaded, or None
    cdef list others  # arrays that lie beside the rows
    cdef const double* data  # of `array`, unless its rows are converted one by one
    cdef list listed  # or the rows as they were given, if they are quick to read
    cdef Buffer numbers, starts  # or else their numbers
    cdef Py_ssize_t length  # of each row, if they came as one array
    cdef bint lends
    cdef Vector* borrower
    cdef double* own_input  # the borrower's
    cdef bint sound  # all are known to be usable
    cdef const double* flags  # the masks, if they came as one array

    cdef int load(self, Py_ssize_t i, State* state) except -1
    cdef int check(self, Py_ssize_t i, State* state) except -1
    cdef int lend(self, Py_ssize_t i, State* state) except -1
    cdef int survey(self) except -1
    cdef bint equals(self, Py_ssize_t i, const Vector* x) noexcept
    cdef State* query(self, Py_ssize_t i) except NULL
    cdef const double* beside(self, values, str name, Py_ssize_t width) except? NULL

    cdef inline void take_back(self) noexcept:
        if self.borrower != NULL:
            self.borrower.input = self.own_input
            self.borrower = NULL


cdef int read_once(list batches) except -1
cdef object as_column(values, str name)
cdef object at_row(const Py_ssize_t* row)


cdef inline int breathe(Py_ssize_t row) except -1:
    """Lets Ctrl-C through."""
    return PyErr_CheckSignals() if row & 3 == 3 else 0
