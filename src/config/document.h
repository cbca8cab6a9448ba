/* YAML read into JSON as schemas/config.json directs. The schema decides each value's type, so a column called "no"
 * stays a name, and `history: ${KEEP}` becomes a boolean. */
#pragma once

#include "base/error.h"
#include "base/json.h"

typedef struct {
    char *name;
    json_t *root;      /* valid, with variables expanded and defaults filled in */
    GHashTable *lines; /* of its objects, arrays and strings */
} SeamDocument;

/* `name` is what errors call the text. */
SeamDocument *seam_document_parse(const char *name, const char *text, size_t size, GError **error);
void seam_document_free(SeamDocument *document);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SeamDocument, seam_document_free)

/* Such as "seam.yaml:12". */
char *seam_document_place(const SeamDocument *document, const json_t *value);
/* Puts the value's place before an error that has just been set. Always returns false. */
bool seam_document_blame(const SeamDocument *document, const json_t *value, GError **error);
