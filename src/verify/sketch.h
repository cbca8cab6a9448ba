/* Finds the keys under which two sets of rows differ, in one pass over each and in fixed memory.
 *
 * It is an invertible Bloom filter over the integers modulo a prime. A row adds w, wk and wk^2 to three cells, where k
 * is the hash of its key and w that of all its values. Subtracting the other side's sketch cancels the rows that are
 * equal, and a cell that is left with one key gives it away as wk / w. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* A key's hash has this many bits; the highest SEAM_SKETCH_SPARE_BITS play no part in choosing its cells. */
enum { SEAM_SKETCH_KEY_BITS = 60, SEAM_SKETCH_SPARE_BITS = 15 };

typedef struct SeamSketch SeamSketch;

SeamSketch *seam_sketch_new(void);
void seam_sketch_free(SeamSketch *sketch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SeamSketch, seam_sketch_free)

/* The same row may be added several times. */
void seam_sketch_add(SeamSketch *sketch, uint64_t key, uint64_t row);
/* The differing keys, as uint64_t; NULL if there are too many, which is from about 80,000. Uses `sketch` up. */
GArray *seam_sketch_difference(SeamSketch *sketch, const SeamSketch *other);
