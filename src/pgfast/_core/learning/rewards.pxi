# What the auto rule makes of rewards. docs/defaults.md gives the reasons.

cimport cython

from pgfast._core.numbers cimport (
    LARGEST_SUM, all, any, clip, everywhere, flags, least, most, no, real, size_of, spread,
    unlikely, where
)
from pgfast._core.state cimport Estimates, Transition, is_online


cdef extern from * nogil:
    const double FORGETTING "1e-4"  # the least share of a new number in a running mean
    const double BELIEF "10.0"  # a number may beat all earlier ones by this factor
    const double LOUDEST "6.0"  # spreads: so large a constant already decides a choice


cdef struct Age:
    real count, newest  # t and 1/t
    real share  # of a new number in a running mean
    real steps  # since the latest setback
    real youth  # which they take from 1 down to 0


cdef struct RewardsSeen:
    real record, mean, spread  # the first and the last are of a reward's distance from the mean
    real widest  # the largest spread so far
    real best  # the largest mean since the latest setback
    real hazard  # the mean of 1 − γ, where γ is 0 at termination
    real excess  # the part of the mean that is taken out, though the episodes' lengths vary
    real level  # what is added to every value; under average reward, what has been added to r̄


@cython.final
cdef class Rewards(Part):
    """Tames a wild reward, and finds the level of the values unless it was given.

    The critic never sees the level. It is paid each reward less the level's share of it.
    """

    cdef RewardsSeen* seen
    cdef Endings* endings
    cdef Estimates* estimates
    cdef Py_ssize_t dimensions
    cdef bint finds_level, average
    cdef flags improves  # or else the values are all that it learns
    cdef real discount, leak

    def __cinit__(self, Kit kit):
        self.seen = <RewardsSeen*>kit.undoable("rewards_seen", sizeof(RewardsSeen))
        self.endings = <Endings*>kit.undoable("endings", sizeof(Endings))
        self.dimensions = kit.actions.dimensions
        self.estimates, self.average = kit.estimates, kit.settings.average_reward
        self.finds_level = kit.settings.initial_value is None

    cdef int configure(self, list settings) except -1:
        cdef real step
        each(settings, "actor_step", &step)
        self.improves = (step != 0) | everywhere(not settings[0].reads("actor_step"))
        each(settings, "discount", &self.discount)
        self.leak = where(self.discount < 1, 1 - self.discount, 1e-3)
        return 0

    cdef inline void receive(self, Transition* t, const Age* age, real breadth) noexcept nogil:
        cdef real reward = self.believe(t.reward, age)
        if self.finds_level and self.average:
            self.lead_reward_rate(age, self.bonus(age, breadth))
        elif self.finds_level:
            reward -= self.charge(t, age, breadth)
        t.reward = where(size_of(t.reward) <= LARGEST_SUM, reward, t.reward)  # or it is refused

    cdef inline real believe(self, real reward, const Age* age) noexcept nogil:
        """Nothing tells whether the first reward is wild, so the second takes its place."""
        cdef RewardsSeen* seen = self.seen
        cdef real record = seen.record, distance = size_of(reward - seen.mean)
        cdef flags wild = (distance > BELIEF * record) & (age.count > 1)
        seen.record = most(distance, (1 - age.newest) * record)
        if unlikely(any(wild)):
            reward = where(wild, clip(reward, seen.mean - record, seen.mean + record), reward)
        seen.mean = where(age.count > 2, toward(seen.mean, reward, age.share), reward)
        seen.spread = toward(seen.spread, size_of(reward - seen.mean), age.share)
        # A cost that has long been the same gives no unit but itself.
        cdef flags constant = (seen.spread == 0) & (age.count > 100)
        seen.widest = most(seen.widest, where(constant, -seen.mean, seen.spread))
        return reward

    cdef inline flags has_fallen(self, real usual_error, real largest_error) noexcept nogil:
        """Whether the mean reward has fallen by more than noise or a few rare events explain."""
        cdef RewardsSeen* seen = self.seen
        cdef real margin = 0.4 * most(usual_error, seen.spread) + 10 * FORGETTING * largest_error
        cdef flags fallen = seen.best - seen.mean > margin
        seen.best = where(fallen, seen.mean, most(seen.best, seen.mean))
        return fallen

    cdef inline real bonus(self, const Age* age, real breadth) noexcept nogil:
        """How much more than the mean reward the untried is hoped to pay at each step."""
        cdef real spread = self.seen.spread, cost = most(-self.seen.mean, 0)
        cdef real hope = 1.5 * age.youth * spread / (breadth * breadth)
        cdef real saving = where(spread > 0, 0.5 * cost, cost)  # by a way out, if none is known
        saving = least(saving, 1e4 * self.seen.widest / (age.steps + 1000))
        cdef real bonus = where(self.endings.shortest == 0, hope + saving, hope)
        return where(cost > 0, least(bonus, cost), bonus)

    cdef inline void lead_reward_rate(self, const Age* age, real bonus) noexcept nogil:
        cdef real level = self.seen.mean + 2 * bonus
        level = where(age.count > 2, most(level, self.seen.level), level)
        self.estimates.reward_rate += level - self.seen.level
        self.seen.level = level

    cdef inline void time_episode(self, Transition* t) noexcept nogil:
        cdef Endings* e = self.endings
        cdef bint on_policy = is_online(t) and not t.off_policy
        cdef flags unsure = self.is_unsure()
        if unlikely(any(unsure)) and on_policy:
            watch_draw(e, unsure, leaning(t.now, self.dimensions), t.terminated)
        watch_length(e, t.terminated, t.terminated | t.truncated, is_online(t), on_policy)
        self.seen.excess, unsure = spread(0), self.is_unsure()
        if unlikely(any(unsure)):
            self.seen.excess = where(unsure & self.improves, self.excess(), 0)
        # With no discount and no known way out, the episodes' length keeps the values finite.
        t.leak = where((self.discount == 1) & (e.shortest == 0), 1 / most(e.longest, 100), 0)

    cdef inline flags is_unsure(self) noexcept nogil:
        return (self.endings.has_say == 0) & (self.seen.spread > 0) & lengths_vary(self.endings)

    cdef inline real excess(self) noexcept nogil:
        """A large constant is heard at first, in case it matters. One within a spread stays."""
        cdef RewardsSeen* seen = self.seen
        cdef real hearings = self.endings.terminations * (0.5 / HEARING)
        cdef real heard = LOUDEST * seen.widest / (1 + hearings * hearings)
        heard = most(heard, seen.spread * (seen.spread / most(size_of(seen.mean), seen.spread)))
        return seen.mean - clip(seen.mean, -heard, heard)

    cdef inline flags is_in_doubt(self) noexcept nogil:
        """Whether the agent would be learning the wrong thing, if it did have a say."""
        return 2 * size_of(self.seen.excess) > size_of(self.seen.mean)

    cdef inline real doubt(self) noexcept nogil:
        """The share of steps that must explore meanwhile."""
        return where(self.is_in_doubt(), doubt(self.endings), 0)

    cdef inline real charge(self, Transition* t, const Age* age, real breadth) noexcept nogil:
        """Sets the level, and returns the part of the reward that it accounts for."""
        cdef RewardsSeen* seen = self.seen
        cdef flags expected = t.terminated & (self.endings.shortest > 0)
        self.time_episode(t)
        cdef flags fixed = no(lengths_vary(self.endings)), quiet = seen.excess != 0
        cdef real fading = 1 - self.discount + t.leak, lost = where(t.terminated, 1, fading)
        seen.hazard = toward(seen.hazard, where(lost > 0, lost, self.leak), age.share)
        seen.level = most(seen.level, 0)
        if unlikely(any(t.terminated | t.truncated)):
            seen.level = most(
                seen.level, where(t.terminated | t.truncated, seen.mean / seen.hazard, 0)
            )
        cdef real charge = lost * seen.level, level
        if not any(fixed | quiet):
            return charge

        cdef real horizon = 1 / seen.hazard, hoped = self.bonus(age, breadth) * horizon
        level = most(seen.mean - seen.excess, 0) * horizon
        charge = where(quiet, seen.excess + lost * level, charge)
        seen.level = where(quiet, seen.excess * horizon + level, seen.level)
        # The first way out is not charged for the hope that it ends: its length may be chance.
        seen.level = where(fixed, seen.mean * horizon + hoped, seen.level)
        return where(fixed, seen.mean + where(expected, 1, fading) * hoped, charge)

    cdef int restore(self, dict arrays) except -1:
        cdef RewardsSeen* seen = self.seen
        cdef flags valid = (seen.record >= 0) & (seen.spread >= 0) & (seen.hazard >= 0)
        return require(all(valid & no(seen.hazard > 1)), "rewards_seen")


cdef inline real toward(real mean, real number, real share) noexcept nogil:
    """A running mean's next value. It drops to 0 rather than linger among the slow denormals."""
    mean += share * (number - mean)
    return where(size_of(mean) < 1e-250, 0, mean)
