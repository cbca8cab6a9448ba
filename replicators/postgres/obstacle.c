#include "replicators/postgres/obstacle.h"

#include "replicators/postgres/catalog.h"
#include "replicators/postgres/types.h"

/* Takes over both strings. */
static void obstruct(SeamTable *table, char *obstacle, char *remedy) {
    if (table->obstacle) {
        g_free(obstacle);
        g_free(remedy);
        return;
    }
    table->obstacle = obstacle;
    table->remedy = remedy;
}

static bool reads_system_column(const SeamColumn *column) {
    return seam_json_integer(json_object_get(json_object_get(column->notes, "generated"), "inputs"), "tableoid") < 0;
}

void seam_postgres_judge_key(SeamTable *table, bool immediate) {
    g_autofree char *name = seam_postgres_table_name(table);
    if (!table->key_count)
        obstruct(table, g_strdup("it has no primary key"),
                 g_strdup_printf("ALTER TABLE %s ADD PRIMARY KEY (...);", name));
    else if (!immediate)
        obstruct(table, g_strdup("its key is deferrable, so two rows can share it in the log"),
                 g_strdup_printf("CREATE UNIQUE INDEX seam_key ON %s (...);\n"
                                 "ALTER TABLE %s REPLICA IDENTITY USING INDEX seam_key;",
                                 name, name));
    for (int i = 0; i < table->column_count; i++) {
        const SeamColumn *column = &table->columns[i];
        if (seam_postgres_is_computed(column) && (seam_table_is_key(table, i) || reads_system_column(column)))
            obstruct(table,
                     g_strdup_printf("the log lacks its generated column \"%s\", which %s", column->name,
                                     seam_table_is_key(table, i) ? "is part of its key" : "depends on tableoid"),
                     NULL);
    }
}

static bool identity_holds_key(const SeamTable *table, const json_t *identity) {
    for (int i = 0; i < table->key_count; i++)
        if (!json_object_get(identity, table->columns[table->key[i]].name))
            return false;
    return true;
}

/* From version 18, the source refuses updates while an identity has a generated column that is not published. */
static const SeamColumn *unpublishable_column(const SeamTable *table, const SeamPostgresLeaf *leaf) {
    for (int i = 0; i < table->column_count; i++) {
        const SeamColumn *column = &table->columns[i];
        if (seam_postgres_is_computed(column) && (leaf->full_identity || json_object_get(leaf->identity, column->name)))
            return column;
    }
    return NULL;
}

void seam_postgres_judge_leaf(SeamTable *table, const SeamPostgresLeaf *leaf, int server_version) {
    bool partitioned = seam_json_flag(table->notes, "partitioned");
    g_autofree char *subject = partitioned ? g_strdup_printf("its partition %s", leaf->name) : g_strdup("it");
    g_autofree char *identity =
        partitioned || !*leaf->key_index ? g_strdup("DEFAULT") : g_strconcat("USING INDEX ", leaf->key_index, NULL);
    g_autofree char *set_identity = g_strdup_printf("ALTER TABLE %s REPLICA IDENTITY %s;", leaf->name, identity);
    const SeamColumn *unpublishable = server_version >= 180000 ? unpublishable_column(table, leaf) : NULL;
    if (!leaf->logged)
        obstruct(table, g_strdup_printf("%s is %s", subject, partitioned ? "unlogged or foreign" : "unlogged"),
                 g_strdup_printf("ALTER TABLE %s SET LOGGED;", leaf->name));
    else if (!leaf->full_identity && !identity_holds_key(table, leaf->identity))
        obstruct(table, g_strdup_printf("%s has no replica identity%s", subject, leaf->identity ? " with the key" : ""),
                 g_steal_pointer(&set_identity));
    else if (unpublishable)
        obstruct(table,
                 g_strdup_printf("its replica identity includes the generated column \"%s\", which is not published",
                                 unpublishable->name),
                 g_steal_pointer(&set_identity));
}

static void judge_member(const SeamPostgresSource *source, const SeamPublication *publication, const SeamMember *member,
                         SeamTable *table) {
    if (member->membership)
        json_object_set_new(table->notes, "published", json_string(member->membership));
    if (!member->filtered && (member->membership || member->addable))
        return;
    g_autofree char *name = seam_postgres_table_name(table);
    g_autoptr(GString) remedy = g_string_new(NULL);
    const char *why = source->given_publication ? "" : ", and seam's role may not add it";
    if (member->filtered)
        seam_postgres_append_alter(remedy, source, "DROP", name);
    if (seam_json_flag(table->notes, "partitioned") && publication->oid && !publication->via_root) {
        g_string_append(remedy, "ALTER PUBLICATION ");
        seam_postgres_append_name(remedy, source->publication);
        g_string_append(remedy, " SET (publish_via_partition_root = true);\n");
    }
    seam_postgres_append_alter(remedy, source, "ADD", name);
    obstruct(table,
             member->filtered ? g_strdup_printf("publication \"%s\" leaves out rows or columns", source->publication)
                              : g_strdup_printf("publication \"%s\" lacks it%s", source->publication, why),
             g_strchomp(g_strdup(remedy->str)));
}

bool seam_postgres_judge_publication(SeamPostgresSource *source, const SeamPublication *publication, GPtrArray *tables,
                                     GError **error) {
    g_autoptr(GArray) members = seam_postgres_publication_members(source, tables, error);
    if (!members)
        return false;
    bool possible = publication->oid != 0;
    for (guint i = 0; i < members->len; i++)
        possible = possible || g_array_index(members, SeamMember, i).addable;
    for (guint i = 0; possible && i < members->len; i++)
        judge_member(source, publication, &g_array_index(members, SeamMember, i), tables->pdata[i]);
    return true;
}
