#include "capture/wanted.h"

bool seam_wish_is(const json_t *wish, const char *kind) {
    return g_strcmp0(seam_json_string(wish, "kind"), kind) == 0;
}

bool seam_wish_covers_all(const json_t *wish) {
    return seam_wish_is(wish, "whole") && !json_object_get(wish, "destinations");
}

static bool contains(const json_t *array, const json_t *wanted) {
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_equal(json_array_get(array, i), wanted))
            return true;
    return false;
}

/* A list that either wish leaves out stands for all. */
static void unite(json_t *into, const json_t *from, const char *list) {
    json_t *ours = json_object_get(into, list);
    const json_t *theirs = json_object_get(from, list);
    if (!theirs)
        json_object_del(into, list);
    for (size_t i = 0; ours && i < json_array_size(theirs); i++)
        if (!contains(ours, json_array_get(theirs, i)))
            json_array_append(ours, json_array_get(theirs, i));
}

static bool merge(json_t *into, const json_t *wish) {
    if (seam_wish_is(into, "whole") && seam_wish_is(wish, "whole")) {
        unite(into, wish, "destinations");
        if (seam_json_flag(wish, "sweep"))
            json_object_set_new(into, "sweep", json_true());
        if (seam_json_flag(wish, "reset"))
            json_object_set_new(into, "reset", json_true());
        return true;
    }
    if (seam_wish_is(into, "columns") && seam_wish_is(wish, "columns")) {
        unite(into, wish, "columns");
        return true;
    }
    return json_equal(into, wish);
}

void seam_wanted_add(json_t *wanted, json_t *wish) {
    g_autoptr(json_t) owned = wish;
    for (size_t i = 0; i < json_array_size(wanted); i++)
        if (merge(json_array_get(wanted, i), wish))
            return;
    json_array_insert(wanted, seam_wish_is(wish, "whole") ? 0 : json_array_size(wanted), wish);
}

json_t *seam_wanted_take(json_t *wanted) {
    json_t *wish = json_incref(json_array_get(wanted, 0));
    if (seam_wish_covers_all(wish))
        json_array_clear(wanted);
    else
        json_array_remove(wanted, 0);
    return wish;
}
