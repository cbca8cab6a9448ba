/* Hides blocked and hashed columns before anything leaves capture. */
#pragma once

#include "model/table.h"

enum { SEAM_HASH_LENGTH = 64 };

/* Computes the keyed hashes. One thread drives a hasher. */
typedef struct SeamHasher SeamHasher;

SeamHasher *seam_hasher_new(const char *hash_key);
void seam_hasher_free(SeamHasher *hasher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SeamHasher, seam_hasher_free)

/* The hash of a value of `column`, borrowing `hex`. NULL and UNCHANGED stay what they are. */
SeamValue seam_hasher_value(SeamHasher *hasher, const SeamColumn *column, const SeamValue *value,
                            char hex[SEAM_HASH_LENGTH]);
/* The same from canonical text to a new string; NULL for NULL, or for text that is no value of the column. */
char *seam_hasher_text(SeamHasher *hasher, const SeamColumn *column, const char *text);

/* Turns rows of a table as the source has it into rows of the table that the stream carries. One thread drives it. */
typedef struct SeamVeil SeamVeil;

/* Keeps references to both tables. `hash_key` may be NULL if nothing is hashed. */
SeamVeil *seam_veil_new(const SeamTable *source, const SeamTable *shared, const char *hash_key);
void seam_veil_free(SeamVeil *veil);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SeamVeil, seam_veil_free)

/* Valid while `row` is, and until the call after the next, so that a change's two rows can be held. NULL gives NULL. */
const SeamValue *seam_veil_row(SeamVeil *veil, const SeamValue *row);
