cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY

from pgfast._core.features.base cimport PER_ACTION, Vector, encode
from pgfast._core.least_squares.fitter cimport Dials, Fitter, Results, Visit
from pgfast._core.numbers cimport LARGEST_SUM, clip, flags, log, real, size_of
from pgfast._core.state cimport DIVERGED, OK, State, Status, Transition, chance, is_online
from pgfast._core.weights.kernels cimport mix

import numpy as np

from pgfast._core.least_squares.fitter import LeastSquaresFitter

cdef double FIRST_LEAST_SD = 0.05  # until the first fit; weights from elsewhere may rely on it


cdef Dials dials_of(own) except *:
    return Dials(
        own.discount, own.lam, 0 if own.average_reward else own.offset,
        own.multiple("actor_step"), own.multiple("critic_step"), own.multiple("reward_step"),
        own.multiple("entropy"), own.average_reward,
    )


cdef void place_choice(const State* state, Visit* visit) noexcept nogil:
    """Says where A stands among the preferences."""
    cdef double highest = -INFINITY, lowest = INFINITY
    cdef Py_ssize_t a
    for a in range(state.choices):
        if state.allowed[a]:
            highest, lowest = max(highest, state.sums[a]), min(lowest, state.sums[a])
    visit.action = <Py_ssize_t>state.action[0]
    visit.gap, visit.lag = highest - lowest, highest - state.sums[visit.action]


@cython.final
cdef class LeastSquares(Estimator):
    """Hands each transition to a fitter, which now and then writes new weights. For a lone run."""

    cdef Fitter fitter
    cdef Py_ssize_t size, dimensions
    cdef bint candidates
    cdef double* bound  # the policy's floor, or its least ln σ
    cdef double* score
    cdef double* outputs
    cdef double* expected

    def __cinit__(self, Kit kit, *_):
        self.values, kit.wants_vectors = kit.claim(1, False, False), True
        self.size, self.dimensions = kit.features.size, kit.actions.dimensions
        self.candidates = kit.features.form == PER_ACTION
        self.score, self.outputs = kit.row(kit.columns), kit.row(kit.columns)
        self.expected = kit.row(self.size)
        self.bound = <double*>kit.undoable("policy_bound", sizeof(double))
        self.bound[0] = log(FIRST_LEAST_SD) if self.dimensions else 0
        if kit.features.is_measured:
            inputs = kit.features.inputs
            kit.scaling = <double*>kit.keep([np.zeros(inputs), np.ones(inputs)], np.float64)
            kit.saves_only("scaling", kit.scaling, 2 * inputs * sizeof(double), cnp.NPY_DOUBLE)

    cdef int attach(self, Kit kit, Weights weights) except -1:
        self.fitter = LeastSquaresFitter(
            self.size, kit.actions.choices, self.dimensions, self.candidates,
            kit.features.any_unit, kit.features.inputs * kit.features.is_measured,
        )
        cdef Py_ssize_t stride = weights.vector_stride()
        cdef double* theta = weights.tables[0].cells
        cdef double* w = theta + stride * (1 if self.candidates else self.values.first)
        self.fitter.results = Results(theta, stride, w, &self.estimates.reward_rate, kit.scaling)
        self.bind_policy()
        return Estimator.attach(self, kit, weights)

    cdef int configure(self, list settings) except -1:
        self.fitter.dials = dials_of(settings[0])
        return 0

    cdef void bind_policy(self) noexcept nogil:
        if self.dimensions:
            (<Gaussian>self.policy).least_s = self.bound[0]
            (<Gaussian>self.policy).most_s = 0
        else:
            (<Softmax>self.policy).floor = self.bound[0]

    cdef void begin(self, flags starting) noexcept nogil:
        self.fitter.begin(0)

    cdef void resume(self, real steps) noexcept nogil:
        self.fitter.begin(steps)

    cdef real value(self, State* state) noexcept nogil:
        return state.sums[self.values.first] + self.fitter.dials.initial_value

    cdef Status learn(self, Transition* t) noexcept nogil:
        cdef Visit visit
        cdef double error = t.reward - self.estimates.reward_rate - self.value(t.now)
        if not t.terminated:
            if not self.weights.settle(t.next):
                return DIVERGED
            error += self.fitter.dials.gamma * self.value(t.next)
        if not size_of(error) <= LARGEST_SUM:
            return DIVERGED
        self.estimates.td_error = error
        self.describe(t, &visit)
        cdef bint changed = self.fitter.take(&visit)
        if changed:
            if not self.fitter.write():
                return DIVERGED
            self.bound[0] = self.fitter.least_log_sd() if self.dimensions else self.fitter.floor()
            self.bind_policy()
        if self.fitter.results.scaling and self.fitter.measure(t.now.x[0].input):
            changed = True
        if t.terminated:
            return OK
        if changed:
            encode(t.next.x[0])
            self.weights.read(t.next, NULL, False)
            if not self.weights.settle(t.next):
                return DIVERGED
        self.policy.prepare(t.next, False)
        return OK

    cdef void describe(self, const Transition* t, Visit* visit) noexcept nogil:
        cdef const State* now = t.now
        visit.reward, visit.emphasis = t.reward, t.emphasis
        visit.ratio = min(t.ratio, LARGEST_SUM)
        visit.online, visit.ends = is_online(t), t.terminated or t.truncated
        visit.on_policy = visit.online and not t.off_policy
        visit.leaning = leaning(now, self.dimensions)
        visit.x, visit.x_next = self.state_features(now), NULL
        if not t.terminated:
            visit.x_next = self.state_features(t.next)
        visit.score, visit.outputs = self.score, self.outputs
        if self.dimensions:
            self.describe_draw(now, visit)
        else:
            self.policy.score(now, 1, self.score, False)
            self.describe_choice(now, visit)

    cdef inline const double* state_features(self, const State* state) noexcept nogil:
        """Among candidates, the mean of those allowed, which reading has left in the scratch."""
        return state.x[0].scratch if self.candidates else state.x[0].values

    cdef void describe_draw(self, const State* state, Visit* visit) noexcept nogil:
        """Draws beyond a bound act alike. Their mean gives the same gradient, with less noise."""
        cdef Py_ssize_t i, d = self.dimensions
        cdef Surprise of
        cdef Tail beyond
        for i in range(d):
            if size_of(state.action[i]) < 1:
                of = (<Gaussian>self.policy).surprise(state, i)
                self.score[i], self.score[d + i] = of.noise, of.excess
            else:
                beyond = tail_beyond(state.action[i], state.sums[i], state.sd[d + i])
                self.score[i], self.score[d + i] = beyond.noise, beyond.excess
            self.outputs[i] = state.sums[i]
            self.outputs[d + i] = clip(state.sums[d + i], self.bound[0], 0)

    cdef void describe_choice(self, const State* state, Visit* visit) noexcept nogil:
        cdef const Vector* x = state.x[0]
        cdef Py_ssize_t a
        place_choice(state, visit)
        if self.candidates:
            for a in range(state.choices):
                self.outputs[a] = chance(state, a)
            mix(x.values, x.count, self.size, self.outputs, self.expected)
            visit.taken, visit.expected = x.values + visit.action * self.size, self.expected

    cdef int save(self, dict arrays) except -1:
        arrays["fitter_lengths"], arrays["fitter"] = self.fitter.save()
        return 0

    cdef int restore(self, dict arrays) except -1:
        used = stored(arrays, "fitter_lengths", (None,), np.int64)
        require(self.fitter.restore(used, stored(arrays, "fitter", (None,))), "fitter")
        cdef Py_ssize_t i, inputs = self.weights.kit.features.inputs
        cdef const double* scaling = self.fitter.results.scaling
        cdef double most_mean = 2 * self.weights.kit.features.largest_input  # with room to round
        for i in range(inputs if scaling else 0):
            require(size_of(scaling[i]) <= most_mean and scaling[inputs + i] > 0, "scaling")
        self.bind_policy()
        if self.dimensions:
            return require(-100 <= self.bound[0] <= 0, "policy_bound")
        return require(0 <= self.bound[0] <= 1, "policy_bound")


def least_squares(Kit kit):
    return LeastSquares(kit, new_policy(kit, False))
