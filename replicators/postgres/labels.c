#include "replicators/postgres/labels.h"

#include "replicators/postgres/types.h"
#include "replicators/postgres/wait.h"

typedef struct {
    int column;
    GHashTable *labels;
} Watch;

struct SeamLabels {
    const SeamTable *table;
    SeamBuffer label;
    int count;
    Watch watches[];
};

SeamLabels *seam_labels_new(const SeamTable *table) {
    g_autofree SeamLabels *labels = g_malloc0(sizeof *labels + (size_t)table->column_count * sizeof(Watch));
    labels->table = table;
    for (int i = 0; i < table->column_count; i++)
        if (seam_postgres_is_enum(&table->columns[i]) && !seam_json_flag(table->columns[i].notes, "stale"))
            labels->watches[labels->count++] = (Watch){i, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return labels->count ? g_steal_pointer(&labels) : NULL;
}

void seam_labels_free(SeamLabels *labels) {
    for (int i = 0; i < labels->count; i++)
        g_hash_table_unref(labels->watches[i].labels);
    seam_buffer_clear(&labels->label);
    g_free(labels);
}

static bool load(const Watch *watch, const SeamColumn *column, SeamPostgres *postgres, GError **error) {
    g_autofree char *type = g_strdup_printf("%u", (uint32_t)seam_postgres_note(column, "type"));
    g_autoptr(PGresult) result = seam_postgres_query(
        postgres,
        "WITH RECURSIVE bases(oid) AS (SELECT $1::oid UNION ALL SELECT typbasetype FROM pg_type JOIN bases USING (oid))"
        " SELECT enumlabel FROM pg_enum WHERE enumtypid IN (TABLE bases)",
        SEAM_PARAMS(type), error);
    for (int row = 0; result && row < PQntuples(result); row++)
        g_hash_table_add(watch->labels, g_strdup(PQgetvalue(result, row, 0)));
    return result != NULL;
}

bool seam_labels_check(SeamLabels *labels, SeamPostgresSource *source, uint32_t xid, const SeamValue *row,
                       bool *vanished, GError **error) {
    *vanished = false;
    for (const Watch *watch = labels->watches; watch < labels->watches + labels->count; watch++) {
        const SeamValue *value = &row[watch->column];
        if (value->kind != SEAM_VALUE_SET)
            continue;
        labels->label.size = 0;
        seam_buffer_append(&labels->label, value->bytes.data, value->bytes.size);
        const char *label = seam_buffer_string(&labels->label);
        if (g_hash_table_contains(watch->labels, label))
            continue;
        if (!seam_postgres_await_visible(source, xid, error) ||
            !load(watch, &labels->table->columns[watch->column], source->postgres, error))
            return false;
        *vanished = *vanished || !g_hash_table_contains(watch->labels, label);
    }
    return true;
}
