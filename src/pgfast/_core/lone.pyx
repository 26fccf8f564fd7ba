"""The learner and its loop for one run, with the parts that gain nothing from lanes.

Built for each SIMD level.
"""

include "parts.pxi"

include "weights/shared.pxi"
include "policies/borrowed.pxi"
include "learning/separate.pxi"
include "learning/episode.pxi"
include "learning/recollection.pxi"
include "learning/reinforce.pxi"
include "learning/least_squares.pxi"
include "least_squares/columns.pxi"
include "least_squares/records.pxi"
include "weights/hashed.pxi"
include "learning/hashed.pxi"
include "learning/lone.pxi"
include "learning/crowd.pxi"
include "weights/tally.pxi"

IN_LANES = frozenset(ESTIMATORS)

LAYOUTS["shared"] = SharedWeights
LAYOUTS["hashed"] = HashedWeights
ESTIMATORS["reinforce"] = reinforce
ESTIMATORS["least_squares"] = lambda kit: (
    hashed_least_squares(kit) if (<Kit>kit).has_gauges else least_squares(kit)
)
