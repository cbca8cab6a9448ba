/* seam's own tables in the destination: who owns a source's tables, and how far they have come. */
#include "sinks/sql/sql.h"

enum { FORMAT = 1, LONGEST_KEY = 128 };

bool seam_sql_table_exists(SeamSql *sql, const char *schema, const char *name, bool *exists, GError **error) {
    return seam_sql_any(sql, SQL(sql, sql->dialect->table_exists, seam_sql_text(sql, schema), seam_sql_text(sql, name)),
                        exists, error);
}

/* Asks first, since IF NOT EXISTS needs the right to create even where there is nothing to do. */
bool seam_sql_ensure_schema(SeamSql *sql, const char *schema, GError **error) {
    bool exists = !sql->dialect->has_schemas;
    if (!exists &&
        !seam_sql_any(sql, SQL(sql, sql->dialect->schema_exists, seam_sql_text(sql, schema)), &exists, error))
        return false;
    return exists ||
           seam_sql_prepare(sql, SQL(sql, "CREATE SCHEMA IF NOT EXISTS {0}", seam_sql_name(sql, schema)), error);
}

static bool catalog_exists(SeamSql *sql, bool *exists, GError **error) {
    return seam_sql_table_exists(sql, SEAM_SQL_OWN_SCHEMA, seam_sql_own_name(sql, "checkpoints"), exists, error);
}

static bool ensure_catalog(SeamSql *sql, GError **error) {
    /* The table that is looked for comes last. */
    static const char *const tables[][2] = {
        {"names", "place {0} PRIMARY KEY"},
        {"tables", "source {0}, id {1}, layout {2}, PRIMARY KEY (source, id)"},
        {"progress", "source {0}, id {1}, progress {2}, PRIMARY KEY (source, id)"},
        {"journal",
         "source {0}, id {1}, step {1}, action {2}, started {1}, failure {2}, PRIMARY KEY (source, id, step)"},
        {"checkpoints",
         "source {0}, lane {1}, format {1}, owner {2}, origin {2}, stream {2}, epoch {1}, stream_offset {1},"
         " PRIMARY KEY (source, lane)"},
    };
    bool exists;
    if (!seam_sql_run(sql, sql->dialect->lock_catalog ? sql->dialect->lock_catalog : "SELECT 1", error) ||
        !catalog_exists(sql, &exists, error))
        return false;
    if (exists)
        return true;
    const char *key = seam_sql_type(sql, &(SeamColumn){.type = SEAM_TYPE_TEXT, .precision = LONGEST_KEY});
    const char *number = seam_sql_type(sql, seam_sql_plain(SEAM_TYPE_INT64));
    const char *text = seam_sql_type(sql, seam_sql_plain(SEAM_TYPE_TEXT));
    bool ok = seam_sql_ensure_schema(sql, SEAM_SQL_OWN_SCHEMA, error);
    for (size_t i = 0; ok && i < G_N_ELEMENTS(tables); i++)
        if (seam_sql_ddl_commits(sql) || !g_str_equal(tables[i][0], "journal"))
            ok = seam_sql_prepare(sql,
                                  seam_sql_creating(sql, "IF NOT EXISTS ", seam_sql_own(sql, tables[i][0]),
                                                    SQL(sql, tables[i][1], key, number, text)),
                                  error);
    return ok;
}

static const char *of_source(SeamSql *sql) {
    return SQL(sql, "source = {0}", seam_sql_text(sql, sql->setup->source));
}

/* Each partition has two rows of checkpoints. The first of all holds the claim. */
static int own_lane(const SeamSql *sql) {
    return 2 * sql->setup->partition + (int)sql->lane;
}

static const char *of_lane(SeamSql *sql, int lane) {
    return SQL(sql, "{0} AND lane = {1}", of_source(sql), seam_sql_number(sql, lane));
}

static int64_t number_at(const GPtrArray *texts, guint index) {
    return g_ascii_strtoll(texts->pdata[index], NULL, 10);
}

static bool read_claim(SeamSql *sql, SeamClaim *claim, GError **error) {
    g_autoptr(GPtrArray) row = seam_sql_texts(sql,
                                              SQL(sql, "SELECT format, owner, origin, stream FROM {0} WHERE {1}",
                                                  seam_sql_own(sql, "checkpoints"), of_lane(sql, SEAM_LANE_MAIN)),
                                              4, error);
    if (!row || row->len == 0)
        return row != NULL;
    if (number_at(row, 0) > FORMAT)
        return seam_fail(error, SEAM_ERROR_PERMANENT, "Upgrade seam.",
                         "the destination was written by a newer seam, in format %s", (const char *)row->pdata[0]);
    *claim = (SeamClaim){g_strdup(row->pdata[1]), g_strdup(row->pdata[2]), g_strdup(row->pdata[3])};
    return true;
}

bool seam_sql_owner(SeamSink *sink, SeamClaim *claim, GError **error) {
    SeamSql *sql = (SeamSql *)sink;
    bool exists;
    return seam_sql_leave(sql, catalog_exists(sql, &exists, error) && (!exists || read_claim(sql, claim, error)));
}

/* Another stream numbers its tables in its own way. The mirrors stay, below zero, until they are found by name. */
static bool void_progress(SeamSql *sql, GError **error) {
    const char *layouts = seam_sql_own(sql, "tables");
    g_autoptr(GPtrArray) least = seam_sql_texts(
        sql, SQL(sql, "SELECT coalesce(min(id), 0) FROM {0} WHERE {1}", layouts, of_source(sql)), 1, error);
    return least && seam_sql_run(sql,
                                 SQL(sql,
                                     "UPDATE {0} SET id = {4} - id WHERE {3} AND id > 0; DELETE FROM {1} WHERE {3};"
                                     "UPDATE {2} SET epoch = epoch + 1, stream_offset = -1 WHERE {3}",
                                     layouts, seam_sql_own(sql, "progress"), seam_sql_own(sql, "checkpoints"),
                                     of_source(sql), seam_sql_number(sql, MIN(number_at(least, 0), 0))),
                                 error);
}

/* Raising the epoch waits for a writer that is committing just now, and fences off all that have not. */
static bool take_lane(SeamSql *sql, const SeamClaim *previous, const SeamClaim *claim, GError **error) {
    const char *checkpoints = seam_sql_own(sql, "checkpoints");
    int64_t rows;
    g_auto(SeamClaim) found = {0};
    if (!seam_sql_count(
            sql, SQL(sql, "UPDATE {0} SET epoch = epoch + 1 WHERE {1}", checkpoints, of_lane(sql, own_lane(sql))),
            &rows, error) ||
        !read_claim(sql, &found, error))
        return false;
    if (g_strcmp0(found.owner, previous->owner) != 0 || g_strcmp0(found.stream, previous->stream) != 0)
        return seam_fail(error, SEAM_ERROR_TRANSIENT, NULL, "another seam has just claimed the destination");
    /* An epoch from the clock is one that no writer from before a restore can hold. */
    if (rows == 0 &&
        !seam_sql_run(sql,
                      SQL(sql, "INSERT INTO {0} (source, lane, epoch, stream_offset) VALUES ({1}, {2}, {3}, -1)",
                          checkpoints, seam_sql_text(sql, sql->setup->source), seam_sql_number(sql, own_lane(sql)),
                          seam_sql_number(sql, g_get_real_time())),
                      error))
        return false;
    if (found.stream && !g_str_equal(found.stream, claim->stream) && !void_progress(sql, error))
        return false;
    return seam_sql_run(sql,
                        SQL(sql, "UPDATE {0} SET format = {1}, owner = {2}, origin = {3}, stream = {4} WHERE {5}",
                            checkpoints, seam_sql_number(sql, FORMAT), seam_sql_text(sql, claim->owner),
                            seam_sql_text(sql, claim->origin), seam_sql_text(sql, claim->stream),
                            of_lane(sql, own_lane(sql))),
                        error);
}

static bool read_progress(SeamSql *sql, SeamProgress *progress, GError **error) {
    g_autoptr(GPtrArray) lane = seam_sql_texts(sql,
                                               SQL(sql, "SELECT epoch, stream_offset FROM {0} WHERE {1}",
                                                   seam_sql_own(sql, "checkpoints"), of_lane(sql, own_lane(sql))),
                                               2, error);
    const char *query =
        SQL(sql, "SELECT id, progress FROM {0} WHERE {1}", seam_sql_own(sql, "progress"), of_source(sql));
    g_autoptr(GPtrArray) tables = lane ? seam_sql_texts(sql, query, 2, error) : NULL;
    if (!tables || !seam_sql_finish(sql, error) || !seam_sql_journal_resume(sql, error))
        return false;
    sql->epoch = number_at(lane, 0);
    progress->offset = sql->offset = number_at(lane, 1);
    progress->tables = json_object();
    for (guint i = 0; i < tables->len; i += 2)
        json_object_set_new(progress->tables, tables->pdata[i], json_loads(tables->pdata[i + 1], 0, NULL));
    return true;
}

static bool displace(SeamSql *sql, GError **error) {
    return !sql->setup->displaces || !sql->dialect->displace ||
           seam_sql_run(sql,
                        SQL(sql, sql->dialect->displace, seam_sql_text(sql, sql->setup->source),
                            seam_sql_number(sql, own_lane(sql))),
                        error);
}

bool seam_sql_claim(SeamSink *sink, SeamLaneId lane, const SeamClaim *previous, const SeamClaim *claim,
                    SeamProgress *progress, GError **error) {
    SeamSql *sql = (SeamSql *)sink;
    sql->lane = lane;
    sql->stream = g_strdup(claim->stream);
    return seam_sql_leave(sql, displace(sql, error) && ensure_catalog(sql, error) && seam_sql_finish(sql, error) &&
                                   take_lane(sql, previous, claim, error) && read_progress(sql, progress, error));
}

static bool store_tables(SeamSql *sql, json_t *tables, GError **error) {
    if (json_object_size(tables) == 0)
        return true;
    g_autoptr(GString) ids = g_string_new(NULL);
    g_autoptr(GString) rows = g_string_new(NULL);
    const char *source = seam_sql_text(sql, sql->setup->source);
    const char *id;
    json_t *progress;
    json_object_foreach (tables, id, progress) {
        const char *text = seam_sql_text(sql, seam_sql_keep(sql, json_dumps(progress, JSON_COMPACT)));
        g_string_append_printf(rows, "%s(%s, %s, %s)", ids->len ? ", " : "", source, id, text);
        g_string_append_printf(ids, "%s%s", ids->len ? ", " : "", id);
    }
    return seam_sql_run(sql,
                        SQL(sql, "DELETE FROM {0} WHERE {1} AND id IN ({2}); INSERT INTO {0} VALUES {3}",
                            seam_sql_own(sql, "progress"), of_source(sql), ids->str, rows->str),
                        error);
}

bool seam_sql_store_progress(SeamSql *sql, const SeamProgress *progress, GError **error) {
    /* The side lane has no offset, so it counts its commits, which shows a restore just as well. */
    int64_t offset = sql->lane == SEAM_LANE_MAIN ? progress->offset : sql->offset + 1;
    int64_t rows;
    if (!seam_sql_count(sql,
                        SQL(sql, "UPDATE {0} SET stream_offset = {1} WHERE {2} AND epoch = {3} AND stream_offset = {4}",
                            seam_sql_own(sql, "checkpoints"), seam_sql_number(sql, offset), of_lane(sql, own_lane(sql)),
                            seam_sql_number(sql, sql->epoch), seam_sql_number(sql, sql->offset)),
                        &rows, error))
        return false;
    if (rows != 1)
        return seam_fail(error, SEAM_ERROR_TRANSIENT, NULL,
                         "the destination's checkpoint has moved: it was restored, or another seam has taken over");
    sql->offset = offset;
    return store_tables(sql, progress->tables, error);
}
