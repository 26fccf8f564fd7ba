cdef struct Visit:  # a transition, in the terms of least squares
    const double* x  # the features of S
    const double* x_next  # NULL if S′ is terminal
    const double* taken  # among candidates: the features of A
    const double* expected  # and their mean under the policy
    const double* score  # ∇ln π(A|S) with respect to the policy's outputs; for μ, times σ
    const double* outputs  # a Gaussian's μ, then its ln σ
    Py_ssize_t action
    double gap  # from the least preference to the greatest
    double lag  # and from A's to the greatest
    double leaning  # how much further than expected the draw went the way that the policy leans
    double reward, ratio, emphasis
    bint online, on_policy, ends


cdef struct Dials:  # the settings; steps and exploration are multiples of their defaults
    double gamma, lam, initial_value
    double actor, critic, reward, exploration
    bint average_reward


cdef struct Results:  # where the fits go
    double* theta  # a vector for each of the policy's outputs, `stride` apart
    Py_ssize_t stride
    double* w
    double* reward_rate
    double* scaling  # the inputs' means, then their units; NULL unless the features want them


cdef class Fitter:
    cdef Dials dials
    cdef Results results

    cdef void begin(self, double steps) noexcept nogil
    cdef bint measure(self, const double* inputs) noexcept nogil
    cdef bint take(self, Visit* visit) noexcept nogil
    cdef bint write(self) noexcept nogil
    cdef double floor(self) noexcept nogil
    cdef double sharpness(self) noexcept nogil
    cdef double prior(self) noexcept nogil
    cdef double least_log_sd(self) noexcept nogil
