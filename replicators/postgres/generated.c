#include "replicators/postgres/generated.h"

#include "model/text.h"
#include "replicators/postgres/catalog.h"
#include "replicators/postgres/types.h"

typedef struct {
    const SeamValue *before;
    SeamValue *after;
} Row;

struct SeamGenerator {
    const SeamTable *table;
    GArray *computed, *inputs; /* column indexes */
    bool complete;             /* the table still has every input */
    GArray *rows;
    bool reads_rows;
};

#define AT(indexes, i) g_array_index(indexes, int, i)

static json_t *inputs_of(const SeamColumn *column) {
    return json_object_get(json_object_get(column->notes, "generated"), "inputs");
}

SeamGenerator *seam_generator_new(const SeamTable *table) {
    g_autoptr(GArray) computed = g_array_new(FALSE, FALSE, sizeof(int));
    g_autofree bool *is_input = g_new0(bool, table->column_count + 1);
    bool complete = true;
    for (int i = 0; i < table->column_count; i++) {
        const char *name;
        json_t *number;
        if (!seam_postgres_is_computed(&table->columns[i]))
            continue;
        g_array_append_val(computed, i);
        json_object_foreach (inputs_of(&table->columns[i]), name, number) {
            int input = seam_postgres_find_number(table, json_integer_value(number));
            complete = complete && input >= 0;
            is_input[input >= 0 ? input : table->column_count] = true;
        }
    }
    if (!computed->len)
        return NULL;
    SeamGenerator *generator = g_new(SeamGenerator, 1);
    *generator = (SeamGenerator){table, g_steal_pointer(&computed), g_array_new(FALSE, FALSE, sizeof(int)), complete,
                                 g_array_new(FALSE, FALSE, sizeof(Row))};
    for (int i = 0; i < table->column_count; i++)
        if (is_input[i])
            g_array_append_val(generator->inputs, i);
    return generator;
}

void seam_generator_free(SeamGenerator *generator) {
    g_array_unref(generator->computed);
    g_array_unref(generator->inputs);
    g_array_unref(generator->rows);
    g_free(generator);
}

static const SeamValue *value_of(const Row *row, int column) {
    bool unsent = row->after[column].kind == SEAM_VALUE_UNCHANGED;
    return unsent && row->before ? &row->before[column] : &row->after[column];
}

bool seam_generator_add(SeamGenerator *generator, const SeamValue *before, SeamValue *after) {
    Row row = {before, after};
    guint missing = 0;
    for (guint i = 0; i < generator->inputs->len; i++)
        missing += value_of(&row, AT(generator->inputs, i))->kind == SEAM_VALUE_UNCHANGED;
    /* A key change is evaluated all the same: an earlier change may have looked for the row under its old key. */
    if (missing && missing == generator->inputs->len && !before)
        return false;
    g_array_append_val(generator->rows, row);
    generator->reads_rows = generator->reads_rows || missing;
    return missing > 0;
}

/* Gives each row its place, each input's text (v) and whether it is missing (m), and its key (k). */
static void append_rows(GString *sql, const SeamGenerator *generator) {
    const SeamTable *table = generator->table;
    int keys = generator->reads_rows ? table->key_count : 0;
    g_string_append(sql, " FROM (VALUES ");
    for (guint at = 0; at < generator->rows->len; at++) {
        const Row *row = &g_array_index(generator->rows, Row, at);
        g_string_append_printf(sql, "%s(%u", at ? "," : "", at);
        for (guint i = 0; i < generator->inputs->len; i++) {
            const SeamValue *value = value_of(row, AT(generator->inputs, i));
            g_string_append_c(sql, ',');
            seam_postgres_append_value(sql, &table->columns[AT(generator->inputs, i)], value);
            if (keys)
                g_string_append(sql, value->kind == SEAM_VALUE_UNCHANGED ? ",true" : ",false");
        }
        for (int i = 0; i < keys; i++) {
            g_string_append_c(sql, ',');
            seam_postgres_append_value(sql, &table->columns[table->key[i]], value_of(row, table->key[i]));
        }
        g_string_append_c(sql, ')');
    }
    g_string_append(sql, ") e(place");
    for (guint i = 0; i < generator->inputs->len; i++) {
        g_string_append_printf(sql, ", v%d", AT(generator->inputs, i));
        if (keys)
            g_string_append_printf(sql, ", m%d", AT(generator->inputs, i));
    }
    for (int i = 0; i < keys; i++)
        g_string_append_printf(sql, ", k%d", i);
    g_string_append_c(sql, ')');
}

/* Joins the row as it is now. One that is gone gives no result: a later change in the log says what became of it. */
static void append_lookup(GString *sql, const SeamGenerator *generator) {
    const SeamTable *table = generator->table;
    g_autofree char *name = seam_postgres_table_name(table);
    g_string_append_printf(sql, " LEFT JOIN %s%s t ON true", seam_json_flag(table->notes, "partitioned") ? "" : "ONLY ",
                           name);
    for (int i = 0; i < table->key_count; i++) {
        const SeamColumn *column = &table->columns[table->key[i]];
        g_string_append(sql, " AND t.");
        seam_postgres_append_name(sql, column->name);
        seam_postgres_append_equals(sql, column);
        g_string_append_printf(sql, "e.k%d::%s", i, seam_postgres_sql_type(column));
    }
    g_string_append(sql, " WHERE t.");
    seam_postgres_append_name(sql, table->columns[table->key[0]].name);
    g_string_append(sql, " IS NOT NULL OR NOT (false");
    for (guint i = 0; i < generator->inputs->len; i++)
        g_string_append_printf(sql, " OR e.m%d", AT(generator->inputs, i));
    g_string_append_c(sql, ')');
}

static void append_input(GString *sql, const SeamGenerator *generator, int index) {
    const SeamColumn *input = &generator->table->columns[index];
    const char *type = seam_postgres_sql_type(input), *collation = seam_json_string(input->notes, "collation");
    if (generator->reads_rows) {
        g_string_append_printf(sql, "CASE WHEN e.m%d THEN t.", index);
        seam_postgres_append_name(sql, input->name);
        g_string_append_printf(sql, "::%s ELSE ", type);
    }
    g_string_append_printf(sql, "e.v%d::%s%s", index, type, generator->reads_rows ? " END" : "");
    if (collation)
        g_string_append_printf(sql, " COLLATE %s", collation);
}

/* The expression, over a subquery that has its inputs under the names that it knows them by. */
static void append_expression(GString *sql, const SeamGenerator *generator, const SeamColumn *column) {
    const char *name, *separator = "";
    json_t *number;
    g_string_append_printf(sql, ", (SELECT (%s)::%s FROM (SELECT ",
                           seam_json_string(json_object_get(column->notes, "generated"), "expression"),
                           seam_postgres_sql_type(column));
    json_object_foreach (inputs_of(column), name, number) {
        g_string_append(sql, separator);
        append_input(sql, generator, seam_postgres_find_number(generator->table, json_integer_value(number)));
        g_string_append(sql, " AS ");
        seam_postgres_append_name(sql, name);
        separator = ", ";
    }
    g_string_append(sql, ") inputs)");
}

static PGresult *evaluate(const SeamGenerator *generator, SeamPostgres *postgres, GError **error) {
    g_autoptr(GString) sql = g_string_new("SELECT e.place");
    for (guint i = 0; i < generator->computed->len; i++)
        append_expression(sql, generator, &generator->table->columns[AT(generator->computed, i)]);
    append_rows(sql, generator);
    if (generator->reads_rows)
        append_lookup(sql, generator);
    return seam_postgres_query(postgres, sql->str, NULL, error);
}

static bool take_results(const SeamGenerator *generator, const PGresult *result, SeamArena *arena) {
    for (int at = 0; at < PQntuples(result); at++) {
        SeamValue *after = g_array_index(generator->rows, Row, seam_postgres_integer(result, at, 0)).after;
        for (int i = 0; i < (int)generator->computed->len; i++) {
            int index = AT(generator->computed, i);
            SeamBytes text = seam_arena_copy(arena, seam_bytes_of(PQgetvalue(result, at, i + 1)));
            if (PQgetisnull(result, at, i + 1))
                after[index].kind = SEAM_VALUE_NULL;
            else if (!seam_value_parse(&generator->table->columns[index], text, arena, &after[index]))
                return false;
        }
    }
    return true;
}

bool seam_generator_run(SeamGenerator *generator, SeamPostgres *postgres, SeamArena *arena, const char **refusal,
                        GError **error) {
    *refusal = NULL;
    if (!generator->rows->len)
        return true;
    g_autoptr(GError) failure = NULL;
    g_autoptr(PGresult) result = generator->complete ? evaluate(generator, postgres, &failure) : NULL;
    if (failure && seam_error_code(failure) == SEAM_ERROR_TRANSIENT) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    if (!result || !take_results(generator, result, arena))
        *refusal = failure ? seam_postgres_sqlstate(postgres) : "";
    for (guint at = 0; *refusal && at < generator->rows->len; at++)
        for (guint i = 0; i < generator->computed->len; i++)
            g_array_index(generator->rows, Row, at).after[AT(generator->computed, i)].kind = SEAM_VALUE_NULL;
    g_array_set_size(generator->rows, 0);
    generator->reads_rows = false;
    return true;
}
