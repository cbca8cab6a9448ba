#include "audit/line.h"

#include "audit/show.h"
#include "base/format.h"

enum { TRUNCATE = SEAM_OP_COPY + 1, SCHEMA };

/* It starts in the order of SeamOp. */
const char *const seam_event_operations[] = {"insert", "update", "delete", "copy", "truncate", "schema", NULL};

const char *seam_event_operation(const SeamEvent *event) {
    const SeamRecord *record = event->record;
    if (record->kind == SEAM_RECORD_CHANGE)
        return seam_event_operations[MIN(record->change.op, SEAM_OP_COPY)];
    if (record->kind != SEAM_RECORD_PREDICATE)
        return record->kind == SEAM_RECORD_TABLE ? seam_event_operations[SCHEMA] : NULL;
    if (record->predicate.count == 0)
        return seam_event_operations[TRUNCATE];
    return seam_event_operations[record->predicate.deletes ? SEAM_OP_DELETE : SEAM_OP_UPDATE];
}

static void show_member(GString *out, const char *name, SeamBytes text) {
    if (text.size == 0)
        return;
    seam_show_name(out, name, true);
    seam_show_string(out, text, true);
}

void seam_show_transaction(GString *out, const SeamTransaction *transaction, bool json) {
    g_autoptr(GString) time = g_string_new(NULL);
    if (transaction->time)
        seam_show_time(time, transaction->time);
    if (json) {
        show_member(out, "time", (SeamBytes){time->str, time->len});
        show_member(out, "position", transaction->position);
        show_member(out, "transaction", transaction->id);
        return;
    }
    g_string_append_printf(out, "%-27s", time->len ? time->str : "-");
    const SeamBytes texts[] = {transaction->position, transaction->id};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autofree char *text = g_strndup(texts[i].data, texts[i].size);
        g_string_append(out, "  ");
        seam_format_lines(out, texts[i].size ? text : "-", NULL);
    }
}

static bool is_known(const SeamValue *row, int index) {
    return row && row[index].kind != SEAM_VALUE_UNCHANGED;
}

/* For people, values that differ in `old` are shown as old->new. */
static void show_row(GString *out, const SeamEvent *event, const char *name, const SeamValue *row, const SeamValue *old,
                     bool json) {
    const SeamTable *table = event->record->table;
    g_string_append_printf(out, json ? ",\"%s\":{" : " %s", name);
    for (int i = 0; i < table->column_count; i++) {
        const SeamColumn *column = &table->columns[i];
        if ((!is_known(row, i) && !is_known(old, i)) || seam_event_hides(event, column))
            continue;
        seam_show_name(out, column->name, json);
        if (is_known(row, i) && is_known(old, i) && !seam_value_identical(column->type, &old[i], &row[i])) {
            seam_show_value(out, column, &old[i], json);
            g_string_append(out, "->");
        }
        seam_show_value(out, column, is_known(row, i) ? &row[i] : &old[i], json);
    }
    g_string_append(out, json ? "}" : "");
}

static void show_change(GString *out, const SeamEvent *event, bool json) {
    const SeamChange *change = &event->record->change;
    if (!json)
        show_row(out, event, "", change->after, change->before, false);
    if (json && change->before)
        show_row(out, event, "before", change->before, NULL, true);
    if (json && change->after)
        show_row(out, event, "after", change->after, NULL, true);
}

static void show_predicate(GString *out, const SeamEvent *event, bool json) {
    const SeamPredicate *predicate = &event->record->predicate;
    g_auto(SeamArena) arena = {0};
    if (predicate->new_values)
        show_row(out, event, "set", seam_predicate_row(event->record, predicate->new_values, &arena), NULL, json);
    if (predicate->count)
        show_row(out, event, "where", seam_predicate_row(event->record, predicate->values, &arena), NULL, json);
}

static void show_columns(GString *out, const SeamTable *table, bool json) {
    g_string_append(out, json ? ",\"columns\":{" : " ");
    for (int i = 0; i < table->column_count; i++) {
        seam_show_name(out, table->columns[i].name, json);
        g_string_append_printf(out, json ? "\"%s\"" : "%s", seam_type_name(table->columns[i].type));
    }
    g_string_append(out, json ? "}" : "");
}

void seam_show_event(GString *out, const char *source, const SeamEvent *event, bool json) {
    g_autofree char *label = seam_table_label(event->record->table);
    g_autofree char *name = g_strconcat(source, ".", label, NULL);
    g_string_append(out, json ? "{" : "");
    seam_show_transaction(out, &event->transaction, json);
    if (json) {
        show_member(out, "table", seam_bytes_of(name));
        show_member(out, "op", seam_bytes_of(seam_event_operation(event)));
    } else {
        g_string_append_printf(out, "  %-6s  ", seam_event_operation(event));
        seam_format_lines(out, name, NULL);
    }
    if (event->record->kind == SEAM_RECORD_CHANGE)
        show_change(out, event, json);
    else if (event->record->kind == SEAM_RECORD_PREDICATE)
        show_predicate(out, event, json);
    else
        show_columns(out, event->record->table, json);
    g_string_append(out, json ? "}\n" : "\n");
}
