cimport cython

from pgfast._core.numbers cimport exp, log

cdef enum:
    LARGEST_BATCH = 1024
    LEAST_BATCH = 16
    BATCH_NUMBERS = 1 << 22  # at most, in a batch of very long rows

cdef double AMPLE = 4  # rows in a full batch, for each weight and for each step of the horizon
cdef double LONGEST_HORIZON = 256
cdef double KEEP = 0.6  # of the covariance, after a full batch: the critic must keep up


cdef struct Clock:
    double rows, endings  # in all, and the chance of each that it was the last to count
    double horizon  # the steps that a return spans, less 1


@cython.final
cdef class Sequential:
    """A natural actor-critic that learns from one batch of transitions at a time."""

    cdef const Dials* dials
    cdef Batch batch
    cdef FittedValues critic
    cdef NaturalActor actor
    cdef Clock* clock
    cdef Motion* motion
    cdef Showing* showing
    cdef double* advantages

    def __cinit__(self, Store store, Ridge states, Ridge scores, Py_ssize_t outputs, bint gaussian):
        """`scores` is for candidates, whose score is itself a row of features. Else it is None."""
        capacity = min(LARGEST_BATCH, max(BATCH_NUMBERS // (states.stride + outputs), 2))
        self.dials, self.batch = store.dials, Batch(store, states, capacity)
        self.critic = FittedValues(store, self.batch)
        rows = self.batch.rows if scores is None else Rows(store, scores, capacity)
        kind = GaussianActor if gaussian else SoftmaxActor
        self.actor = kind(store, self.batch, rows, outputs)
        self.clock = <Clock*>store.kept(sizeof(Clock))
        self.motion = <Motion*>store.kept(sizeof(Motion))
        self.showing = <Showing*>store.kept(sizeof(Showing))
        self.advantages = store.doubles(capacity)

    cdef inline double horizon(self) noexcept nogil:
        return self.clock.horizon + 1

    cdef inline double full_batch(self) noexcept nogil:
        return min(AMPLE * (self.batch.rows.size + self.horizon()), <double>self.batch.capacity)

    cdef bint add(self, const Visit* visit, bint follows) noexcept nogil:
        """Takes in a row. True if the batch is complete, which comes sooner in a young agent."""
        cdef Py_ssize_t row = self.batch.count()
        self.clock.rows += 1
        self.clock.endings += 1 if visit.ends else max(1 - self.dials.gamma, 1 / LONGEST_HORIZON)
        cdef double enough = max(self.clock.rows / 8, 8 * self.horizon(), <double>LEAST_BATCH)
        cdef bint last = row + 1 >= min(enough, self.full_batch()) or row + 1 == self.batch.capacity
        self.batch.append(visit, follows, last)
        if self.actor.rows is not self.batch.rows:
            self.actor.rows.append(row, visit.taken, last)
        self.actor.note(row, visit)
        watch_motion(self.motion, self.batch.rows.covariance.ridge, visit)
        return last

    cdef void write(self, const Results* results, bint rewards_vary) noexcept nogil:
        cdef double share = min(self.batch.count() / self.full_batch(), 1)
        cdef double keep = exp(share * log(KEEP) * min(self.dials.critic or 1, 50))
        cdef double youth = self.actor.youth()
        self.critic.lam = paced(self.dials.lam, self.motion[0], self.batch.rows.size, youth)
        cdef double value = self.critic.fit(results.w, results.reward_rate, self.advantages)
        cdef bint afresh = is_setback(self.showing, value)
        cdef Endings* endings = self.critic.endings
        if endings.has_say and is_in_doubt(self.critic.loudness, endings):
            afresh, self.critic.loudness.constant = True, 0
        if afresh:
            self.actor.pace[0] = Pace(0, 0, 0, 0)
        # Until something has varied, advantages are rounding errors, which a set KL would magnify.
        if self.dials.actor and (rewards_vary or lengths_vary(endings)):
            self.actor.improve(results.theta, results.stride, self.advantages, share, afresh)
        self.clock.horizon = self.batch.rows.covariance.count[0] / self.clock.endings - 1
        self.clock.endings *= keep
        self.motion[0] = Motion(keep * self.motion.moved, keep * self.motion.spread)
        self.batch.rows.covariance.fade(keep)
        if self.actor.rows is not self.batch.rows:
            self.actor.rows.covariance.fade(keep)
        self.batch.fill[0] = Fill(0, 0)

    cdef double exploring(self) noexcept nogil:
        """The share of steps that try another action."""
        cdef const Endings* endings = self.critic.endings
        cdef bint in_doubt = is_in_doubt(self.critic.loudness, endings)
        return max(EXPLORE / self.horizon(), doubt(endings) if in_doubt else 0)

    cdef bint is_sound(self) noexcept nogil:
        return self.batch.is_sound() and self.clock.horizon > -0.5
