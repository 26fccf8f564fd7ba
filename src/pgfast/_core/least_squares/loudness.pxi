# While the agent may have no say in when episodes end, a constant reward must not drown the rest.

from libc.math cimport sqrt

cdef double SPREAD_MEMORY = 64  # batches


cdef struct Loudness:
    double batches
    double own, constant  # mean squares of the advantages' two parts


cdef double magnify(Loudness* loud, const Endings* e, double own, double constant) noexcept nogil:
    """Takes a batch's mean squares. Returns the factor that lets the rewards' own part be heard."""
    loud.batches += 1
    cdef double rate = 1 / min(loud.batches, SPREAD_MEMORY)
    loud.own += rate * (own - loud.own)
    loud.constant += rate * (constant - loud.constant)
    return magnification(loud, e)


cdef inline double magnification(const Loudness* loud, const Endings* e) noexcept nogil:
    """In the end the two parts are as loud. At first the constant gets the benefit of the doubt."""
    if not (loud.own > 1e-20 * loud.constant and e.terminations):  # or else it is rounding
        return 1
    return max(sqrt(loud.constant / loud.own) / (1 + HEARING / e.terminations), 1)


cdef inline bint is_in_doubt(const Loudness* loud, const Endings* e) noexcept nogil:
    """Whether the agent would be learning the wrong thing, if it did have a say."""
    return magnification(loud, e) > 2
