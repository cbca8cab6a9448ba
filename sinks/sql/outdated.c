/* A source transaction can hold rows, a change to their table, and more rows. Where DDL commits, the table is altered
 * before the whole of it, and the earlier rows are written as the change would have left them. */
#include "capture/privacy.h"
#include "model/text.h"
#include "sinks/sql/sql.h"

static const SeamColumn *stored_column(const SeamSqlTable *table, int id) {
    int index = seam_table_find_id(table->layout->table, id);
    return index < 0 ? NULL : &table->layout->table->columns[index];
}

/* The column that has this one's values by now, if any has. */
static const SeamColumn *heir(SeamSql *sql, const SeamSqlTable *table, const SeamColumn *column) {
    SeamColumn form = seam_sql_layout_form(sql, table->outdated, column);
    const SeamColumn *stored = stored_column(table, column->id);
    if (stored && (seam_column_carries_over(&form, stored) || (stored->hashed && !column->hashed)))
        return stored;
    stored = stored_column(table, -column->id);
    return stored && seam_column_carries_over(&form, stored) ? stored : NULL;
}

/* The stand-in has the definition's columns in their places, with their heirs' ids and types, and then the
 * newer ones. */
bool seam_sql_stand_in(SeamSql *sql, SeamSqlTable *table, const SeamTransaction *transaction) {
    const SeamTable *stored = table->layout->table;
    if (!seam_sql_ddl_commits(sql) || stored->version < table->definition->version ||
        table->layout->sequence != transaction->sequence)
        return false;
    table->outdated = table->definition;
    SeamTable *stand_in = table->definition = seam_table_copy(table->outdated);
    for (int i = 0; i < stand_in->column_count; i++) {
        const SeamColumn *column = heir(sql, table, &stand_in->columns[i]);
        stand_in->columns[i].id = column ? column->id : INT32_MAX;
        if (column)
            seam_sql_layout_retype(sql, &stand_in->columns[i], stored, column);
    }
    for (int i = 0; i < stored->column_count; i++)
        if (stored->columns[i].fill && seam_table_find_id(stand_in, stored->columns[i].id) < 0)
            seam_table_add_copy(stand_in, &stored->columns[i]);
    return true;
}

bool seam_sql_expect_current(const SeamSqlTable *table, GError **error) {
    return !table->outdated || seam_fail(error, SEAM_ERROR_PERMANENT, "Drop the table there, and seam copies it anew.",
                                         "the table cannot be copied or read in the transaction that alters it");
}

static bool convert_value(SeamSql *sql, const SeamColumn *from, const SeamColumn *to, SeamValue *value,
                          SeamArena *arena, GError **error) {
    if (value->kind == SEAM_VALUE_NULL || value->kind == SEAM_VALUE_UNCHANGED)
        return true;
    if (to->hashed && !from->hashed) {
        if (!seam_sql_expect_hash_key(sql, from, error))
            return false;
        g_autoptr(SeamHasher) hasher = seam_hasher_new(sql->setup->hash_key);
        *value = seam_hasher_value(hasher, from, value, seam_arena_take(arena, SEAM_HASH_LENGTH));
        return true;
    }
    /* All other widening leaves a value as it is. */
    if (to->type != SEAM_TYPE_DECIMAL && to->type != SEAM_TYPE_NUMERIC)
        return true;
    g_autofree char *text = seam_value_text(from, value);
    return seam_value_parse(to, seam_arena_copy(arena, seam_bytes_of(text)), arena, value) ||
           seam_fail(error, SEAM_ERROR_PERMANENT, NULL, "a value of column \"%s\" does not fit its new type",
                     from->name);
}

static bool convert_row(SeamSql *sql, const SeamSqlTable *table, const SeamValue **row, SeamArena *arena,
                        GError **error) {
    const SeamTable *from = table->outdated, *to = table->definition;
    if (!*row)
        return true;
    SeamValue *values = seam_arena_take(arena, to->column_count * sizeof *values);
    *row = memcpy(values, *row, from->column_count * sizeof *values);
    for (int i = 0; i < to->column_count; i++) {
        const SeamColumn *column = &to->columns[i];
        if (i < from->column_count) {
            if (!convert_value(sql, &from->columns[i], column, &values[i], arena, error))
                return false;
        } else if (!seam_value_parse(column, seam_bytes_of(column->fill), arena, &values[i])) {
            values[i].kind = SEAM_VALUE_NULL;
        }
    }
    return true;
}

bool seam_sql_fold_outdated(SeamSql *sql, const SeamSqlTable *table, SeamFold *fold, const SeamTransaction *transaction,
                            const SeamChange *change, GError **error) {
    SeamChange converted = {table->definition, change->op, change->before, change->after};
    seam_arena_reset(&sql->arena);
    if (!convert_row(sql, table, &converted.before, &sql->arena, error) ||
        !convert_row(sql, table, &converted.after, &sql->arena, error))
        return false;
    seam_fold_add(fold, transaction, &converted);
    return true;
}
