# How far an advantage must look ahead: until the critic can see what the action did.

from libc.math cimport sqrt

from pgfast._core.numbers cimport exp, log

cdef double SLOW = 0.1  # of the way to an unrelated state, in one step
cdef double RICH = 512  # features; fewer make a poorer critic, and leave less noise to fear
cdef double MOST_HASTE = 1.75  # a state can change much and still hide a slow effect


cdef struct Motion:  # fading sums of squares, in the features' units
    double moved  # from S to S′
    double spread  # from the mean to each


cdef void watch_motion(Motion* motion, Ridge ridge, const Visit* visit) noexcept nogil:
    cdef Py_ssize_t j
    cdef double here, there, weight, moved = 0, spread = 0
    for j in range(ridge.size if visit.x_next else 0):
        here, there = visit.x[j] - ridge.means[j], visit.x_next[j] - ridge.means[j]
        weight = 1 / ridge.diagonal[j] if ridge.diagonal[j] > TINY else 0
        moved += weight * (there - here) * (there - here)
        spread += weight * (there * there + here * here)
    motion.moved += moved
    motion.spread += spread


cdef double paced(double lam, Motion motion, Py_ssize_t size, double youth) noexcept nogil:
    """λ for one step. `lam` is that for a young agent's slow step on rich features.

    An old agent's small steps average the noise away, and leave the critic's bias to fear.
    """
    cdef double speed = motion.moved / motion.spread if motion.spread > TINY else 1
    cdef double haste = max(speed / SLOW, 1) * sqrt(min(size / RICH, 1))
    return exp(min(haste, MOST_HASTE) * sqrt(youth) * log(lam)) if lam > TINY else 0
