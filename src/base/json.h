/* jansson, with scope-owned references. */
#pragma once

#include <glib.h>
#include <jansson.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* Members of an object; NULL, 0 or false where the object or the member is missing. */
static inline const char *seam_json_string(const json_t *object, const char *name) {
    return json_string_value(json_object_get(object, name));
}

static inline json_int_t seam_json_integer(const json_t *object, const char *name) {
    return json_integer_value(json_object_get(object, name));
}

static inline int seam_json_flag(const json_t *object, const char *name) {
    return json_is_true(json_object_get(object, name));
}
