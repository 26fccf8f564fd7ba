cimport cython
from libc.math cimport fabs
from libc.string cimport memcpy, memset

from pgfast._core.simd cimport dot, kernels

cdef double CRITIC_RIDGE = 0.01  # rows: only enough to settle what the batch leaves open
cdef double FARSIGHT = 3  # the critic's returns look this many times as far as the actor's
cdef double MOST_GAMMA = 0.999  # until an episode has terminated, values might be infinite
cdef int PASSES = 2  # since the returns depend on the fit
cdef int DIAGONAL_PASSES = 6


cdef struct Target:  # what is summed: gain · R + constant, with `level` added to every value
    double gain, constant, level


@cython.final
cdef class FittedValues:
    """Fits v to a batch's λ-returns by least squares, and gives each step's advantage."""

    cdef const Dials* dials
    cdef Batch batch
    cdef Rows rows
    cdef Endings* endings
    cdef Loudness* loudness
    cdef double lam  # for this batch
    cdef double* mean_reward
    cdef double* per_step  # the weights that v would have if every reward were 1
    cdef double* values
    cdef double* old_values
    cdef double* errors
    cdef double* old_weights
    cdef double* gradient
    cdef double* step

    def __cinit__(self, Store store, Batch batch):
        cdef Py_ssize_t rows = batch.capacity, n = batch.rows.size
        self.dials, self.batch, self.rows = store.dials, batch, batch.rows
        self.endings = <Endings*>store.kept(sizeof(Endings))
        self.loudness = <Loudness*>store.kept(sizeof(Loudness))
        self.mean_reward, self.per_step = store.numbers(1), store.numbers(n)
        self.values, self.old_values = store.doubles(2 * rows), store.doubles(2 * rows)
        self.errors, self.old_weights = store.doubles(rows), store.doubles(n)
        self.gradient, self.step = store.doubles(n), store.doubles(n)

    cdef double fit(self, double* w, double* reward_rate, double* advantages) noexcept nogil:
        """Returns how well the policy does: the batch's mean λ-return, or the reward rate."""
        cdef Py_ssize_t count = self.batch.count()
        cdef double rows = self.rows.covariance.count[0], total
        self.rows.covariance.prepare(CRITIC_RIDGE)
        if self.dials.average_reward:
            self.batch.predict(w, self.values)
            self.sum_errors(Target(1, -reward_rate[0], 0), 0, True, self.errors)
            total = add_up(self.errors, count)
            reward_rate[0] += total * min(self.dials.reward / rows, 1.0 / count)
        self.regress(w, Target(1, -reward_rate[0], self.dials.initial_value), advantages)
        if self.dials.average_reward:
            return reward_rate[0]
        total = add_up(self.values, count) + add_up(advantages, count)
        if not self.endings.has_say:
            self.take_out_mean_reward(advantages)
        return total / count

    cdef void take_out_mean_reward(self, double* advantages) noexcept nogil:
        """Where it can change no choice, a constant in the rewards is nothing but noise."""
        cdef Py_ssize_t i, count = self.batch.count()
        cdef double total = 0
        for i in range(count):
            total += self.batch.entries[i].reward - self.mean_reward[0]
        self.mean_reward[0] += total / self.rows.covariance.count[0]
        self.regress(self.per_step, Target(0, 1, 0), self.errors)
        kernels.add_scaled(advantages, -self.mean_reward[0], self.errors, count)
        if lengths_vary(self.endings):  # it may yet prove to matter, so it only gets quieter
            kernels.scale(self.errors, self.mean_reward[0], count, self.errors)
            total = magnify(
                self.loudness, self.endings, variance(advantages, count),
                variance(self.errors, count),
            )
            kernels.scale(advantages, total, count, advantages)
            kernels.add_scaled(advantages, 1, self.errors, count)

    cdef void regress(self, double* w, Target target, double* advantages) noexcept nogil:
        cdef Py_ssize_t count = self.batch.count()
        cdef int _, passes = PASSES if self.rows.covariance.sums else DIAGONAL_PASSES
        self.batch.predict(w, self.values)
        memcpy(self.old_values, self.values, count * sizeof(double))
        memcpy(self.old_weights, w, self.rows.size * sizeof(double))
        for _ in range(passes if self.dials.critic else 0):
            self.sum_errors(target, 1 - (1 - self.lam) / FARSIGHT, True, self.errors)
            if self.rows.covariance.sums:
                self.solve(w)
            else:
                self.descend(w)
            self.batch.predict(w, self.values)
        if not fabs(add_up(self.values, count)) < 1e120:  # logs of another policy can do that
            memset(w, 0, self.rows.size * sizeof(double))
            self.batch.predict(w, self.values)
        self.sum_errors(target, self.lam, False, advantages)

    cdef void solve(self, double* w) noexcept nogil:
        """Earlier rows, which are in the covariance, hold w to what it was."""
        cdef Py_ssize_t i
        for i in range(self.batch.count()):
            self.errors[i] += self.values[i] - self.old_values[i]
        self.rows.project(self.errors, self.batch.count(), w)
        self.rows.covariance.solve(w)
        kernels.add_scaled(w, 1, self.old_weights, self.rows.size)

    cdef void descend(self, double* w) noexcept nogil:
        """Without a covariance: the best step along the gradient. This batch stands for all."""
        cdef Py_ssize_t i, n = self.rows.size, count = self.batch.count()
        cdef double batches = self.rows.covariance.count[0] / count
        for i in range(count):
            self.errors[i] -= (batches - 1) * (self.values[i] - self.old_values[i])
        self.rows.project(self.errors, count, self.gradient)
        memcpy(self.step, self.gradient, n * sizeof(double))
        self.rows.covariance.solve(self.step)
        self.rows.predict(self.step, 0, count, self.errors)
        cdef double curvature = batches * dot(self.errors, self.errors, count)
        curvature += CRITIC_RIDGE * self.rows.covariance.ridge.energy(self.step)
        if curvature > TINY:
            kernels.add_scaled(w, dot(self.step, self.gradient, n) / curvature, self.step, n)

    cdef void sum_errors(self, Target target, double lam, bint weighed, double* out) noexcept nogil:
        """Each row's λ-return less its value. A logged row has no successor, and so only its δ."""
        cdef Py_ssize_t i, after, count = self.batch.count()
        cdef const Entry* entry
        cdef double gamma = self.dials.gamma
        if not (self.dials.average_reward or self.endings.shortest):
            gamma = min(gamma, MOST_GAMMA)
        for i in reversed(range(count)):
            entry = &self.batch.entries[i]
            after = <Py_ssize_t>entry.next
            out[i] = target.gain * entry.reward + target.constant - self.values[i] - target.level
            if after >= 0:
                out[i] += gamma * (self.values[after] + target.level)
            if after == i + 1 < count:
                out[i] += gamma * lam * out[after]
            if weighed:
                out[i] *= min(entry.ratio, 1)


cdef inline double add_up(const double* numbers, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    cdef double total = 0
    for i in range(count):
        total += numbers[i]
    return total


cdef inline double variance(const double* numbers, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    cdef double mean = add_up(numbers, count) / count, total = 0
    for i in range(count):
        total += (numbers[i] - mean) * (numbers[i] - mean)
    return total / count
