cimport cython

from pgfast._core.features.base cimport SPARSE, Vector, square
from pgfast._core.numbers cimport (
    LANES, any, clip, flags, has, least, log, most, numbers, real, root, runs_of, size_of, spread,
    unlikely, where
)
from pgfast._core.state cimport State, Transition


cdef extern from * nogil:
    const double YOUTH "3e4"  # the steps after which half of youth is left
    const double MOMENT "1e3"  # steps
    const double EXPLORING "0.02"  # about the least share of episodes that try another action
    const double LEAST_LOG_SD "(-6.0)"  # σ is then 1/800 of the range
    const double WIDEST "32.0"  # more active features than this allow no larger steps


cdef struct Seen:
    real count, age  # the steps in all, and since the latest setback
    real size, peak  # of |δ|: its running mean, and its record, which fades slowly
    real ends  # the running mean of 1 − γ, where γ is 0 as an episode ends
    real gap  # as of the latest end; 0 until then
    real ratio  # the record of ρ


cdef struct Norms:  # of ‖x‖²
    real record, usual


@cython.final
cdef class AutoRule(StepRule):
    """Frees the steps of the units of rewards and features. docs/defaults.md states it."""

    cdef Steps given
    cdef Seen* seen
    cdef Norms* norms  # NULL if every x has the same size
    cdef Units units  # None if the features share one
    cdef Rewards rewards  # None if the targets come ready made
    cdef Age age
    cdef real trust  # in this transition's δ
    cdef real leak, widest
    cdef double active, choices
    cdef bint sparse, acts, learns_q

    def __cinit__(self, Kit kit):
        self.seen = <Seen*>kit.undoable("rule", sizeof(Seen))
        self.active, self.choices = kit.features.active, kit.actions.choices
        self.acts = kit.actions.choices or kit.actions.dimensions
        self.learns_q = kit.settings.learns_q
        self.steps.ripeness = spread(1)
        self.steps.least_log_sd = spread(LEAST_LOG_SD)
        self.sparse = kit.features.form == SPARSE
        self.steps.breadth = root(spread(min(self.active, WIDEST) if self.sparse else WIDEST))
        if not kit.features.has_ones():
            self.norms = <Norms*>kit.undoable("norms", sizeof(Norms))
        if wants_units(kit):
            self.units = kit.units = Units()
        if self.acts and not kit.settings.episodic:
            self.rewards = Rewards(kit)
            self.steps.has_gap = self.sparse and self.choices > 0

    cdef int configure(self, list settings) except -1:
        StepRule.configure(self, settings)
        self.given = self.steps
        if self.rewards is not None:
            self.rewards.configure(settings)
            self.leak = self.rewards.leak
            self.widest = self.gap_for(self.leak)
        return 0

    cdef void begin(self, flags starting) noexcept nogil:
        if self.rewards is not None:
            begin_episode(self.rewards.endings, starting)

    cdef void resume(self, real steps) noexcept nogil:
        if self.rewards is not None:
            self.rewards.endings.length = steps

    cdef real level(self) noexcept nogil:
        if self.rewards is None or self.rewards.average:
            return spread(0)
        return self.rewards.seen.level

    cdef inline void size_up(self, Transition* t) noexcept nogil:
        cdef Steps* steps = &self.steps
        cdef Seen* seen = self.seen
        cdef Age* age = &self.age
        seen.count = age.count = seen.count + 1
        seen.age = age.steps = seen.age + 1
        age.newest, age.youth = 1 / age.count, spread(YOUTH) / (YOUTH + seen.age)
        age.share = most(age.newest, FORGETTING)
        cdef real share = self.share_of_feature(t, age)
        if self.rewards is not None:
            self.rewards.receive(t, age, steps.breadth)
            self.keep_time(t, self.recover())

        # Where errors are rare, their mean would let the actor follow whatever lies between them.
        cdef real scale = most(1.4 * seen.size, 0.1 * seen.peak)
        steps.youth, steps.pace = age.youth, self.given.actor * share * (0.25 + 0.75 * age.youth)
        steps.actor = where(scale > 0, steps.pace / scale, 0)
        steps.limit = 100 * scale  # as far as an error may beat the record
        steps.entropy = self.given.entropy * seen.size
        steps.critic, steps.reward = self.given.critic * share, self.given.reward
        if unlikely(any(t.ratio != 1)):
            self.weigh(t)

    cdef inline real recover(self) noexcept nogil:
        """After a setback the agent is young again. Returns the share of its sharpness it keeps."""
        cdef Seen* seen = self.seen
        cdef flags fallen = self.rewards.has_fallen(seen.size, seen.peak)
        seen.age = where(fallen & (seen.age > MOMENT), 0, seen.age)
        return where(seen.age < seen.count, least(seen.age * (1 / MOMENT), 1), 1)

    cdef inline real share_of_feature(self, const Transition* t, const Age* age) noexcept nogil:
        """1 / ‖x‖², or less. It also sets how far δ is trusted, which a wild reading spoils."""
        cdef Norms* norms = self.norms
        cdef real now = spread(self.active), larger = spread(0), count = now, size = spread(0)
        cdef int run
        self.trust = spread(1)
        if norms != NULL:
            for run in range(LANES):
                numbers(&now)[run] = square(t.now.x[run])
                if not has(runs_of(t.terminated), run):
                    numbers(&larger)[run] = square(t.next.x[run])
                numbers(&count)[run] = count_active(t.now.x[run]) if self.sparse else WIDEST
            self.steps.breadth = root(clip(count, 1, WIDEST))
            if self.units is not None and self.units.applies(t.now.x[0]):
                now, size = spread(self.units.aim(t.now.x[0])), self.size_in_units(t.now)
                self.units.excuse(t.now)
                if not any(t.terminated):
                    larger = self.size_in_units(t.next)
                    t.next.overlap = spread(self.units.overlap(t.now.x[0], t.next.x[0]))
            size = most(size, now)
            larger = most(larger, size)
            self.trust = where(norms.record > 0, least(BELIEF**2 * norms.record / larger, 1), 1)
            norms.usual = most(least(now, norms.record), (1 - FORGETTING) * norms.usual)
            norms.record = most(now, (1 - age.newest) * norms.record)
            now = most(size, norms.usual)
        self.steps.share = where(now > 1e-150, 1 / now, 0)
        return self.steps.share

    cdef inline real size_in_units(self, const State* state) noexcept nogil:
        return spread(self.units.size(state.x[0], any(self.norms.record > 0)))

    cdef inline void keep_time(self, const Transition* t, real firmness) noexcept nogil:
        """Exploration is measured in horizons, which the end of an episode cuts short."""
        cdef Seen* seen = self.seen
        cdef flags over = t.terminated | t.truncated
        cdef real least_s = firmness * LEAST_LOG_SD, ends
        seen.ends = toward(seen.ends, where(over, 1, self.leak), self.age.share)
        if not self.choices:
            if unlikely(any(self.rewards.is_in_doubt())):
                least_s = most(least_s, log(self.rewards.doubt() * (1 / 3.0) + 1e-300) * 0.5)
            self.steps.least_log_sd = least_s
            self.steps.ripeness = least(seen.age * most(seen.ends, 0.01) * (1 / 300.0), 1)
            return
        if unlikely(any(over)):
            ends = most(seen.ends, self.rewards.doubt() * (2 / EXPLORING))
            seen.gap = where(over, self.gap_for(ends), seen.gap)
        self.steps.gap = firmness * where(seen.gap > 0, seen.gap, self.widest)

    cdef real gap_for(self, real ends) noexcept nogil:
        return log(spread(max(self.choices, 1) / EXPLORING) / ends)

    cdef void weigh(self, Transition* t) noexcept nogil:
        """Clips a wild ρ. However large ρ is, it carries neither v nor r̄ past its target."""
        cdef real reach = BELIEF * most(self.seen.ratio, 1)
        cdef real record = clip(t.ratio, self.seen.ratio, 1e100)
        self.seen.ratio = where(t.ratio > 1, record, self.seen.ratio)
        t.ratio = least(t.ratio, reach)
        if not self.learns_q:
            self.steps.critic /= most(t.ratio * least(self.given.critic, 1), 1)
            self.steps.reward *= t.ratio / most(t.ratio * least(self.given.reward, 1), 1)

    cdef inline real temper(self, const Transition* t, real error) noexcept nogil:
        cdef Seen* seen = self.seen
        cdef real limit = self.steps.limit, fading = 0.25 * most(self.age.newest, 0.1 * FORGETTING)
        error *= self.trust
        cdef real size = size_of(error if self.learns_q else least(size_of(t.ratio * error), 1e150))
        seen.size = toward(seen.size, size, self.age.share)
        seen.peak = most(size_of(error), toward(seen.peak, spread(0), fading))
        if self.acts and not self.learns_q:  # the actor follows it
            return where(limit > 0, clip(error, -limit, limit), error)
        return error

    cdef int restore(self, dict arrays) except -1:
        cdef Seen* seen = self.seen
        if self.rewards is not None:
            self.rewards.restore(arrays)
        cdef flags negative = least(least(seen.count, seen.age), least(seen.peak, seen.ends)) < 0
        return require(not any(negative), "rule")


cdef inline Py_ssize_t count_active(const Vector* x) noexcept nogil:
    cdef Py_ssize_t i, count = x.count
    for i in range(x.count if x.values else 0):
        count -= x.values[i] == 0
    return count
