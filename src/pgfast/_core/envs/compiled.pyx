# cython: initializedcheck=False
"""Users' environments, called through the structs of include/pgfast_env.h."""

import copy

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete

cimport cython
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid, PyCapsule_New
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, fabs, floor, isfinite
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset

from pgfast._core.envs.simulator cimport Action, Outcome, Simulator, finite_numbers
from pgfast._core.simd cimport kernels

include "../../include/pgfast_env.pxd"

cdef enum:
    LONG = 24  # numbers in an observation, beyond which vectors are worth a call

# The callbacks' results are examined here, not by the check that Cython would add to each call.
ctypedef int (*Callback)(pgfast_call* call) noexcept nogil

cdef extern from *:
    bint unlikely(bint condition) nogil
    # Does nothing, but Cython follows it with a look for a pending exception.
    void raise_if_pending "(void)"(int) except *

cdef enum Kind:
    DOUBLES
    SINGLES
    INTEGERS

MAX_SIZE = 10**7


def check_spaces(observations, actions):
    """Return the observation_size, action_count and action_size, if the spaces are supported."""
    def real(space):
        return isinstance(space, Box) and space.dtype in (np.float32, np.float64)

    if not (real(observations) or isinstance(observations, (Discrete, MultiDiscrete))):
        raise TypeError(
            "observation_space must be a Discrete, a MultiDiscrete or a Box of float32 or "
            f"float64, not {observations!r}."
        )
    if not (real(actions) or isinstance(actions, Discrete)):
        raise TypeError(
            f"action_space must be a Discrete or a Box of float32 or float64, not {actions!r}."
        )
    discrete = isinstance(actions, Discrete)
    seen = int(np.prod(observations.shape))
    chosen = int(actions.n if discrete else np.prod(actions.shape))
    if not (1 <= seen <= MAX_SIZE and 1 <= chosen <= MAX_SIZE):
        raise ValueError(
            f"Observations and actions must number from 1 to {MAX_SIZE:,}, not {seen} and {chosen}."
        )
    return (seen, chosen, 0) if discrete else (seen, 0, chosen)


cdef class Task:
    """A user's callbacks with their spaces and constants. All copies of an environment share one.

    It pickles as `source`, the function that returns the capsule, since addresses do not travel.
    """

    cdef pgfast_env env
    cdef object source, capsule, observation_space, action_space
    cdef bint continuing
    cdef bint intricate  # whether there is more to check than that the numbers are finite
    cdef Kind kind
    cdef int64_t first_action
    cdef double[::1] parameters, low, high

    def __cinit__(self, source, observation_space, action_space, parameters, continuing):
        sizes = check_spaces(observation_space, action_space)
        self.read(source)
        declared = self.env.observation_size, self.env.action_count, self.env.action_size
        if declared != sizes:
            raise ValueError(
                f"The struct's observation_size, action_count and action_size are {declared}, "
                f"but {observation_space} and {action_space} need {sizes}."
            )
        self.observation_space, self.action_space = copy.deepcopy((observation_space, action_space))
        self.parameters = finite_numbers("parameters", parameters, self.env.parameter_count)
        self.continuing = continuing
        self.first_action = action_space.start if self.env.action_count else 0
        if isinstance(observation_space, Box):
            self.kind = SINGLES if observation_space.dtype == np.float32 else DOUBLES
        else:
            self.kind = INTEGERS
            discrete = isinstance(observation_space, Discrete)
            counts = observation_space.n if discrete else observation_space.nvec
            self.low = np.ravel(observation_space.start).astype(np.float64)
            self.high = np.add(self.low, np.ravel(counts)) - 1
        self.intricate = self.kind == INTEGERS or self.env.has_mask

    cdef int read(self, source) except -1:
        self.source, self.capsule = source, source() if callable(source) else None
        if not PyCapsule_IsValid(self.capsule, PGFAST_ENV_CAPSULE):
            raise TypeError(
                'source must be a function that returns a PyCapsule named "pgfast.env", '
                f"and {source!r} is not."
            )
        cdef pgfast_env* env = <pgfast_env*>PyCapsule_GetPointer(self.capsule, PGFAST_ENV_CAPSULE)
        if env.version != PGFAST_ENV_VERSION:
            raise ValueError(
                f"The struct's version is {env.version}, but this pgfast reads version "
                f"{PGFAST_ENV_VERSION}. Set it to PGFAST_ENV_VERSION, and build against the header "
                "in pgfast.get_include()."
            )
        if env.reset == NULL or env.step == NULL:
            raise ValueError("The struct's reset and step must both be set.")
        if not 0 <= env.state_size <= MAX_SIZE:
            raise ValueError(f"state_size must be from 0 to {MAX_SIZE:,}, not {env.state_size}.")
        if env.has_mask and env.action_count == 0:
            raise ValueError("A mask needs a Discrete action_space.")
        self.env = env[0]
        return 0

    def __reduce__(self):
        spaces = self.observation_space, self.action_space
        return Task, (self.source, *spaces, np.array(self.parameters), self.continuing)

    def __deepcopy__(self, memo):
        return self


@cython.final
cdef class Foreign(Simulator):
    """Calls a user's task, and lets nothing through that the observation space cannot hold."""

    cdef Task task
    cdef pgfast_call call
    cdef uint8_t[::1] mask
    cdef object error

    def __cinit__(self, Task task not None):
        self.task = task
        self.allocate(task.env.state_size, task.env.observation_size)
        self.action_count, self.action_size = task.env.action_count, task.env.action_size
        self.continuing = task.continuing
        self.call.state = self.state
        self.call.parameters = &task.parameters[0]
        if task.env.has_mask:
            self.mask = np.ones(self.action_count, np.uint8)
            self.call.mask = &self.mask[0]

    def spaces(self):
        return copy.deepcopy((self.task.observation_space, self.task.action_space))

    cdef int reset(self, Outcome* outcome) noexcept nogil:
        memset(self.state, 0, self.task.env.state_size * sizeof(double))
        return self.run(<Callback>self.task.env.reset, outcome)

    cdef int step(self, const Action* action, Outcome* outcome) noexcept nogil:
        self.call.action = action.index + self.task.first_action
        self.call.action_vector = action.vector
        return self.run(<Callback>self.task.env.step, outcome)

    cdef inline int run(self, Callback callback, Outcome* outcome) noexcept nogil:
        cdef Py_ssize_t i
        cdef double* values = outcome.observation
        self.call.random = <pgfast_random*>self.random
        self.call.observation = values
        self.call.reward = self.call.terminated = self.call.truncated = 0
        if unlikely(self.call.mask != NULL):
            memset(self.call.mask, 1, self.action_count)
        cdef int status = callback(&self.call)

        # The sum is finite only if each term is, so one test clears most steps.
        cdef double total = self.call.reward
        if unlikely(self.observation_size > LONG):
            if self.task.kind == SINGLES:
                kernels.round_to_floats(values, self.observation_size)
            total += 0 if kernels.are_within(values, self.observation_size, DBL_MAX) else INFINITY
        elif self.task.kind == SINGLES:
            for i in range(self.observation_size):
                values[i] = <float>values[i]
                total += values[i]
        else:
            for i in range(self.observation_size):
                total += values[i]
        outcome.reward, outcome.mask = self.call.reward, self.call.mask
        outcome.terminated = self.call.terminated != 0
        outcome.truncated |= self.call.truncated != 0
        if unlikely(status != PGFAST_OK or not isfinite(total) or self.task.intricate):
            return self.inspect(status)
        return 0

    cdef int inspect(self, int status) noexcept nogil:
        cdef Py_ssize_t i
        cdef double value
        cdef bint valid
        if status != PGFAST_OK or not isfinite(self.call.reward):
            return self.fail(status)
        for i in range(self.observation_size):
            value = self.call.observation[i]
            if self.task.kind != INTEGERS:
                valid = isfinite(value) or self.call.terminated  # no agent reads a terminal state
            elif self.call.terminated:
                valid = fabs(value) < 2.0**53
            else:
                valid = self.task.low[i] <= value <= self.task.high[i] and value == floor(value)
            if not valid:
                return self.fail(status)
        if self.call.mask != NULL:
            for i in range(self.action_count):
                self.call.mask[i] = self.call.mask[i] != 0
        return 0

    cdef int fail(self, int status) noexcept with gil:
        """Keep the exception for `failure`: the buffers that explain it will be reused."""
        cause = None
        try:
            raise_if_pending(0)
        except BaseException as raised:
            cause = raised
        where = f"step {self.elapsed} of an episode" if self.elapsed else "a reset"
        if status != PGFAST_OK:
            if cause is not None:
                reason = repr(cause)
            elif self.call.error != NULL:
                reason = self.call.error.decode("utf-8", "replace")
            else:
                reason = f"it returned {status}, not PGFAST_OK"
            self.error = RuntimeError(f"The environment failed in {where}: {reason}")
            self.error.__cause__ = cause
        elif not isfinite(self.call.reward):
            self.error = ValueError(
                f"The environment gave the reward {self.call.reward} in {where}, and its state "
                f"is now {self.state_array}. Rewards must be finite."
            )
        else:
            values = np.array(<double[:self.observation_size]>self.call.observation)
            self.error = ValueError(
                f"The environment gave the observation {values} in {where}. It must be finite "
                f"and suit {self.task.observation_space}."
            )
        self.call.error = NULL
        self.started = False  # The state may be half written.
        return -1

    cdef object failure(self):
        error, self.error = self.error, None
        return error


cdef class Callbacks:
    """A struct of two objects with the `address` of a callback. It must outlive its capsules."""

    cdef pgfast_env env
    cdef object functions

    def __cinit__(self, reset, step, state_size, sizes, has_mask):
        self.functions = reset, step
        self.env.version = PGFAST_ENV_VERSION
        self.env.state_size, self.env.has_mask = state_size, has_mask
        self.env.observation_size, self.env.action_count, self.env.action_size = sizes
        self.env.reset = <pgfast_callback><size_t>reset.address
        self.env.step = <pgfast_callback><size_t>step.address

    def capsule(self):
        return PyCapsule_New(&self.env, PGFAST_ENV_CAPSULE, NULL)
