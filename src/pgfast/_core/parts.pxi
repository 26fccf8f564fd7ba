# The parts that serve any number of lanes. Each uses only those above it.

include "learning/kit.pxi"

include "features/encoding.pxi"

include "weights/pages.pxi"
include "weights/units.pxi"
include "weights/base.pxi"
include "weights/rows.pxi"
include "weights/columns.pxi"

include "policies/base.pxi"
include "policies/softmax.pxi"
include "policies/gaussian.pxi"
include "policies/greedy.pxi"
include "policies/behaviour.pxi"

include "learning/rules.pxi"
include "learning/endings.pxi"
include "learning/rewards.pxi"
include "learning/auto_rule.pxi"
include "learning/schedule.pxi"
include "learning/critics.pxi"
include "learning/actors.pxi"
include "learning/tree_backup.pxi"
include "learning/estimators.pxi"
include "learning/recipes.pxi"
include "learning/actor_critic.pxi"
include "learning/stream.pxi"
include "learning/engine.pxi"
include "learning/catalogue.pxi"
include "learning/natural.pxi"
include "learning/gradient_td.pxi"
include "learning/control.pxi"

include "envs/tasks.pxi"
include "runs/loop.pxi"
