/* A softmax over many actions, in the widest vectors. Its bits are those of take_shifted_odds. */
#include "maths.h"

/* The rows are padded to whole blocks, with actions that are not allowed. */
static void shifted_odds(const double *sums, const double *allowed, ptrdiff_t count, double floor,
                         double *restrict odds) {
    cells tops[2] = {fill(-__builtin_inf()), fill(-__builtin_inf())};
    for (ptrdiff_t j = 0; j < count; j += CELLS) {
        cells top = where(AT(cells, allowed + j) != 0, AT(cells, sums + j), -__builtin_inf());
        top = most(top, tops[0]);
        tops[0] = tops[1], tops[1] = top; /* so that each waits only for the last but one */
    }
    double shift = -__builtin_inf();
    EACH(i, CELLS) shift = most(most(tops[0], tops[1])[i], shift);
    for (ptrdiff_t j = 0; j < ((count + DENSE_BLOCK - 1) & -DENSE_BLOCK); j++) {
        double own = pg_exp(sums[j] - shift);
        odds[j] = most(where(allowed[j] != 0, own, 0), allowed[j] * floor);
    }
}
