# Each feature's own unit, where sparse features are the user's numbers. docs/defaults.md states it.

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport uint32_t

from pgfast._core.features.base cimport SPARSE, FeatureMap, Vector, square
from pgfast._core.numbers cimport LANES, lane
from pgfast._core.state cimport State
from pgfast._core.weights.kernels cimport PAGE

from pgfast import limits


cdef extern from * nogil:
    const double LEAST_SQUARE "1e-150"  # a smaller one counts as 0
    const double SIGHTINGS "1e3"  # of a feature, for which its record or a wild value is remembered


cdef struct Unit:  # of one feature, as squares of its values other than 0
    double record  # which fades
    double fitted  # the size that its weights suit, which rises to the record slowly
    double wary  # for so many more sightings, a wild value is the second
    double sightings  # counted up to 2


@cython.final
cdef class Units:
    """The weights stay in the user's units, and a step goes along x / record. For a lone run.

    Nothing is measured until some value is neither 0 nor 1.
    """

    cdef Unit* units
    cdef Pages pages
    cdef double* direction  # of the update under way, or NULL if that is x itself
    cdef double* room
    cdef Py_ssize_t dimensions  # of a continuous action
    cdef bint has_begun
    cdef bint* stale  # the stream's

    cdef int allocate(self, Kit kit) except -1:
        """After the weights, whose size may be refused."""
        cdef Py_ssize_t size = kit.features.size
        self.dimensions = kit.actions.dimensions
        self.units = <Unit*>kit.take(size * sizeof(Unit))
        self.room = kit.doubles(kit.features.active or min(size, limits.INPUTS))
        table = view(<size_t>self.units, 4 * size, cnp.NPY_DOUBLE)
        self.pages = Pages(table.reshape(size, 4), True)
        return 0

    cdef inline bint applies(self, const Vector* x) noexcept nogil:
        cdef Py_ssize_t k
        self.direction = NULL
        if self.has_begun:
            return True
        for k in range(x.count if x.values else 0):
            if x.values[k] != 0 and x.values[k] != 1:
                return True
        return False

    cdef double aim(self, const Vector* x) noexcept nogil:
        """Sets the direction, and returns its product with x."""
        cdef Py_ssize_t k
        cdef double value, total = 0
        self.direction = self.room
        for k in range(x.count):
            value, self.direction[k] = value_at(x, k), 0
            if value * value > LEAST_SQUARE:
                self.direction[k] = value / record_with(self.unit_at(x, k), value * value)
                total += self.direction[k] * value
        return total

    cdef double overlap(self, const Vector* x, const Vector* latest) noexcept nogil:
        """The direction's product with other features."""
        cdef Vector along = x[0]
        along.values = self.direction
        return (<FeatureMap>x.map).overlap(&along, latest)

    cdef double size(self, const Vector* x, bint has_learned) noexcept nogil:
        """‖x‖² in these units, where a wild value counts by the size that the weights suit."""
        cdef Py_ssize_t k
        cdef double q, total = 0
        cdef const Unit* unit
        if has_learned and not self.has_begun:  # from nothing but ones
            return square(x)
        for k in range(x.count):
            q, unit = value_at(x, k) * value_at(x, k), self.unit_at(x, k)
            if outgrows(unit, q):
                total += min(q / unit.fitted, 1e200)
            elif q > LEAST_SQUARE:
                total += q / record_with(unit, q)
        return total

    cdef void measure(self, const Vector* x, double* weights) noexcept nogil:
        """After a step along the direction. Weights that suited far smaller values shrink."""
        cdef Py_ssize_t j, k
        cdef double q, factor
        cdef Unit* unit
        for k in range(x.count):
            q, unit = value_at(x, k) * value_at(x, k), self.unit_at(x, k)
            if q <= LEAST_SQUARE:
                continue
            self.has_begun, factor = True, sight(unit, q)
            if self.pages.marks:
                self.pages.marks[4 * (unit - self.units) // PAGE] = True
            if factor < 1:
                self.stale[0] = True
                for j in range(x.stride):
                    weights[x.rows[k] + j] *= factor

    cdef void excuse(self, State* state) noexcept nogil:
        """A Gaussian's draw from before its weights shrank may now be absurd, and counts as μ."""
        cdef Py_ssize_t i
        cdef double draw, reach
        for i in range(self.dimensions):
            draw, reach = lane(state.action[i], 0), BELIEF * lane(state.sd[self.dimensions + i], 0)
            if 1 < fabs(draw) < INFINITY and fabs(draw - lane(state.sums[i], 0)) > reach:
                state.action[i] = state.sums[i]

    cdef inline Unit* unit_at(self, const Vector* x, Py_ssize_t k) noexcept nogil:
        return self.units + <uint32_t>(x.rows[k] // x.stride)

    cdef int restore(self, dict arrays) except -1:
        kept = self.pages.restore(arrays, "units")
        self.has_begun = len(kept) > 0
        return require((kept >= 0).all(), "units")


cdef bint wants_units(Kit kit) except -1:
    """A hashed map has gauges instead. A critic apart, or TDC's, has no room for a direction."""
    return (
        LANES == 1 and kit.features.form == SPARSE and not kit.has_gauges
        and (kit.features.any_unit or not kit.features.active) and kit.outer == NULL
        and not kit.settings.separates_critic and kit.settings.state_critic != "tdc"
    )


cdef inline double value_at(const Vector* x, Py_ssize_t k) noexcept nogil:
    return x.values[k] if x.values else 1


cdef inline bint outgrows(const Unit* unit, double q) noexcept nogil:
    return q > BELIEF * BELIEF * unit.fitted > 0


cdef inline bint began_wild(const Unit* unit, double q) noexcept nogil:
    return unit.sightings == 1 and unit.record > BELIEF * BELIEF * q


cdef inline double record_with(const Unit* unit, double q) noexcept nogil:
    return q if began_wild(unit, q) else max(q, (1 - 1 / SIGHTINGS) * unit.record)


cdef inline double sight(Unit* unit, double q) noexcept nogil:
    """Returns what the feature's weights must be multiplied by."""
    cdef double factor = 1, record = record_with(unit, q)
    if not outgrows(unit, q):
        unit.wary = SIGHTINGS if began_wild(unit, q) else max(unit.wary - 1, 0)
        unit.record, unit.fitted = record, min(record, (1 + 1 / SIGHTINGS) * unit.fitted or record)
    elif unit.wary:
        factor = sqrt(unit.fitted / record)
        unit.record, unit.fitted, unit.wary = record, record, 0
    else:
        unit.wary = SIGHTINGS
    unit.sightings = min(unit.sightings + 1, 2)
    return factor
