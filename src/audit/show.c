#include "audit/show.h"

#include <math.h>

#include "base/format.h"

void seam_show_string(GString *out, SeamBytes text, bool json) {
    g_autoptr(json_t) string = json_stringn(text.size ? text.data : "", text.size);
    if (!string) {
        g_autofree char *valid = g_utf8_make_valid(text.data, (gssize)text.size);
        string = json_string(valid);
    }
    g_autofree char *quoted = json_dumps(string, JSON_ENCODE_ANY);
    if (json)
        g_string_append(out, quoted);
    else
        seam_format_lines(out, quoted, NULL);
}

static bool is_bare(SeamType type, const SeamValue *value, bool json) {
    if (type == SEAM_TYPE_FLOAT32 || type == SEAM_TYPE_FLOAT64)
        return !json || isfinite(value->real);
    return type <= SEAM_TYPE_INT64 || (!json && type <= SEAM_TYPE_NUMERIC);
}

void seam_show_value(GString *out, const SeamColumn *column, const SeamValue *value, bool json) {
    if (value->kind == SEAM_VALUE_NULL) {
        g_string_append(out, json ? "null" : "NULL");
        return;
    }
    g_auto(SeamBuffer) text = {0};
    seam_value_print(&text, column, value);
    if (value->kind == SEAM_VALUE_SET && is_bare(column->type, value, json))
        g_string_append_len(out, text.data, (gssize)text.size);
    else
        seam_show_string(out, seam_buffer_bytes(&text), json);
}

void seam_show_time(GString *out, int64_t time) {
    g_autoptr(GDateTime) moment = g_date_time_new_from_unix_utc(MAX(time, 0) / G_USEC_PER_SEC);
    g_autofree char *seconds = moment ? g_date_time_format(moment, "%FT%T") : g_strdup("9999-12-31T23:59:59");
    g_string_append_printf(out, "%s.%06dZ", seconds, (int)(MAX(time, 0) % G_USEC_PER_SEC));
}

void seam_show_name(GString *out, const char *name, bool json) {
    if (json) {
        g_string_append(out, out->str[out->len - 1] == '{' ? "" : ",");
        seam_show_string(out, seam_bytes_of(name), true);
    } else {
        g_string_append(out, out->len ? " " : "");
        seam_format_lines(out, name, NULL);
    }
    g_string_append_c(out, json ? ':' : '=');
}
