#include "stream/record.h"

#include "model/members.h"

void seam_transaction_hold(SeamTransaction *held, SeamBuffer *text, const SeamTransaction *transaction) {
    text->size = 0;
    seam_buffer_append(text, transaction->position.data, transaction->position.size);
    seam_buffer_append(text, transaction->id.data, transaction->id.size);
    *held = *transaction;
    held->position.data = text->data;
    held->id.data = text->data + transaction->position.size;
}

SeamCopy *seam_copy_duplicate(const SeamCopy *copy) {
    SeamCopy *duplicate = g_memdup2(copy, sizeof *copy);
    duplicate->destinations = g_strdupv(copy->destinations);
    duplicate->columns = copy->columns ? g_array_copy(copy->columns) : NULL;
    json_incref(copy->keys);
    duplicate->since = g_strdup(copy->since);
    return duplicate;
}

void seam_copy_free(SeamCopy *copy) {
    if (!copy)
        return;
    g_strfreev(copy->destinations);
    g_clear_pointer(&copy->columns, g_array_unref);
    json_decref(copy->keys);
    g_free(copy->since);
    g_free(copy);
}

bool seam_copy_has_column(const SeamCopy *copy, int id) {
    return !copy->columns || seam_ids_contain(copy->columns, id);
}

json_t *seam_copy_to_json(const SeamCopy *copy) {
    json_t *json = json_object();
    seam_json_put_integer(json, "id", copy->id);
    seam_json_put_integer(json, "table", copy->table);
    json_object_set_new(json, "destinations", seam_json_from_strings(copy->destinations));
    json_object_set_new(json, "columns", seam_json_from_ints(copy->columns));
    seam_json_put_flag(json, "whole", copy->whole);
    json_object_set(json, "keys", copy->keys);
    seam_json_put_integer(json, "from_table", copy->from_table);
    seam_json_put_flag(json, "all_rows", copy->all_rows);
    seam_json_put_flag(json, "reset", copy->reset);
    seam_json_put_integer(json, "cursor", copy->cursor);
    seam_json_put_string(json, "since", copy->since);
    return json;
}

SeamCopy *seam_copy_from_json(const json_t *json) {
    if (!json_is_object(json))
        return NULL;
    SeamCopy *copy = g_new(SeamCopy, 1);
    *copy = (SeamCopy){
        .id = seam_json_integer(json, "id"),
        .table = (int)seam_json_integer(json, "table"),
        .destinations = seam_json_to_strings(json_object_get(json, "destinations")),
        .columns = seam_json_to_ints(json_object_get(json, "columns")),
        .whole = seam_json_flag(json, "whole"),
        .keys = json_incref(json_object_get(json, "keys")),
        .from_table = (int)seam_json_integer(json, "from_table"),
        .all_rows = seam_json_flag(json, "all_rows"),
        .reset = seam_json_flag(json, "reset"),
        .cursor = (int)seam_json_integer(json, "cursor"),
        .since = g_strdup(seam_json_string(json, "since")),
    };
    return copy;
}
