cimport cython
from libc.stdint cimport int64_t, uint8_t

from pgfast._core.memory cimport data_of
from pgfast._core.weights.kernels cimport PAGE, list_rows, want_huge_pages

import numpy as np

from pgfast._pieces import pieces, put_rows

cdef Py_ssize_t LARGE = 2**22  # doubles; a smaller table is searched in about a millisecond


@cython.final
cdef class Pages:
    """Finds the rows of a table that are in use, without reading a large one's other pages.

    Unless `marks` is NULL, whoever writes to a row marks the page in which it starts.
    """

    cdef object table  # with rows of whole blocks, or of one number
    cdef object marked
    cdef uint8_t* marks

    def __cinit__(self, table, bint is_marked):
        self.table = table
        if is_marked and table.size > LARGE:
            self.marked = np.zeros(table.size // PAGE + 1, np.bool_)
            self.marks = <uint8_t*>data_of(self.marked)

    cdef object rows_in_use(self):
        cdef Py_ssize_t count, rows = len(self.table), stride = self.table.shape[1]
        pages = np.flatnonzero(self.marked) if self.marks else np.arange(rows * stride // PAGE + 1)
        lists = [np.zeros(0, np.int64)]
        for piece in pieces(len(pages), PAGE + stride):
            some = pages[piece].astype(np.int64)
            found = np.empty(len(some) * (PAGE // stride + 1), np.int64)
            count = list_rows(
                data_of(self.table), rows, stride, <int64_t*>data_of(some), len(some),
                <int64_t*>data_of(found),
            )
            lists.append(found[:count].copy())
        return np.concatenate(lists)

    cdef int start_writing(self, rows) except -1:
        """Before these rows are written, or with None all. A few then take only small pages."""
        if self.marks:
            self.marked[... if rows is None else rows * self.table.shape[1] // PAGE] = True
        if rows is not None and self.table.size > 4 * PAGE * len(rows):
            want_huge_pages(data_of(self.table), self.table.nbytes, False)
        return 0

    cdef int finish_writing(self) except -1:
        want_huge_pages(data_of(self.table), self.table.nbytes, True)
        return 0

    cdef int save(self, dict arrays, str name) except -1:
        rows = arrays[f"{name}_rows"] = self.rows_in_use()
        kept = arrays[name] = np.empty((len(rows), self.table.shape[1]))
        for piece in pieces(*kept.shape):
            kept[piece] = self.table[rows[piece]]
        return 0

    cdef object restore(self, dict arrays, str name):
        """Returns the rows that were stored."""
        rows = stored(arrays, f"{name}_rows", (None,), np.int64)
        require(((0 <= rows) & (rows < len(self.table))).all(), f"{name}_rows")
        kept = stored(arrays, name, (len(rows), self.table.shape[1]))
        self.start_writing(rows)
        put_rows(self.table, rows, kept)
        self.finish_writing()
        return kept
