/* The table of primitives for the SIMD level PG_LEVEL. */
#include "dense_kernels.h"
#include "feature_kernels.h"
#include "input_kernels.h"
#include "matrix_kernels.h"
#include "pass_kernels.h"
#include "policy_kernels.h"

#define QUOTE(level) #level
#define TABLE(level) const pg_kernels pg_kernels_##level
#define EXPAND(macro, level) macro(level)

EXPAND(TABLE, PG_LEVEL) = {
    .level = EXPAND(QUOTE, PG_LEVEL),
    .tile = tile,
    .hash_tiles = hash_tiles,
    .fourier = fourier,
    .radial = radial,
    .ripple = ripple,
    .pass_over = pass_over,
    .dot = dot,
    .scale = scale,
    .add_scaled = add_scaled,
    .add_products = add_products,
    .factorise = factorise,
    .shifted_odds = shifted_odds,
    .widen = widen,
    .round_to_floats = round_to_floats,
    .are_within = are_within,
    .are_indices = are_indices,
    .place_rows = place_rows,
};
