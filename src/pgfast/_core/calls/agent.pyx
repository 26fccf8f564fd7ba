"""The methods of `pgfast.Agent` that users call in loops."""

cimport cython
from libc.math cimport fabs

from pgfast._core.calls.batch cimport Rows, as_column, at_row, breathe, read_once
from pgfast._core.calls.reader cimport check_prob
from pgfast._core.calls.shared cimport LearnerCore
from pgfast._core.features.base cimport Vector, encode
from pgfast._core.inputs cimport read_flag, read_number
from pgfast._core.learning.learner cimport Claim, Learner
from pgfast._core.memory cimport copy_out, data_of
from pgfast._core.numbers cimport LARGEST_SUM
from pgfast._core.policies.actions cimport Continuous, to_units
from pgfast._core.state cimport TERMINATED_AVERAGE, State, Status, chance

import numpy as np

include "shortcut.pxi"


cdef class AgentCore(LearnerCore):
    def start(self, obs, info=None, *, mask=None):
        """Begin an episode and return the first action. Call it as ``start(*env.reset())``.

        The traces are cleared. An episode that was under way is dropped.
        """
        cdef Claim claim
        self.claim(&claim)
        self.begin(obs, info, mask)
        return self.learner.actions.to_object(self.learner.stream.now)

    def step(self, obs, reward, terminated=False, truncated=False, info=None, *, mask=None):
        """Learn from the last action's outcome and return the next action.

        Call it as ``step(*env.step(action))``.

        Parameters
        ----------
        obs
            The new observation. It is not read if `terminated`, and nor is its mask.
        reward : float
        terminated : bool
            The episode has ended, and nothing more can be earned.
        truncated : bool
            The episode was cut short. The critic's value of `obs` stands for the rest.
        info : dict, optional
            Its ``"action_mask"`` is used if there is no `mask`, and failing that the observation's.
        mask : array of flags, optional
            Which actions are allowed at `obs`.

        Returns
        -------
        action
            None once the episode has ended.
        """
        return take_step(self, obs, reward, terminated, truncated, info, mask)

    def act(self, obs, greedy=False, mask=None):
        """Return an action without learning: a draw from the policy, or the likeliest if `greedy`.

        The draws come from a stream of their own, so they do not change later training.
        """
        cdef Claim claim
        self.claim(&claim)
        cdef State* state
        state = self.query(obs, mask)
        self.learner.decide(state, self.learner.query_random, read_flag(greedy, "greedy"))
        return self.learner.actions.to_object(state)

    def probs(self, obs, mask=None):
        """Return the probability of each discrete action."""
        cdef Claim claim
        self.claim(&claim)
        cdef State* state
        require_discrete(self.learner)
        state = self.query(obs, mask)
        write_probs(self.learner, state, state.odds)
        return copy_out(state.odds, state.choices)

    def _sums(self, obs, mask):
        """The preference of each discrete action."""
        cdef Claim claim
        self.claim(&claim)
        cdef State* state
        state = self.query(obs, mask)
        return copy_out(state.sums, state.choices)

    def mean_and_sd(self, obs):
        """Return a Gaussian policy's mean and standard deviation in the Box's units, unclipped."""
        cdef Claim claim
        self.claim(&claim)
        cdef State* state
        if self.learner.actions.choices:
            raise TypeError("This agent's actions are discrete. Use probs.")
        state, space = self.query(obs, None), self.learner.actions.space
        self.learner.prepare(state)
        cdef Py_ssize_t d = self.learner.actions.dimensions
        return space.mean_and_sd(np.append(copy_out(state.sums, d), copy_out(state.sd + d, d)))

    def update(
        self, obs, action, reward, next_obs, terminated=False, *, prob=None, mask=None,
        next_mask=None
    ):
        """Learn from any one transition, however late or out of order.

        This is one update with λ = 0. The running episode, its traces and its pending action stay
        as they are.

        Parameters
        ----------
        obs, action, reward, next_obs, terminated
            The transition. If it is terminal, `next_obs` and `next_mask` are not read.
        prob : float, optional
            The probability with which the action was taken: `action_prob`, or `probs` at the
            time. The update is then weighted by π(action | obs) / prob.
        mask, next_mask : array of flags, optional
            The actions allowed at `obs` and at `next_obs`.
        """
        cdef Claim claim
        self.claim(&claim)
        cdef bint ends
        cdef double amount, behaviour = 0
        require_stepwise(self.learner)
        ends = read_flag(terminated, "terminated")
        self.read_state(self.learner.spare, obs, mask, "obs")
        self.learner.actions.read(action, self.learner.spare, "action")
        amount = read_number(reward, "reward")
        if not ends:
            self.read_state(self.learner.stream.next, next_obs, next_mask, "next_obs")
        if prob is not None:
            behaviour = check_prob(self.learner, read_number(prob, "prob"))
        encode(self.learner.spare.x[0])
        self.check(self.learner.update(amount, ends, behaviour))

    def probs_batch(self, obs, masks=None):
        """Return `probs` for each row of `obs`, as an array of shape (rows, actions)."""
        cdef Claim claim
        self.claim(&claim)
        cdef Py_ssize_t i = 0
        cdef double* out
        require_discrete(self.learner)
        rows = Rows(self, obs, masks, "obs", "masks")
        probs = np.zeros((rows.count, self.learner.actions.choices))
        out = data_of(probs)
        with at_row(&i):
            for i in range(rows.count):
                write_probs(self.learner, rows.query(i), out)
                out += self.learner.actions.choices
                breathe(i)
        return probs

    def act_batch(self, obs, greedy=False, masks=None):
        """Return what `act` would for each row of `obs` in turn, as an array."""
        cdef Claim claim
        self.claim(&claim)
        cdef Py_ssize_t i = 0
        cdef double* out
        cdef State* state
        cdef bint best = read_flag(greedy, "greedy")
        rows, random = Rows(self, obs, masks, "obs", "masks"), self.learner.query_random[0]
        cdef Py_ssize_t width = action_width(self.learner)
        numbers = np.empty((rows.count, width))
        out = data_of(numbers)
        with at_row(&i):
            for i in range(rows.count):
                state = rows.query(i)
                self.learner.decide(state, &random, best)
                if self.learner.actions.choices:
                    out[i] = state.action[0]
                else:
                    to_units(<Continuous>self.learner.actions, state.action, out + i * width)
                breathe(i)
        self.learner.query_random[0] = random
        return self.learner.actions.space.decode_all(numbers)

    def update_batch(
        self, obs, actions, rewards, next_obs, terminated=None, *, probs=None, masks=None,
        next_masks=None
    ):
        """Do `update` for each row in turn.

        Every row is checked first: if one is bad, the error names it and nothing is applied.
        A `DivergenceError` names its row too, and the rows before it stay applied.
        """
        cdef Claim claim
        self.claim(&claim)
        cdef Py_ssize_t i = 0
        require_stepwise(self.learner)
        before = Rows(self, obs, masks, "obs", "masks")
        after = ends = None
        if terminated is not None:
            terminated = as_column(terminated, "terminated").copy()  # it decides what is read
            ends = terminated.ravel() != 0
        if ends is None or not ends.all():
            after = Rows(self, next_obs, next_masks, "next_obs", "next_masks", ends)
        log = Logged(before, after, actions, rewards, terminated, probs)
        with at_row(&i):
            for i in range(log.before.count):
                log.load(i, True)
                breathe(i)
            for i in range(log.before.count):
                log.learn(i)
                breathe(i)

    @property
    def theta(self):
        """The actor's weights, as a read-only copy. Assign an array to set them.

        The shape is (features, actions). A Gaussian policy's columns are μ for each dimension,
        then ln σ for each. With `PerAction` features the shape is (features,).
        """
        return self._weights("theta")

    @theta.setter
    def theta(self, values):
        self._assign("theta", values)

    @property
    def action_prob(self):
        """The probability with which the pending action was drawn, or None if there is none.

        For a Gaussian policy it is a density, with the tail's mass for a component at its bound.
        """
        cdef Claim claim
        self.claim(&claim)
        if not self.learner.stream.done:
            return self.learner.probability(self.learner.stream.now)


cdef inline object take_step(LearnerCore self, obs, reward, terminated, truncated, info, mask):
    cdef Claim claim
    self.claim(&claim)
    self.advance(obs, reward, terminated, truncated, info, mask, NULL)
    if not self.learner.stream.done:
        return self.learner.actions.to_object(self.learner.stream.now)


take_shortcut(AgentCore.step)


@cython.final
@cython.internal
cdef class Logged:
    """The columns of `update_batch`, and the row that is loaded."""

    cdef Rows before, after
    cdef const double* actions
    cdef const double* rewards
    cdef const double* endings
    cdef const double* probs
    cdef double reward, prob
    cdef bint ends
    cdef bint are_alike  # the first row's observation stands for all in the check

    def __cinit__(self, Rows before not None, Rows after, actions, rewards, ends, probs):
        cdef Learner learner = before.reader.learner
        if after is not None and after.count != before.count:
            raise ValueError(
                f"next_obs has {after.count} rows, but obs has {before.count}. Pass one for each."
            )
        self.before, self.after = before, after
        read_once([before] if after is None else [before, after])
        self.are_alike = before.sound and before.masks is None and (
            after is None or after.sound and after.masks is None and after.length == before.length
        )
        space = learner.actions.space
        actions = space.encode_all(as_column(space.flatten_all(actions), "actions"))
        self.actions = before.beside(actions, "actions", action_width(learner))
        self.rewards = before.beside(rewards, "rewards", 1)
        if ends is not None:
            self.endings = before.beside(ends, "terminated", 1)
        if probs is not None:
            self.probs = before.beside(probs, "probs", 1)

    cdef int load(self, Py_ssize_t i, bint only_checks) except -1:
        """Checks all of a row, or else loads all but its next observation."""
        cdef Learner learner = self.before.reader.learner
        cdef double ending = self.endings[i] if self.endings else 0
        cdef const double* action = self.actions + i * action_width(learner)
        if ending != 0 and ending != 1:
            read_flag(ending, "terminated")  # for its error
        self.ends, self.reward = ending != 0, self.rewards[i]
        if self.ends and learner.average_reward:
            raise learner.error(TERMINATED_AVERAGE)
        if not fabs(self.reward) <= LARGEST_SUM:
            read_number(self.reward, "reward")  # for its error
        self.prob = check_prob(learner, self.probs[i]) if self.probs else 0
        if not only_checks:
            self.before.load(i, learner.spare)
        elif i == 0 or not self.are_alike:
            self.before.check(i, learner.spare)
            if not self.ends:
                self.after.check(i, learner.stream.next)
        if not learner.actions.adopt(action, learner.spare):
            numbers = copy_out(action, action_width(learner))
            raise learner.actions.refusal(numbers.squeeze(), "action")
        return 0

    cdef int learn(self, Py_ssize_t i) except -1:
        """Where a row starts at the state at which the last ended, its features are kept."""
        cdef Learner learner = self.before.reader.learner
        cdef Vector* last = learner.stream.next.x[0]
        cdef bint follows = i > 0 and not self.ends and self.before.equals(i, last)
        if follows:
            learner.stream.next.x[0] = learner.spare.x[0]
            learner.spare.x[0] = last
        self.load(i, False)
        if not follows:
            encode(learner.spare.x[0])
        if not self.ends:
            self.after.lend(i, learner.stream.next)
        cdef Status status = learner.update(self.reward, self.ends, self.prob)
        if not self.ends:
            self.after.take_back()
        return self.before.reader.check(status)


cdef inline Py_ssize_t action_width(Learner learner) noexcept:
    return max(learner.actions.dimensions, 1)


cdef inline void write_probs(Learner learner, State* state, double* out) noexcept:
    cdef Py_ssize_t a
    learner.prepare(state)
    for a in range(state.choices):
        out[a] = chance(state, a)


cdef inline int require_discrete(Learner learner) except -1:
    if not learner.actions.choices:
        raise TypeError("A Gaussian policy has no list of probabilities. Use mean_and_sd.")
    return 0


cdef inline int require_stepwise(Learner learner) except -1:
    if learner.episodic:
        raise ValueError(
            "estimator='reinforce' learns from whole episodes, so it has no update. "
            "Use start and step, or estimator='td_error'."
        )
    return 0
