"""The methods of `pgfast.Predictor` that users call in loops."""

from pgfast._core.calls.batch cimport Rows, at_row, breathe, read_once
from pgfast._core.calls.shared cimport LearnerCore
from pgfast._core.inputs cimport read_number
from pgfast._core.learning.learner cimport Claim

include "shortcut.pxi"


cdef class PredictorCore(LearnerCore):
    def start(self, obs, info=None):
        """Begin an episode at this observation, and clear the traces."""
        cdef Claim claim
        self.claim(&claim)
        self.begin(obs, info, None)

    def step(self, obs, reward, terminated=False, truncated=False, info=None, *, rho=None):
        """Learn by TD(λ) from the step to `obs`, and return the TD error.

        The arguments are those of Gymnasium's step, as for `Agent.step`. To learn the values of a
        policy π while another, b, acts, pass ``rho=π(A|S) / b(A|S)`` for the action that led here.
        """
        return take_step(self, obs, reward, terminated, truncated, info, rho)

    def update(self, obs, target):
        """Move the value of `obs` toward any target U, and return the error U − v̂ before the move.

        The running episode, its traces and the reward rate stay as they are.
        """
        cdef Claim claim
        self.claim(&claim)
        self.query(obs, None)
        self.check(self.learner.approach(read_number(target, "target")))
        return self.learner.estimates.td_error

    def update_batch(self, obs, targets):
        """Do `update` for each row in turn. If a row is bad, it is named and nothing is applied."""
        cdef Claim claim
        self.claim(&claim)
        cdef Py_ssize_t i = 0
        cdef const double* column
        rows = Rows(self, obs, None, "obs", "masks")
        column = rows.beside(targets, "targets", 1)
        read_once([rows])
        with at_row(&i):
            for i in range(rows.count):
                rows.check(i, self.learner.stream.next)
                read_number(column[i], "target")
                breathe(i)
            for i in range(rows.count):
                rows.load(i, self.learner.stream.next)  # not lent, since the update holds it
                self.check(self.learner.appraise())
                self.check(self.learner.approach(column[i]))
                breathe(i)


cdef inline object take_step(LearnerCore self, obs, reward, terminated, truncated, info, rho):
    cdef Claim claim
    self.claim(&claim)
    cdef double ratio = 1 if rho is None else read_ratio(rho)
    self.advance(obs, reward, terminated, truncated, info, None, NULL if rho is None else &ratio)
    return self.learner.estimates.td_error


cdef double read_ratio(rho) except -1:
    cdef double ratio = read_number(rho, "rho")
    if ratio < 0:
        raise ValueError(f"rho is {ratio}. Pass a ratio of probabilities, π(A|S) / b(A|S).")
    return ratio


take_shortcut(PredictorCore.step)
