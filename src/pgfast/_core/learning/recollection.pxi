cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdlib cimport free

from pgfast._core.features.base cimport PER_ACTION, SPARSE, Vector, encode, release
from pgfast._core.memory cimport Buffer, extend
from pgfast._core.numbers cimport DENSE_BLOCK
from pgfast._core.state cimport OK, State, Status


@cython.final
cdef class Recollection(Episode):
    """An episode that keeps its first visits' dense features, to copy nothing and encode once.

    A state hands its vector over, and gets one from an earlier episode in exchange.
    """

    cdef Buffer shelf  # of vectors
    cdef Py_ssize_t shelved
    cdef Py_ssize_t used  # numbers in the shelved vectors
    cdef Py_ssize_t room  # for those, beyond three times their observations

    def __cinit__(self, Kit kit):
        if self.features.form != SPARSE:
            self.room = 2**22 if self.features.is_slow else 2**16  # the third cache, or the second

    def __dealloc__(self):
        cdef size_t i
        for i in range(self.shelf.length * sizeof(double) // sizeof(Vector)):
            release(<Vector*>self.shelf.data + i)
        free(self.shelf.data)

    cdef void clear(self) noexcept nogil:
        Episode.clear(self)
        self.shelved = self.used = 0

    cdef inline Status add(self, State* state, double reward) noexcept nogil:
        """`append` for a state that has been read. It may use up the state's features."""
        cdef Vector* x = state.x[0]
        cdef Py_ssize_t used = self.used + (<double*>x.rows - x.input) + 8 * DENSE_BLOCK
        cdef bint fits = self.room and used <= self.room + 3 * (self.elsewhere + x.length)
        if not (fits and self.shelved == self.rewards.length and self.find_spare(x)):
            return self.append(state, reward)
        cdef Status status = self.pack(state, reward, 0)
        if status == OK:
            self.exchange(self.shelved, x)
            self.shelved, self.used = self.shelved + 1, used
        return status

    cdef inline bint find_spare(self, const Vector* x) noexcept nogil:
        """Makes the next vector on the shelf able to take the place of `x`."""
        cdef bint is_new = self.shelved * sizeof(Vector) == self.shelf.length * sizeof(double)
        if is_new and extend(&self.shelf, sizeof(Vector) // sizeof(double)) == NULL:
            return False
        cdef Vector* spare = <Vector*>self.shelf.data + self.shelved
        if is_new or spare.block == NULL or spare.capacity < x.capacity:
            if not is_new:
                release(spare)
            spare[0] = x[0]
            spare.block, spare.capacity = NULL, 0
            if not self.features.reserve(spare, x.capacity):
                return False
        spare.length = x.length
        return True

    cdef inline void exchange(self, Py_ssize_t visit, Vector* x) noexcept nogil:
        cdef Vector* kept = <Vector*>self.shelf.data + visit
        cdef Vector own = x[0]
        x[0] = kept[0]
        kept[0] = own

    cdef inline Py_ssize_t hand_back(
        self, Py_ssize_t visit, Py_ssize_t at, State* state, Weights weights
    ) noexcept nogil:
        """`recall`, ready for the weights' `read`. It uses up the visit."""
        if visit >= self.shelved:
            at = self.recall(at, state)
            if at >= 0:
                encode(state.x[0])
            return at
        self.exchange(visit, state.x[0])
        if self.features.form == PER_ACTION:  # its scratch is as the first `read` left it
            weights.taken = state
        return self.unpack(at, state, 0)

    cdef int copy_to(self, Episode plain, State* spare) except -1:
        cdef Py_ssize_t i, at = 0
        cdef bint copied
        for i in range(self.rewards.length):
            if i < self.shelved:
                self.exchange(i, spare.x[0])
            at = self.unpack(at, spare, 0) if i < self.shelved else self.recall(at, spare)
            copied = at >= 0 and plain.append(spare, self.rewards.data[i]) == OK
            if i < self.shelved:
                self.exchange(i, spare.x[0])
            if not copied:
                raise MemoryError
            PyErr_CheckSignals()
        return 0
