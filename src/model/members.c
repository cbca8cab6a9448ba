#include "model/members.h"

void seam_json_put_string(json_t *object, const char *name, const char *text) {
    if (text)
        json_object_set_new(object, name, json_string(text));
}

void seam_json_put_integer(json_t *object, const char *name, int64_t number) {
    if (number)
        json_object_set_new(object, name, json_integer(number));
}

void seam_json_put_flag(json_t *object, const char *name, bool flag) {
    if (flag)
        json_object_set_new(object, name, json_true());
}

json_t *seam_json_from_strings(char *const *strings) {
    json_t *array = strings ? json_array() : NULL;
    for (; strings && *strings; strings++)
        json_array_append_new(array, json_string(*strings));
    return array;
}

char **seam_json_to_strings(const json_t *array) {
    if (!json_is_array(array))
        return NULL;
    char **strings = g_new0(char *, json_array_size(array) + 1);
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *text = json_string_value(json_array_get(array, i));
        strings[i] = g_strdup(text ? text : "");
    }
    return strings;
}

json_t *seam_json_from_ints(const GArray *ints) {
    json_t *array = ints ? json_array() : NULL;
    for (guint i = 0; ints && i < ints->len; i++)
        json_array_append_new(array, json_integer(g_array_index(ints, int, i)));
    return array;
}

GArray *seam_json_to_ints(const json_t *array) {
    GArray *ints = json_is_array(array) ? g_array_new(false, false, sizeof(int)) : NULL;
    for (size_t i = 0; i < json_array_size(array); i++) {
        int number = (int)json_integer_value(json_array_get(array, i));
        g_array_append_val(ints, number);
    }
    return ints;
}
