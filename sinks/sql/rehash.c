/* Replaces the clear values of a column that has become hashed, in deleted rows and old versions too, which no copy
 * could reach. The key stays with seam: the values are read, hashed here, and joined back. */
#include <stdio.h>

#include "capture/privacy.h"
#include "model/text.h"
#include "sinks/sql/sql.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

typedef struct {
    const SeamColumn *column;
    SeamHasher *hasher;
    FILE *spool; /* a connection cannot load while it reads; the file has no name, and goes with the process */
    SeamBuffer text;
    SeamArena arena;
    SeamValue row[2];
    char hash[SEAM_HASH_LENGTH];
} Rehashing;

static void rehashing_clear(Rehashing *rehashing) {
    seam_buffer_clear(&rehashing->text);
    seam_arena_clear(&rehashing->arena);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rehashing, rehashing_clear)

static bool spool_value(void *context, const SeamValue *row, GError **error) {
    Rehashing *rehashing = context;
    SeamBuffer *text = &rehashing->text;
    text->size = 0;
    seam_value_print(text, rehashing->column, row);
    return (fwrite(&text->size, sizeof text->size, 1, rehashing->spool) == 1 &&
            fwrite(seam_buffer_bytes(text).data, 1, text->size, rehashing->spool) == text->size) ||
           seam_fail_errno(error, "could not write a temporary file");
}

static bool next_pair(void *context, const SeamValue **row, GError **error) {
    Rehashing *rehashing = context;
    size_t size;
    *row = NULL;
    if (fread(&size, sizeof size, 1, rehashing->spool) != 1)
        return !ferror(rehashing->spool) || seam_fail_errno(error, "could not read a temporary file");
    rehashing->text.size = 0;
    char *text = seam_buffer_reserve(&rehashing->text, size);
    seam_arena_reset(&rehashing->arena);
    if (fread(text, 1, size, rehashing->spool) != size ||
        !seam_value_parse(rehashing->column, (SeamBytes){text, size}, &rehashing->arena, &rehashing->row[0]))
        return seam_fail_errno(error, "could not read a temporary file");
    rehashing->row[1] = seam_hasher_value(rehashing->hasher, rehashing->column, &rehashing->row[0], rehashing->hash);
    *row = rehashing->row;
    return true;
}

static bool rehash_table(SeamSql *sql, const char *table, const SeamColumn *stored, const char *into, GError **error) {
    const SeamSqlDialect *dialect = sql->dialect;
    g_autoptr(SeamHasher) hasher = seam_hasher_new(sql->setup->hash_key);
    g_autoptr(FILE) spool = tmpfile();
    if (!spool)
        return seam_fail_errno(error, "could not make a temporary file");
    g_auto(Rehashing) rehashing = {stored, hasher, spool};
    g_autoptr(GArray) fields = seam_sql_fields_new();
    seam_sql_fields_add(sql, fields, "clear", stored, 0);
    seam_sql_fields_add(sql, fields, "hashed", seam_sql_plain(SEAM_TYPE_TEXT), 1);

    const char *exact = dialect->exact_form(stored);
    const char *column = SQL(sql, "m.{0}", seam_sql_name(sql, stored->name));
    const char *query = SQL(sql, "SELECT DISTINCT {0} FROM {1} AS m WHERE {2} IS NOT NULL",
                            SQL(sql, dialect->read_form ? dialect->read_form(stored) : exact, column), table, column);
    if (!sql->transport->query(sql->connection, query, (SeamSqlField *)fields->data, 1, spool_value, &rehashing, error))
        return false;
    if (fseek(spool, 0, SEEK_SET) != 0)
        return seam_fail_errno(error, "could not write a temporary file");

    const char *name = seam_sql_name(sql, seam_sql_spare_name(sql));
    const char *pairs = SQL(sql, dialect->stage_name, name);
    const char *same = SQL(sql, "{0} = {1}", SQL(sql, exact, column), SQL(sql, exact, "s.clear"));
    const char *columns = seam_sql_declare(sql, fields);
    if (dialect->loose_key) {
        g_autoptr(GArray) key = g_array_set_size(seam_sql_fields_copy(fields), 1);
        columns = SQL(sql, "{0}, {1}", columns, seam_sql_key_clause(sql, key, true, NULL));
    }
    return seam_sql_run(sql, SQL(sql, dialect->create_stage, name, columns), error) &&
           seam_sql_load(sql, &(SeamSqlLoad){pairs, (SeamSqlField *)fields->data, 2, next_pair, &rehashing}, error) &&
           seam_sql_plan(sql, true, error) &&
           seam_sql_run(sql,
                        SQL(sql, dialect->update_each ? dialect->update_each : dialect->update_join, table,
                            seam_sql_assign(sql, seam_sql_name(sql, into), "s.hashed"), pairs, same, ""),
                        error) &&
           seam_sql_run(sql, seam_sql_dropping_stage(sql, pairs), error);
}

bool seam_sql_rehash_step(SeamSql *sql, const json_t *step, GError **error) {
    g_autoptr(SeamTable) holder = seam_table_from_json(json_object_get(step, "column"), error);
    if (!holder || !seam_sql_expect_hash_key(sql, holder->columns, error))
        return false;
    const char *history = seam_json_string(step, "history"), *into = seam_json_string(step, "into");
    return rehash_table(sql, seam_json_string(step, "mirror"), holder->columns, into, error) &&
           (!history || rehash_table(sql, history, holder->columns, into, error));
}

bool seam_sql_expect_hash_key(const SeamSql *sql, const SeamColumn *column, GError **error) {
    return sql->setup->hash_key || seam_fail(error, SEAM_ERROR_PERMANENT, "Set hash_key as it is where seam captures.",
                                             "column \"%s\" has become hashed, but there is no hash_key", column->name);
}

bool seam_sql_rehash(SeamSql *sql, const SeamSqlLayout *layout, const SeamColumn *stored, const char *into,
                     GError **error) {
    g_autoptr(SeamTable) holder = seam_table_new(layout->table->dialect, layout->schema, layout->name);
    seam_table_add_copy(holder, stored);
    g_autoptr(json_t) step =
        json_pack("{s:s, s:s*, s:s, s:o}", "mirror", seam_sql_mirror_name(sql, layout), "history",
                  seam_sql_history_name(sql, layout), "into", into, "column", seam_table_to_json(holder));
    if (!seam_sql_ddl_commits(sql))
        return seam_sql_rehash_step(sql, step, error);
    seam_sql_journal_add(sql, layout, g_steal_pointer(&step));
    return seam_sql_expect_hash_key(sql, stored, error);
}
