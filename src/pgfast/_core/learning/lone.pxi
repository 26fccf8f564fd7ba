cimport cython
from libc.string cimport memcpy

from pgfast._core.features.base cimport PER_ACTION, FeatureMap, encode
from pgfast._core.features.hashed cimport Hashed
from pgfast._core.learning.learner cimport Learner
from pgfast._core.memory cimport copy_out
from pgfast._core.numbers cimport LARGEST_SUM, Random, uniform
from pgfast._core.policies.actions cimport Actions
from pgfast._core.state cimport (
    BAD_OBSERVATION, DIVERGED, OK, Result, State, Status, Transition, logged
)

import numpy as np

cdef enum:  # one seed gives separate random streams, none of them an environment's
    LEARNING = 1
    QUERIES = 2
    EVALUATION = 3


@cython.final
cdef class Holding:
    """One of a learner's arrays of weights."""

    cdef Weights weights
    cdef const Columns* columns
    cdef tuple shape
    cdef object gains


cdef Holding holding(Weights weights, const Columns* columns, source):
    cdef Holding held = Holding()
    held.weights, held.columns, held.gains = weights, columns, source._gains
    held.shape = source.size,
    if columns.per_action and weights.kit.features.form != PER_ACTION:
        held.shape += columns.count,
    return held


@cython.final
cdef class Lone(Learner):
    """An engine with one run, and what only that needs: queries, logs, and its state as arrays."""

    cdef readonly Engine engine
    cdef Lone owner  # of the weights, if they are another's
    cdef bint is_busy
    cdef bint is_led  # by a behaviour that is not in its settings

    def __cinit__(
        self, source, FeatureMap features not None, Actions actions not None, settings,
        Lone owner=None
    ):
        self.source, self.features, self.actions = source, features, actions
        self.settings, self.owner = settings, owner
        if owner is None:
            settings.require_suited(source, features.is_sparse, features.is_measured)
            self.engine = new_engine(features, actions, [settings])
        else:
            self.engine = player_for(owner.engine)
        cdef Kit kit = self.engine.kit
        self.stream, self.spare, self.estimates = self.engine.stream, kit.state(), kit.estimates
        self.busy = &self.is_busy if owner is None else owner.busy
        self.usual_choices = -1 if features.form == PER_ACTION else actions.choices
        self.can_take = self.engine.weights.can_take
        self.episodic = self.engine.estimator.episodic
        self.average_reward = self.engine.average_reward
        self.needs_last_mask = owner is None and (
            self.engine.estimator.values.per_action or features.form == PER_ACTION
        )
        if self.average_reward:
            self.estimates.reward_rate = settings.offset
        self.query_random = <Random*>kit.take(sizeof(Random))
        kit.saves_only("query_random", self.query_random, sizeof(Random), cnp.NPY_UINT64)

    def configure(self, settings):
        """Takes the settings that may change during a run."""
        self.engine.configure([settings])
        self.settings = settings

    def seed(self, seed):
        self.stream.random, self.query_random[0] = seeded(seed, LEARNING), seeded(seed, QUERIES)

    @property
    def level(self):
        """What the step rule adds to every value."""
        return self.engine.parts.rule.level() if self.engine.parts.rule is not None else 0.0

    def frozen(self, seed, bint greedy):
        """A learner that plays this one's policy and changes nothing."""
        cdef Lone player = Lone(self.source, self.features, self.actions, self.settings, self)
        player.stream.random, player.engine.greedy = seeded(seed, EVALUATION), greedy
        return player

    def follow(self, behaviour):
        """Lets "uniform" or another learner act, or with None what its settings say.

        The running episode is dropped, since its pending action is not theirs.
        """
        cdef Kit kit = self.engine.kit
        self.claim()
        self.busy[0], self.stream.done = False, True
        if isinstance(behaviour, Learner):
            self.engine.follow(Borrowed(kit, behaviour))
        else:
            self.engine.follow(Behaviour(kit) if behaviour or self.settings.behaviour else None)
        self.is_led = behaviour is not None

    @property
    def shape(self):
        """Learners may share an engine's lanes if this is equal, and not None."""
        cdef Kit kit = self.engine.kit
        if self.owner is not None or self.stream.stale or self.settings.estimator not in IN_LANES:
            return None
        if self.is_led or self.settings.separates_critic or not self.engine.weights.suits_lanes():
            return None
        return (
            type(self.engine.weights), kit.stride or self.features.size, self.features.has_tilings,
            self.features.has_ones(), self.engine.weights.has_traces, self.actions.space,
            self.settings.structure,
        )

    cdef Status begin(self) noexcept nogil:
        return self.engine.begin(True)

    cdef Status step(self, double reward, bint terminated, bint truncated) noexcept nogil:
        cdef Result result = Result(reward, terminated, truncated)
        return self.engine.step(&result)

    cdef Status step_to(self, const double* numbers, double reward) noexcept nogil:
        cdef const State* before = self.stream.now if self.engine.estimator.foresees else NULL
        if not self.engine.weights.take(self.stream.next, before, numbers):
            return BAD_OBSERVATION
        self.engine.weights.taken = self.stream.next
        cdef Status status = self.step(reward, False, False)
        self.engine.weights.taken = NULL
        return status

    cdef Status step_weighted(
        self, double reward, bint terminated, bint truncated, double ratio
    ) noexcept nogil:
        cdef Result result = Result(reward, terminated, truncated)
        return <Status>step_off_policy(<void*>self.engine, &result, &ratio)

    cdef Status update(self, double reward, bint terminated, double prob) noexcept nogil:
        cdef Transition t = logged(self.spare, self.stream.next, reward, terminated)
        self.engine.weights.read(t.now, NULL, False)
        if not self.engine.weights.settle(t.now):
            return DIVERGED
        self.engine.policy.prepare(t.now, False)
        if prob:
            t.ratio, t.off_policy = self.engine.policy.probability(t.now) / prob, True
        return self.count(learn(self.engine, self.engine.parts, &t, False))

    cdef Status approach(self, double target) noexcept nogil:
        cdef Transition t = logged(self.stream.next, self.engine.experience.nowhere, 0, True)
        self.engine.kit.remember()
        cdef Status status = self.engine.estimator.approach(&t, target)
        if status != OK:
            self.engine.kit.undo()
        elif self.engine.kit.has_gauges:
            (<Hashed>self.features).measure(t.now.x[0], self.engine.kit.scaling)
        return self.count(status)

    cdef inline Status count(self, Status status) noexcept nogil:
        """After an update from outside the running episode."""
        if status == OK:
            self.stream.steps += 1
            self.stream.stale = True
        return status

    cdef Status appraise(self) noexcept nogil:
        return OK if self.engine.appraise(self.stream.next, True) else DIVERGED

    cdef void prepare(self, State* state) noexcept nogil:
        self.engine.policy.prepare(state, False)

    cdef void decide(self, State* state, Random* random, bint greedy) noexcept nogil:
        self.engine.policy.prepare(state, False)
        if greedy:
            self.engine.policy.pick_best(state)
        else:
            self.engine.policy.draw(state, random, False)

    cdef double probability(self, const State* state) noexcept nogil:
        if self.engine.behaviour is not None and state == self.stream.now:
            return self.engine.behaviour.probability(state)
        return self.engine.policy.probability(state)

    cdef double value(self, State* state) noexcept nogil:
        return self.engine.estimator.value(state)

    # θ and w, in the shapes that users see.

    cdef Holding holding(self, str name):
        """Where "theta", "w" or the natural gradient's "u" lies."""
        cdef Engine engine = self.engine
        if name != "w":
            if name == "u" and engine.kit.drift != NULL:
                return holding(engine.weights, engine.kit.drift.along, self.source)
            return holding(engine.weights, &engine.policy.columns, self.source)
        if not self.settings.separates_critic:
            return holding(engine.weights, &engine.estimator.values, self.source)
        source = self.settings.critic_features or self.source
        return holding(engine.parts.critic.apart, &engine.estimator.values, source)

    def weights_shape(self, name):
        return self.holding(name).shape

    def get_weights(self, name):
        cdef Holding held = self.holding(name)
        weights = held.weights.get(held.columns)
        if held.gains is not None:
            weights *= held.gains[:, None]
        return weights.reshape(held.shape)

    def set_weights(self, name, weights):
        cdef Holding held = self.holding(name)
        weights = weights.reshape(len(weights), -1)
        if held.gains is not None:
            weights = weights / held.gains[:, None]
        held.weights.assign(held.columns, weights)
        if held.weights is not self.engine.weights:
            self.engine.parts.critic.note_assignment()
        self.stream.stale = True

    @property
    def scaling(self):
        """The inputs' means and units, as two rows, once it has measured any. Otherwise None."""
        if self.features.is_measured and self.stream.steps:
            return copy_out(self.engine.kit.scaling, 2 * self.features.inputs).reshape(2, -1)

    # All that learning has changed, as plain arrays.

    def save(self):
        """The sums at S are kept as they stand. Computed afresh they would round differently."""
        cdef Kit kit = self.engine.kit
        cdef Episode pending = Episode(kit)
        if not self.stream.done and pending.append(self.stream.now, 0) != OK:
            raise MemoryError
        arrays = {}
        for name, (at, count, kind) in kit.to_save.items():
            arrays[name] = view(at, count, kind)[:, 0].copy()
        arrays["pending"] = copy_out(pending.visits.data, pending.visits.length)
        sums = copy_out(self.stream.now.sums, kit.columns)[kit.claimed()]
        arrays["pending_sums"] = sums[:0] if self.stream.done else sums
        if self.engine.policy.is_greedy:  # the sums have moved on since the action was drawn
            choices = 0 if self.stream.done else self.stream.now.choices
            arrays["pending_odds"] = copy_out(self.stream.now.odds, choices)
        arrays["stale"] = np.array([self.stream.stale], np.int64)
        if kit.has_gauges:
            gauges_of(kit).save(arrays, "gauges")
        for part in self.engine.all_parts():
            (<Part>part).save(arrays)
        return arrays

    def restore(self, arrays):
        """Takes over what `save` gave. If that raises, this new learner must be thrown away."""
        cdef Kit kit = self.engine.kit
        arrays = dict(arrays)
        for name, (at, count, kind) in kit.to_save.items():
            own = view(at, count, kind)[:, 0]
            own[:] = stored(arrays, name, own.shape, own.dtype)
        if kit.has_gauges:
            gauges_of(kit).restore(arrays, "gauges")
        for part in self.engine.all_parts():
            (<Part>part).restore(arrays)
        self.stream.stale = stored(arrays, "stale", (1,), np.int64)[0] != 0
        visit = stored(arrays, "pending", (None,))
        sums = stored(arrays, "pending_sums", (len(kit.claimed()) if len(visit) else 0,))
        if self.engine.policy.is_greedy:
            odds = stored(arrays, "pending_odds", (None,))
        require(not arrays, f"set of arrays, with {sorted(arrays)},")
        self.stream.done = len(visit) == 0
        if len(visit):
            self.restore_pending(visit, sums)
        if len(visit) and self.engine.policy.is_greedy:
            fits = len(odds) == self.stream.now.choices and (odds >= 0).all()
            require(fits and 0.5 < odds.sum() < 2, "pending_odds")
            view(<size_t>self.stream.now.odds, len(odds), cnp.NPY_DOUBLE)[:, 0] = odds
            add_up_odds(self.stream.now)

    cdef int restore_pending(self, visit, sums) except -1:
        cdef State* now = self.stream.now
        require(Episode(self.engine.kit).restore(visit, np.zeros(1), now), "pending")
        require(np.abs(sums).max() <= LARGEST_SUM, "pending_sums")
        encode(now.x[0])
        self.engine.weights.read(now, NULL, False)
        cdef Kit kit = self.engine.kit
        view(<size_t>now.sums, kit.columns, cnp.NPY_DOUBLE)[kit.claimed(), 0] = sums
        self.engine.policy.prepare(now, False)
        return 0


cdef Engine player_for(Engine owner):
    """An engine with a stream of its own, which only reads another's weights and policy."""
    cdef Kit kit = Kit(owner.kit.features, owner.kit.actions, owner.kit.settings)
    kit.columns, kit.stride, kit.table = owner.kit.columns, owner.kit.stride, owner.kit.table
    kit.scaling, kit.has_gauges = owner.kit.scaling, False
    kit.may_repeat = owner.kit.may_repeat
    return Engine(kit, Estimator(kit, owner.policy), owner.weights)


cdef Random seeded(seed, int purpose) except *:
    a, b, c = np.random.SeedSequence(seed, spawn_key=(purpose,)).generate_state(3, np.uint64)
    cdef Random random = Random(a, b, c, 1)
    for _ in range(12):  # as NumPy's SFC64 warms up
        uniform(&random)
    return random
