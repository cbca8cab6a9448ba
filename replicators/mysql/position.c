#include "replicators/mysql/position.h"

static const char no_gtids[] = "-";

bool seam_mysql_position_parse(const char *text, SeamMysqlPosition *position, GError **error) {
    enum { SERVER, GTIDS, CREATED, OFFSET, FILE_NAME, PARTS };
    *position = (SeamMysqlPosition){0};
    g_auto(GStrv) parts = g_strsplit(text, " ", PARTS);
    if (g_strv_length(parts) == PARTS &&
        g_ascii_string_to_unsigned(parts[CREATED], 10, 0, G_MAXUINT64, &position->created, NULL) &&
        g_ascii_string_to_unsigned(parts[OFFSET], 10, 0, G_MAXUINT64, &position->offset, NULL)) {
        position->server = g_strdup(parts[SERVER]);
        position->file = g_strdup(parts[FILE_NAME]);
        position->gtids = seam_mysql_gtids_parse(parts[GTIDS]);
        if (position->gtids || g_str_equal(parts[GTIDS], no_gtids))
            return true;
    }
    return seam_fail(error, SEAM_ERROR_PERMANENT, "If the source was another kind of database, give it a new name.",
                     "\"%s\" is no position in a binary log", text);
}

void seam_mysql_position_print(const SeamMysqlPosition *position, SeamBuffer *out) {
    seam_buffer_append(out, position->server, strlen(position->server));
    seam_buffer_byte(out, ' ');
    if (position->gtids)
        seam_mysql_gtids_print(position->gtids, out);
    else
        seam_buffer_append(out, no_gtids, strlen(no_gtids));
    seam_buffer_byte(out, ' ');
    seam_mysql_put_number(out, position->created);
    seam_buffer_byte(out, ' ');
    seam_mysql_put_number(out, position->offset);
    seam_buffer_byte(out, ' ');
    seam_buffer_append(out, position->file, strlen(position->file));
}

void seam_mysql_position_clear(SeamMysqlPosition *position) {
    if (position->gtids)
        seam_mysql_gtids_free(position->gtids);
    g_free(position->server);
    g_free(position->file);
    *position = (SeamMysqlPosition){0};
}

uint64_t seam_mysql_file_number(const char *file) {
    const char *dot = strrchr(file, '.');
    return dot ? g_ascii_strtoull(dot + 1, NULL, 10) : 0;
}

bool seam_mysql_position_passed(const SeamMysqlPosition *position, const char *file, uint64_t offset) {
    uint64_t theirs = seam_mysql_file_number(file);
    uint64_t ours = seam_mysql_file_number(position->file);
    return theirs == ours ? offset >= position->offset : theirs > ours;
}
