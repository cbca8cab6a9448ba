#include "replicators/postgres/pgoutput.h"

#include "replicators/postgres/types.h"

static char *print_hex(char *at, uint32_t number) {
    for (int shift = (31 - __builtin_clz(number | 1)) & ~3; shift >= 0; shift -= 4)
        *at++ = "0123456789ABCDEF"[number >> shift & 15];
    return at;
}

size_t seam_lsn_print(SeamLsn lsn, char text[SEAM_LSN_TEXT_SIZE]) {
    char *at = print_hex(text, (uint32_t)(lsn >> 32));
    *at++ = '/';
    at = print_hex(at, (uint32_t)lsn);
    *at = '\0';
    return (size_t)(at - text);
}

SeamLsn seam_lsn_parse(const char *text) {
    char *rest;
    SeamLsn high = g_ascii_strtoull(text, &rest, 16);
    return *rest == '/' ? high << 32 | g_ascii_strtoull(rest + 1, NULL, 16) : 0;
}

static SeamBytes read_string(SeamReader *reader) {
    size_t length = strnlen((const char *)reader->data + reader->offset, seam_reader_left(reader));
    return seam_reader_bytes(reader, length + 1);
}

static const char *keep_name(char **names, SeamBytes name) {
    *names += name.size;
    return memcpy(*names - name.size, name.data, name.size);
}

SeamRelation *seam_pgoutput_relation(SeamReader *message) {
    uint32_t oid = (uint32_t)seam_reader_be(message, 4);
    SeamBytes schema = read_string(message), table = read_string(message);
    bool full_identity = seam_reader_be(message, 1) == 'f';
    int count = (int)seam_reader_be(message, 2);
    g_autofree SeamRelation *relation =
        g_malloc(sizeof *relation + (size_t)count * sizeof(SeamRelationColumn) + message->size);
    *relation = (SeamRelation){oid, full_identity, count};
    char *names = (char *)&relation->columns[count];
    relation->schema = keep_name(&names, schema);
    relation->name = keep_name(&names, table);
    for (int i = 0; i < count; i++) {
        SeamRelationColumn *column = &relation->columns[i];
        column->key = seam_reader_be(message, 1) & 1;
        column->name = keep_name(&names, read_string(message));
        column->type = (uint32_t)seam_reader_be(message, 4);
        column->modifier = (int32_t)seam_reader_be(message, 4);
    }
    return message->failed ? NULL : g_steal_pointer(&relation);
}

static SeamValue *read_tuple(SeamReader *message, const SeamLayout *layout, SeamValueKind null, SeamArena *arena) {
    const SeamTable *table = layout->table;
    if ((int)seam_reader_be(message, 2) != layout->count)
        return NULL;
    SeamValue *row = seam_arena_take(arena, (size_t)table->column_count * sizeof *row);
    if (layout->count < table->column_count)
        for (int i = 0; i < table->column_count; i++)
            row[i].kind = SEAM_VALUE_UNCHANGED;
    for (int i = 0; i < layout->count; i++) {
        struct SeamField field = layout->fields[i];
        int form = (int)seam_reader_be(message, 1);
        if (form == 'b' || form == 't') {
            SeamBytes wire = seam_reader_bytes(message, seam_reader_be(message, 4));
            if (!seam_postgres_decode(&table->columns[field.column], field.type, form == 'b', wire, arena,
                                      &row[field.column]))
                return NULL;
        } else if (form == 'n' || form == 'u') {
            row[field.column].kind = form == 'n' ? null : SEAM_VALUE_UNCHANGED;
        } else {
            return NULL;
        }
    }
    return message->failed ? NULL : row;
}

bool seam_pgoutput_row(SeamReader *message, const SeamLayout *layout, SeamArena *arena, SeamValue **before,
                       SeamValue **after) {
    *before = *after = NULL;
    int tag = (int)seam_reader_be(message, 1);
    if (tag == 'K' || tag == 'O') {
        bool whole = tag == 'O' && !layout->partitioned;
        *before = read_tuple(message, layout, whole ? SEAM_VALUE_NULL : SEAM_VALUE_UNCHANGED, arena);
        if (!*before || seam_reader_left(message) == 0)
            return *before != NULL;
        tag = (int)seam_reader_be(message, 1);
    }
    if (tag == 'N')
        *after = read_tuple(message, layout, SEAM_VALUE_NULL, arena);
    return *after && seam_reader_left(message) == 0;
}
