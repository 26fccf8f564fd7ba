# A constant in the rewards matters only if the agent has a say in when episodes end.

from pgfast._core.numbers cimport (
    any, clip, column_at, flags, most, real, root, row_dot, spread, where
)
from pgfast._core.state cimport State


cdef extern from * nogil:
    const double PROOF "4.0"  # standard errors
    const double HEARING "100.0"  # terminations, in which a say usually shows


cdef struct Evidence:  # sums of something whose mean is 0 if the agent has no say
    real total, squares


cdef struct Endings:
    real length, longest  # of this episode so far, and of any
    real shortest  # of those that terminated; 0 if none has
    real has_say  # 1 once any kind of evidence is beyond chance
    real steps, terminations
    real trace, link  # this episode's recent leanings, and how they went with its ending
    real episodes, usual  # and the mean root of their lengths
    Evidence links, last_draws, trend


cdef inline void begin_episode(Endings* e, flags starting) noexcept nogil:
    e.length = where(starting, 0, e.length)
    e.trace = where(starting, 0, e.trace)
    e.link = where(starting, 0, e.link)


cdef inline flags lengths_vary(const Endings* e) noexcept nogil:
    """Whether an episode has outlasted one that terminated."""
    return (e.shortest > 0) & (e.shortest < e.longest)


cdef inline real leaning(const State* state, Py_ssize_t dimensions) noexcept nogil:
    """How much further than expected the draw went the way that the policy leans.

    A Gaussian leans away from the middle of the range, and toward its own mean.
    """
    cdef real total = spread(0), noise
    cdef Py_ssize_t i
    if not dimensions:
        total = row_dot(state.odds, state.odds, state.choices) / state.total
        return (column_at(state.odds, state.action[0]) - total) / state.total
    for i in range(dimensions):
        noise = (state.action[i] - state.sums[i]) / state.sd[dimensions + i]
        noise = clip(noise, -10, 10)
        total += noise * clip(state.sums[i], -1, 1) + 0.25 * (1 - noise * noise)
    return total


cdef inline void watch_draw(Endings* e, flags runs, real leant, flags terminated) noexcept nogil:
    """Without a say, terminations ignore how the last draw leant, or the last few."""
    cdef real ended = where(terminated, 1, spread(0))
    e.steps += where(runs, 1, spread(0))
    e.terminations += where(runs, ended, 0)
    cdef real hazard = e.terminations / most(e.steps, 1)
    e.trace = where(runs, (1 - hazard) * e.trace + leant, e.trace)
    e.link += where(runs, e.trace * (ended - hazard), 0)
    # Endings are rare, so a lucky run without one would make the observed square too small.
    cdef real square = 0.5 * ((ended - hazard) * (ended - hazard) + hazard * (1 - hazard))
    e.last_draws.total += where(runs, leant * (ended - hazard), 0)
    e.last_draws.squares += where(runs, leant * leant * square, 0)


cdef inline void watch_length(
    Endings* e, flags terminated, flags over, bint online, bint on_policy
) noexcept nogil:
    """Without a say, lengths stay alike as the agent learns."""
    cdef real length = e.length + 1
    cdef real known = length if online else spread(1)  # a log's rows may come in any order
    cdef flags shorter = terminated & ((e.shortest == 0) | (known < e.shortest))
    e.length, e.longest = length, most(e.longest, length)
    e.shortest = where(shorter, known, e.shortest)
    if not on_policy:  # nothing shows what another policy's draws had to do with it
        e.has_say = where(lengths_vary(e), 1, e.has_say)
    if any(over):
        weigh_episode(e, over & (e.has_say == 0))
        begin_episode(e, over)


cdef inline void weigh_episode(Endings* e, flags runs) noexcept nogil:
    if not any(runs):
        return
    cdef real surprise = where(runs, root(e.length) - e.usual, 0)
    e.episodes += where(runs, 1, spread(0))
    e.usual += surprise / most(e.episodes, 1)
    count_in(&e.links, where(runs, e.link, 0))
    count_in(&e.trend, where(e.episodes > 1, surprise, 0))
    cdef flags proven = proves(&e.links) | proves(&e.last_draws) | proves(&e.trend)
    e.has_say = where(runs & proven & lengths_vary(e), 1, e.has_say)


cdef inline void count_in(Evidence* evidence, real more) noexcept nogil:
    evidence.total += more
    evidence.squares += more * more


cdef inline flags proves(const Evidence* evidence) noexcept nogil:
    return evidence.total * evidence.total > PROOF * PROOF * evidence.squares


cdef inline real doubt(const Endings* e) noexcept nogil:
    """The share of steps that must try another action, since only those can show a say."""
    return spread(1.5) / root(most(e.terminations, HEARING))
