cimport cython
from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from pgfast._core.numbers cimport clip, exp, log
from pgfast._core.simd cimport dot, kernels

cdef double KL = 0.04  # by which a full batch moves a young policy
cdef double YOUTH = 90  # full batches after which that has halved
cdef double OLDEST = 1000  # it falls no further, so an old agent can still change
cdef double MOST_KL = 0.2  # for the largest step in memory
cdef double SIZE_MEMORY = 30000  # rows; with more, the falls of its youth would slow a calm policy
cdef double ACTOR_RIDGE = 0.003  # for each row
cdef double WIDEST_GAP = 10  # between preferences, on average; a wider one is slow to undo
# σ moves more slowly than μ, or it would shrink before μ had arrived. But the more weights μ has,
# the more of a step goes on their noise, and σ must make up for that.
cdef double LEAST_SD_STEP = 0.3, FULL_SD_STEP = 1500  # the second is in weights
cdef double LEAST_SD = 1e-3, MOST_SD = 0.5  # in halves of the action's range
# A policy that meets no noise grows brittle. So σ goes below the first only while the noise costs
# the second, in standard deviations of the advantage, as it does where the range is far too wide.
cdef double FINE_SD = 0.1, FINE_COST = 0.1


cdef struct Pace:
    double steps, age  # batches, and full batches
    double size, peak  # the mean and the greatest KL of a unit step


cdef class NaturalActor:
    """Moves the policy along the natural gradient, by a set KL divergence on average.

    The Fisher matrix is taken to be the features' covariance, once for each output. A subclass
    takes note of its policy's outputs, and makes the step.
    """

    cdef const Dials* dials
    cdef Batch batch
    cdef Rows rows
    cdef Py_ssize_t outputs, width, stride
    cdef Pace* pace
    cdef double* scores  # for each row, ∇ln π with respect to the outputs
    cdef double* gradients
    cdef double* directions
    cdef double* changes

    def __cinit__(self, Store store, Batch batch, Rows rows, Py_ssize_t outputs):
        self.dials, self.batch, self.rows, self.stride = store.dials, batch, rows, rows.stride
        self.outputs, self.width = outputs, stride_for(outputs)
        self.pace = <Pace*>store.kept(sizeof(Pace))
        self.scores = store.numbers(batch.capacity * self.width)
        self.gradients = store.doubles(self.width * self.stride)
        self.directions = store.doubles(outputs * self.stride)
        self.changes = store.doubles(batch.capacity)

    cdef void note(self, Py_ssize_t row, const Visit* visit) noexcept nogil:
        memcpy(self.scores + row * self.width, visit.score, self.outputs * sizeof(double))

    cdef void improve(
        self, double* theta, Py_ssize_t stride, double* advantages, double share, bint afresh
    ) noexcept nogil:
        """`share` is the batch's size, as a share of a full one. `afresh` has it explore again."""

    cdef double aim(self, double* advantages) noexcept nogil:
        """Weighs the advantages and finds the direction for each output. Returns its KL."""
        cdef Py_ssize_t i, a, chunk, n = self.rows.size, count = self.batch.count()
        cdef const Entry* entries = self.batch.entries
        cdef double mean = add_up(advantages, count) / count, size = 0
        cdef double* row
        for i in range(count):
            advantages[i] -= mean
            advantages[i] *= entries[i].emphasis * min(entries[i].ratio, sqrt(count)) / count
            row = self.scores + i * self.width
            kernels.scale(row, advantages[i], self.outputs, row)
        memset(self.gradients, 0, self.width * self.stride * sizeof(double))
        for chunk in range((count + CHUNK - 1) // CHUNK):  # so that the rows stay in the cache
            i = chunk * CHUNK
            kernels.add_products(
                self.gradients, self.scores + i * self.width, self.width,
                self.rows.x + i * self.stride, self.stride, min(<Py_ssize_t>CHUNK, count - i),
            )
        self.rows.covariance.prepare(ACTOR_RIDGE * self.rows.covariance.count[0])
        for a in range(self.outputs):
            row = self.directions + a * self.stride
            kernels.scale(self.gradients + a * self.stride, self.rows.covariance.count[0], n, row)
            self.rows.covariance.solve(row)
            if self.rows.covariance.sums:
                size += dot(row, self.gradients + a * self.stride, n)
                size -= ACTOR_RIDGE * self.rows.covariance.ridge.energy(row)
            else:
                self.rows.predict(row, 0, count, self.changes)
                size += dot(self.changes, self.changes, count) / count
        return max(size, 0) / 2

    cdef inline double youth(self) noexcept nogil:
        return 1 / (1 + self.pace.age / YOUTH)

    cdef double step_size(self, double size, double share) noexcept nogil:
        """It changes slowly, so that a batch with a rare large outcome keeps its weight."""
        cdef Pace* pace = self.pace
        pace.steps += 1
        pace.age = min(pace.age + share, OLDEST)
        cdef double rate = max(4 / (pace.steps + 3), self.batch.count() / SIZE_MEMORY)
        pace.size += rate * (size - pace.size)
        pace.peak = max(size, (1 - rate) * pace.peak)
        if not pace.size > TINY:
            return 0
        cdef double kl = KL * share * self.youth()
        return self.dials.actor * sqrt(min(kl / pace.size, MOST_KL / pace.peak))


@cython.final
cdef class SoftmaxActor(NaturalActor):
    cdef double* gaps  # their sum over the batch

    def __cinit__(self, Store store, *_):
        self.gaps = store.numbers(1)

    cdef void note(self, Py_ssize_t row, const Visit* visit) noexcept nogil:
        NaturalActor.note(self, row, visit)
        self.gaps[0] = (self.gaps[0] if row else 0) + min(visit.gap, REACH * WIDEST_GAP)

    cdef void improve(
        self, double* theta, Py_ssize_t stride, double* advantages, double share, bint afresh
    ) noexcept nogil:
        cdef Py_ssize_t a, n = self.rows.size
        # A probability's variance is at most a quarter, so preferences may move twice as far.
        cdef double step = 2 * self.step_size(self.aim(advantages), share)
        cdef double widest = 1 if afresh else WIDEST_GAP
        cdef double keep = widest / max(self.gaps[0] / self.batch.count(), widest)
        for a in range(self.outputs):
            kernels.scale(theta + a * stride, keep, n, theta + a * stride)
            kernels.add_scaled(theta + a * stride, step, self.directions + a * self.stride, n)


cdef struct Output:  # sums over a batch
    double mean, log_sd


@cython.final
cdef class GaussianActor(NaturalActor):
    """σ moves by one factor in all states."""

    cdef Output* seen
    cdef double* excesses  # for each row, ε² − 1
    cdef double* earlier  # the last batch's gradients, for advantages with an sd of 1
    cdef double* centre  # the mean of the rows that are in the covariance
    cdef double* level  # the weights that predict 1
    cdef double* widenings

    def __cinit__(self, Store store, *_):
        self.seen = <Output*>store.kept(self.outputs * sizeof(Output))
        self.excesses = store.numbers(self.outputs * self.batch.capacity)
        self.earlier = store.numbers(self.outputs * self.stride)
        self.centre = store.numbers(self.stride)
        self.level, self.widenings = store.doubles(self.stride), store.doubles(self.outputs)

    cdef void note(self, Py_ssize_t row, const Visit* visit) noexcept nogil:
        cdef Py_ssize_t a, m = self.outputs
        NaturalActor.note(self, row, visit)
        if row == 0:
            memset(self.seen, 0, m * sizeof(Output))
        for a in range(m):
            self.excesses[a * self.batch.capacity + row] = visit.score[m + a]
            self.seen[a].mean += clip(visit.outputs[a], -REACH, REACH)
            self.seen[a].log_sd += visit.outputs[m + a]

    cdef void improve(
        self, double* theta, Py_ssize_t stride, double* advantages, double share, bint afresh
    ) noexcept nogil:
        cdef Py_ssize_t a, n = self.rows.size, count = self.batch.count()
        cdef double mean, log_sd, wanted
        self.find_level()
        cdef double size = self.aim(advantages)
        cdef double step = self.step_size(size + self.aim_widths(advantages), share)
        for a in range(self.outputs):
            mean, log_sd = self.seen[a].mean / count, self.seen[a].log_sd / count
            wanted = clip(log_sd + step * self.widenings[a], log(LEAST_SD), log(MOST_SD))
            wanted = log(MOST_SD) if afresh else wanted
            kernels.add_scaled(
                theta + a * stride, step * exp(log_sd), self.directions + a * self.stride, n
            )
            # Beyond a bound all draws act alike, and nothing would bring μ back.
            kernels.add_scaled(theta + a * stride, clip(mean, -1, 1) - mean, self.level, n)
            kernels.add_scaled(theta + (self.outputs + a) * stride, wanted - log_sd, self.level, n)

    cdef void find_level(self) noexcept nogil:
        """With the critic's factor, which is still at hand."""
        cdef Py_ssize_t i, n = self.rows.size, count = self.batch.count()
        cdef double rate = 1 / self.rows.covariance.count[0]
        kernels.scale(self.centre, 1 - count * rate, n, self.centre)
        for i in range(count):
            kernels.add_scaled(self.centre, rate, self.rows.x + i * self.stride, n)
        memcpy(self.level, self.centre, n * sizeof(double))
        self.rows.covariance.solve(self.level)
        cdef double height = dot(self.level, self.centre, n)
        kernels.scale(self.level, 1 / height if height > TINY else 0, n, self.level)

    cdef double aim_widths(self, const double* advantages) noexcept nogil:
        """The natural gradient of ln σ, and more where μ keeps going one way. Returns its KL."""
        cdef Py_ssize_t a, at, count = self.batch.count()
        cdef double sd = sqrt(count * dot(advantages, advantages, count)), widening
        cdef double pace = clip(self.rows.size * self.outputs / FULL_SD_STEP, LEAST_SD_STEP, 1)
        for a in range(self.outputs):
            at = a * self.stride
            widening = dot(advantages, self.excesses + a * self.batch.capacity, count) / 2
            if -count <= self.seen[a].mean <= count:  # or else μ only pushes against a bound
                widening += dot(self.directions + at, self.earlier + at, self.rows.size)
            if self.seen[a].log_sd < count * log(FINE_SD):
                widening += FINE_COST * sd
            self.widenings[a] = pace * widening
        kernels.scale(self.gradients, 1 / sd if sd else 0, self.outputs * self.stride, self.earlier)
        return dot(self.widenings, self.widenings, self.outputs)
