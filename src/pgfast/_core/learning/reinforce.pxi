cimport cython
from cpython.object cimport PyObject, PyTypeObject
from cpython.time cimport perf_counter

from pgfast._core.memory cimport copy_out
from pgfast._core.numbers cimport flags, real
from pgfast._core.state cimport (
    DIVERGED, OK, OUT_OF_MEMORY, UNFINISHED, State, Status, Transition, faded, logged
)


@cython.final
cdef class Reinforce(ActorCritic):
    """The return takes the place of the TD target (Sutton & Barto, 13.3 and 13.4). For a lone run.
    """

    cdef Recollection episode
    cdef State* replayed
    cdef State* nowhere
    cdef real actor_discount
    cdef bint baseline
    cdef object recipe
    cdef Transition t  # of the replay under way
    cdef Py_ssize_t left, at  # how many visits that has yet to learn from, and where the next is

    def __cinit__(self, Kit kit, *_):
        self.episode, self.episodic, self.foresees = Recollection(kit), True, False
        self.actor_discount, self.baseline = kit.settings.actor_discount, kit.settings.baseline

    cdef int attach(self, Kit kit, Weights weights) except -1:
        self.replayed, self.nowhere = kit.state(), kit.state()
        ActorCritic.attach(self, kit, weights)
        self.recipe = best_recipe(self.own)
        return 0

    cdef void begin(self, flags starting) noexcept nogil:
        self.episode.clear()
        self.left = 0

    cdef Status learn(self, Transition* t) noexcept nogil:
        cdef Status status
        if not self.left:
            status = Estimator.learn(self, t) or self.episode.add(t.now, t.reward)
            if status != OK or not (t.terminated or t.truncated):
                return status
            self.add_up_returns(self.value(t.next) if self.baseline and not t.terminated else 0)
        cdef PyObject* recipe = <PyObject*>self.recipe
        if recipe.ob_type == <PyTypeObject*>TextbookOnRows:
            status = replay(self, <TextbookOnRows>recipe, True)
        elif recipe.ob_type == <PyTypeObject*>TextbookOnColumns:
            status = replay(self, <TextbookOnColumns>recipe, True)
        else:
            status = replay(self, self.own, False)
        if status != UNFINISHED:
            self.begin(True)
        return status

    cdef void add_up_returns(self, double beyond) noexcept nogil:
        """They replace the rewards. `beyond` is the return after the last."""
        cdef double* returns = self.episode.rewards.data
        cdef Py_ssize_t i
        self.left, self.at = self.episode.rewards.length, 0
        self.t = logged(self.replayed, self.nowhere, 0, True)
        for i in reversed(range(self.left)):
            returns[i] = beyond = returns[i] + self.own.critic.discount * beyond

    cdef int save(self, dict arrays) except -1:
        """An episode whose replay was interrupted is over."""
        cdef Episode plain = Episode(self.weights.kit)
        if not self.left:
            self.episode.copy_to(plain, self.replayed)
        arrays["episode"] = copy_out(plain.visits.data, plain.visits.length)
        arrays["episode_rewards"] = copy_out(plain.rewards.data, plain.rewards.length)
        return 0

    cdef int restore(self, dict arrays) except -1:
        visits = stored(arrays, "episode", (None,))
        rewards = stored(arrays, "episode_rewards", (None,))
        return require(self.episode.restore(visits, rewards, self.replayed), "episode")


ctypedef fused Replaying:
    AnyParts
    TextbookOnRows
    TextbookOnColumns


cdef Status replay(Reinforce self, Replaying parts, bint brief) noexcept nogil:
    """Updates for each visit in turn, for a slice of time."""
    cdef Transition* t = &self.t
    cdef double error, start = perf_counter()
    cdef Py_ssize_t visit, work
    while self.left:
        visit = self.episode.rewards.length - self.left
        self.at = self.episode.hand_back(visit, self.at, t.now, parts.weights)
        if self.at < 0:
            return OUT_OF_MEMORY
        parts.weights.read(t.now, NULL, brief)
        if not parts.weights.settle(t.now):
            return DIVERGED
        parts.policy.prepare(t.now, brief)
        error = self.episode.rewards.data[visit] - (self.value(t.now) if self.baseline else 0)
        aim(parts, t, brief)
        if not follow(parts, t, error, brief):
            return DIVERGED
        parts.weights.kit.remember()  # this update stands, even if a later one diverges
        t.emphasis = faded(t.emphasis, self.actor_discount)
        self.left -= 1
        work = t.now.x[0].count * parts.weights.width + t.now.x[0].length
        if self.left and (self.left & 63 == 0 or work > 50_000):
            if perf_counter() - start > SLICE:
                return UNFINISHED
    return OK


@cython.final
cdef class NoBaseline(Critic):
    """A value that stays as it was given."""

    def __cinit__(self, Kit kit, *_):
        self.columns = kit.claim(1, False, False)

    cdef real value(self, const State* state) noexcept nogil:
        return state.sums[self.columns.first] + self.offset


def reinforce(Kit kit):
    critic = StateValues if kit.settings.baseline else NoBaseline
    return actor_critic(kit, new_policy(kit, False), critic, error_follower(kit), Reinforce)
