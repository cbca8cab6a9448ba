#include "replicators/postgres/log.h"

#include "replicators/postgres/feed.h"
#include "replicators/postgres/generated.h"
#include "replicators/postgres/labels.h"
#include "replicators/postgres/publication.h"
#include "replicators/postgres/schema.h"
#include "replicators/postgres/slot.h"
#include "replicators/postgres/types.h"
#include "replicators/postgres/wait.h"

enum {
    WORK_MS = 50,
    LONGEST_WORK_MS = 1000,
    CLOCK_INTERVAL = 256, /* messages */
    PATIENCE_MS = 100,    /* for the rest of a transaction */
    MOST_HELD = 4096,
    MOST_HELD_BYTES = 1 << 20,
    PUBLISH_AGAIN_SECONDS = 10,
};

/* What the log last said of a relation, and the table that it was matched with. */
typedef struct {
    SeamRelation *relation;
    char origin[12];
    uint32_t leaf; /* the partition described along with it, until that has been noted */
    bool bound;
    uint64_t generation;
    SeamTable *table; /* NULL if its rows are of no concern */
    SeamLayout layout;
    bool textual;
    SeamGenerator *generator;
    SeamLabels *labels;
} Binding;

typedef struct {
    char kind; /* the message's; a commit also stands for progress */
    union {
        struct {
            SeamLsn position;
            int64_t time;
            uint32_t xid;
        };
        struct {
            Binding *binding;
            SeamValue *before, *after;
        };
    };
} Event;

struct SeamLog {
    SeamPostgresSource *source;
    SeamCapture *capture;
    SeamFeed *feed;
    char resume_suffix[24];
    SeamLsn delivered;
    int64_t publish_again_at;

    GHashTable *bindings; /* by OID */
    Binding *latest;      /* of the last row */
    Binding *described;   /* by the message before this one */

    bool open;                    /* as far as messages have been received */
    uint32_t xid, delivering_xid; /* of the transaction being received, and being delivered */
    SeamArena arena;              /* the rows of events */
    GArray *held;                 /* events that wait for generated values, and those behind them */
    GPtrArray *waiting;           /* the bindings whose generators have rows */
    GArray *read_back;            /* the xids whose rows those will read */
};

static bool fail_malformed(char kind, GError **error) {
    return seam_fail(error, SEAM_ERROR_PERMANENT, NULL, "PostgreSQL sent a malformed '%c' message", kind);
}

/* ---- Delivering */

static void deliver_begin(SeamLog *log, const Event *event) {
    char position[SEAM_LSN_TEXT_SIZE], digits[10], *end = digits + sizeof digits, *id = end;
    for (uint32_t rest = event->xid; rest; rest /= 10)
        *--id = (char)('0' + rest % 10);
    log->delivering_xid = event->xid;
    seam_capture_begin(log->capture, &(SeamTransaction){
                                         .time = event->time + SEAM_POSTGRES_EPOCH_DAYS * G_TIME_SPAN_DAY,
                                         .position = {position, seam_lsn_print(event->position, position)},
                                         .id = {id, (size_t)(end - id)},
                                     });
}

static bool deliver_commit(SeamLog *log, SeamLsn position, GError **error) {
    char resume[SEAM_LSN_TEXT_SIZE + sizeof log->resume_suffix];
    char *end = g_stpcpy(resume + seam_lsn_print(position, resume), log->resume_suffix);
    log->delivered = position;
    return seam_capture_commit(log->capture, (SeamBytes){resume, (size_t)(end - resume)}, error);
}

/* A held row's table may have been given new notes meanwhile, or have been given up. Its columns are the same. */
static const SeamTable *table_now(const SeamLog *log, const Binding *binding) {
    if (binding->generation == seam_capture_generation(log->capture))
        return binding->table;
    return seam_capture_find_origin(log->capture, binding->origin);
}

static bool deliver(SeamLog *log, const Event *event, GError **error) {
    if (event->kind == 'C')
        return deliver_commit(log, event->position, error);
    if (event->kind == 'B') {
        deliver_begin(log, event);
        return true;
    }
    const SeamTable *table = table_now(log, event->binding);
    SeamOp op = event->kind == 'I' ? SEAM_OP_INSERT : event->kind == 'U' ? SEAM_OP_UPDATE : SEAM_OP_DELETE;
    return !table || seam_capture_change(log->capture, table, op, event->before, event->after, error);
}

static bool generate(SeamLog *log, const Binding *binding, GError **error) {
    const char *refusal;
    if (!seam_generator_run(binding->generator, log->source->postgres, &log->arena, &refusal, error))
        return false;
    const SeamTable *table = table_now(log, binding);
    if (!refusal || !table)
        return true;
    if (g_str_equal(refusal, "42501"))
        return seam_capture_doubt(log->capture, table, error,
                                  "seam's role may not evaluate the expressions of its generated columns");
    return seam_postgres_schema_spoil(log->capture, table, seam_postgres_is_computed, error);
}

static bool deliver_held(SeamLog *log, GError **error) {
    for (guint i = 0; i < log->read_back->len; i++)
        if (!seam_postgres_await_visible(log->source, g_array_index(log->read_back, uint32_t, i), error))
            return false;
    for (guint i = 0; i < log->waiting->len; i++)
        if (!generate(log, log->waiting->pdata[i], error))
            return false;
    for (guint i = 0; i < log->held->len; i++)
        if (!deliver(log, &g_array_index(log->held, Event, i), error))
            return false;
    g_array_set_size(log->read_back, 0);
    g_ptr_array_set_size(log->waiting, 0);
    g_array_set_size(log->held, 0);
    seam_arena_reset(&log->arena);
    return true;
}

static bool pass_on(SeamLog *log, const Event *event, GError **error) {
    if (!log->waiting->len)
        return deliver(log, event, error);
    g_array_append_vals(log->held, event, 1);
    return (log->held->len < MOST_HELD && log->arena.used < MOST_HELD_BYTES) || deliver_held(log, error);
}

/* ---- Relations */

static void unbind(Binding *binding) {
    g_clear_pointer(&binding->generator, seam_generator_free);
    g_clear_pointer(&binding->labels, seam_labels_free);
    g_clear_pointer(&binding->layout.fields, g_free);
    g_clear_pointer(&binding->table, seam_table_unref);
    binding->bound = binding->textual = false;
}

static void binding_free(void *data) {
    Binding *binding = data;
    unbind(binding);
    g_free(binding->relation);
    g_free(binding);
}

static bool needs_text(const SeamTable *table) {
    for (int i = 0; i < table->column_count; i++)
        if (seam_json_flag(table->columns[i].notes, "textual") && !seam_postgres_is_computed(&table->columns[i]))
            return true;
    return false;
}

static void lay_out(Binding *binding, const SeamTable *table) {
    binding->table = seam_table_ref(table);
    binding->layout = (SeamLayout){table, 0, g_new(struct SeamField, table->column_count),
                                   seam_json_flag(table->notes, "partitioned")};
    for (int i = 0; i < table->column_count; i++)
        if (!seam_postgres_is_computed(&table->columns[i]))
            binding->layout.fields[binding->layout.count++] =
                (struct SeamField){i, seam_postgres_wire_type(&table->columns[i])};
    binding->textual = needs_text(table);
    binding->generator = seam_generator_new(table);
    binding->labels = seam_labels_new(table);
}

/* The catalog would tell later, but a table that has taken another's name must feed that one's history from here on. */
static bool follow_name(SeamLog *log, const SeamTable *table, const SeamRelation *relation, GError **error) {
    if (g_str_equal(table->name, relation->name) || !g_str_equal(table->schema, relation->schema))
        return true;
    g_autoptr(SeamTable) next = seam_table_copy(table);
    g_free(next->name);
    next->name = g_strdup(relation->name);
    return seam_capture_alter(log->capture, table, next, error);
}

/* Matches a relation with its table, first altering that to what the log shows. */
static bool bind_relation(SeamLog *log, Binding *binding, GError **error) {
    if (!deliver_held(log, error))
        return false;
    const SeamTable *table = seam_capture_find_origin(log->capture, binding->origin);
    if (!binding->bound || table != binding->table) {
        unbind(binding);
        if (table && binding->leaf && seam_json_flag(table->notes, "partitioned") &&
            !seam_postgres_schema_note_leaf(log->capture, table, binding->leaf, error))
            return false;
        table = seam_capture_find_origin(log->capture, binding->origin);
        if (table && !seam_postgres_schema_fits(table, binding->relation) &&
            (!seam_postgres_await_visible(log->source, log->xid, error) ||
             !seam_postgres_schema_follow(log->source, log->capture, table, binding->relation, error)))
            return false;
        table = seam_capture_find_origin(log->capture, binding->origin);
        if (table && !follow_name(log, table, binding->relation, error))
            return false;
        /* One that still does not fit, or has lost its key, is in doubt by now. */
        table = seam_capture_find_origin(log->capture, binding->origin);
        if (table && table->key_count && seam_postgres_schema_fits(table, binding->relation))
            lay_out(binding, table);
    }
    binding->leaf = 0;
    binding->bound = true;
    binding->generation = seam_capture_generation(log->capture);
    return true;
}

static Binding *find_binding(SeamLog *log, uint32_t oid, GError **error) {
    Binding *binding = log->latest;
    if (!binding || binding->relation->oid != oid)
        binding = log->latest = g_hash_table_lookup(log->bindings, GUINT_TO_POINTER(oid));
    if (!binding) {
        seam_fail(error, SEAM_ERROR_PERMANENT, NULL, "PostgreSQL sent a change to relation %u without describing it",
                  oid);
        return NULL;
    }
    bool current = binding->bound && binding->generation == seam_capture_generation(log->capture);
    return current || bind_relation(log, binding, error) ? binding : NULL;
}

/* Before a partition's first row, its root is described and then the partition itself. */
static bool receive_relation(SeamLog *log, SeamReader *message, Binding *previous, GError **error) {
    g_autofree SeamRelation *relation = seam_pgoutput_relation(message);
    if (!relation)
        return fail_malformed('R', error);
    if (!deliver_held(log, error))
        return false;
    if (previous)
        previous->leaf = relation->oid;
    Binding *binding = g_new0(Binding, 1);
    g_snprintf(binding->origin, sizeof binding->origin, "%u", relation->oid);
    binding->relation = g_steal_pointer(&relation);
    g_hash_table_replace(log->bindings, GUINT_TO_POINTER(binding->relation->oid), binding);
    log->latest = NULL;
    log->described = binding;
    return true;
}

/* ---- Changes */

static void hold_for_generator(SeamLog *log, const Event *event) {
    GArray *xids = log->read_back;
    if (seam_generator_add(event->binding->generator, event->before, event->after) &&
        (!xids->len || g_array_index(xids, uint32_t, xids->len - 1) != log->xid))
        g_array_append_val(xids, log->xid);
    if (!g_ptr_array_find(log->waiting, event->binding, NULL))
        g_ptr_array_add(log->waiting, event->binding);
}

static bool check_labels(SeamLog *log, const Binding *binding, const SeamValue *row, GError **error) {
    bool vanished;
    return seam_labels_check(binding->labels, log->source, log->xid, row, &vanished, error) &&
           (!vanished || seam_postgres_schema_spoil(log->capture, binding->table, seam_postgres_is_enum, error));
}

static bool receive_row(SeamLog *log, char kind, SeamReader *message, GError **error) {
    Binding *binding = find_binding(log, (uint32_t)seam_reader_be(message, 4), error);
    if (!binding || !binding->table)
        return binding != NULL;
    if (binding->textual && seam_feed_is_binary(log->feed)) {
        seam_feed_use_text(log->feed);
        return true;
    }
    SeamBytes tuples = seam_reader_bytes(message, seam_reader_left(message));
    if (binding->generator || log->waiting->len)
        tuples = seam_arena_copy(&log->arena, tuples);
    SeamReader reader = seam_reader_of(tuples.data, tuples.size);
    Event event = {.kind = kind, .binding = binding};
    if (!seam_pgoutput_row(&reader, &binding->layout, &log->arena, &event.before, &event.after) ||
        (kind == 'D') == (event.after != NULL))
        return seam_fail(error, SEAM_ERROR_PERMANENT, NULL, "a change to \"%s\" does not fit the table's types",
                         binding->table->name);
    if (binding->labels && event.after && !check_labels(log, binding, event.after, error))
        return false;
    if (binding->generator && event.after)
        hold_for_generator(log, &event);
    if (!pass_on(log, &event, error))
        return false;
    if (!log->waiting->len)
        seam_arena_reset(&log->arena);
    return true;
}

static bool receive_truncate(SeamLog *log, SeamReader *message, GError **error) {
    uint64_t count = seam_reader_be(message, 4);
    seam_reader_take(message, 1);
    if (message->failed || seam_reader_left(message) != 4 * count)
        return fail_malformed('T', error);
    if (!deliver_held(log, error))
        return false;
    for (; count; count--) {
        g_autofree char *origin = g_strdup_printf("%u", (uint32_t)seam_reader_be(message, 4));
        const SeamTable *table = seam_capture_find_origin(log->capture, origin);
        if (table && !seam_capture_truncate(log->capture, table, error))
            return false;
    }
    return true;
}

static bool receive(SeamLog *log, SeamBytes bytes, GError **error) {
    SeamReader message = seam_reader_of(bytes.data, bytes.size);
    Event event = {.kind = (char)seam_reader_be(&message, 1)};
    if (event.kind == 'Y' || event.kind == 'O') /* a type's name; the transaction's origin */
        return true;
    Binding *described = g_steal_pointer(&log->described);
    switch (event.kind) {
    case 'I':
    case 'U':
    case 'D':
        return receive_row(log, event.kind, &message, error);
    case 'R':
        return receive_relation(log, &message, described, error);
    case 'T':
        return receive_truncate(log, &message, error);
    case 'B':
        event.position = seam_reader_be(&message, 8);
        event.time = (int64_t)seam_reader_be(&message, 8);
        event.xid = log->xid = (uint32_t)seam_reader_be(&message, 4);
        break;
    case 'C':
        seam_reader_take(&message, 1 + sizeof(int64_t));
        event.position = seam_reader_be(&message, 8);
        break;
    default:
        message.failed = true;
    }
    log->open = event.kind == 'B';
    return message.failed ? fail_malformed(event.kind, error) : pass_on(log, &event, error);
}

/* ---- The operations */

bool seam_postgres_log_read(SeamLog *log, int timeout_ms, bool *idle, GError **error) {
    int64_t start = g_get_monotonic_time(), worked_ms = 0;
    if (log->publish_again_at && start >= log->publish_again_at) {
        log->publish_again_at = 0;
        seam_capture_survey_soon(log->capture);
    }
    *idle = false;
    for (unsigned count = 1; !*idle && worked_ms < (log->open ? LONGEST_WORK_MS : WORK_MS); count++) {
        SeamFeedItem item;
        if (!seam_feed_next(log->feed, log->open ? PATIENCE_MS : count == 1 ? timeout_ms : 0, &item, error))
            return false;
        if (item.kind == SEAM_FEED_MESSAGE && !receive(log, item.message, error))
            return false;
        /* Returning on progress lets the engine make it durable before the next batch starts from it. */
        *idle = item.kind != SEAM_FEED_MESSAGE && !log->open;
        if (item.kind == SEAM_FEED_PROGRESS && item.position > log->delivered &&
            !pass_on(log, &(Event){.kind = 'C', .position = item.position}, error))
            return false;
        if (count == 1)
            start = g_get_monotonic_time();
        if (item.kind != SEAM_FEED_MESSAGE || count % CLOCK_INTERVAL == 0)
            worked_ms = (g_get_monotonic_time() - start) / G_TIME_SPAN_MILLISECOND;
    }
    return deliver_held(log, error);
}

bool seam_postgres_log_reached(SeamLog *log, const char *position) {
    if (log->delivered >= seam_lsn_parse(position))
        return true;
    seam_feed_prompt(log->feed);
    return false;
}

bool seam_postgres_log_confirm(SeamLog *log, const char *resume, GError **error) {
    return seam_feed_confirm(log->feed, seam_lsn_parse(resume), error);
}

bool seam_postgres_log_publish(SeamLog *log, const GPtrArray *tables, GError **error) {
    bool changed, unfinished;
    if (!seam_postgres_publish(log->source, tables, &changed, &unfinished, error))
        return false;
    log->publish_again_at = unfinished ? g_get_monotonic_time() + PUBLISH_AGAIN_SECONDS * G_TIME_SPAN_SECOND : 0;
    /* So that the tables' notes say how they are published before anyone can edit that. */
    if (changed && !unfinished)
        seam_capture_survey_soon(log->capture);
    return true;
}

bool seam_postgres_log_reconcile(SeamLog *log, const SeamTable *known, const SeamTable *found, GError **error) {
    return seam_postgres_schema_reconcile(log->source, log->capture, known, found, error);
}

bool seam_postgres_log_await_visible(SeamLog *log, GError **error) {
    return !log->delivering_xid || seam_postgres_await_visible(log->source, log->delivering_xid, error);
}

SeamLog *seam_postgres_log_open(SeamSource *source, SeamCapture *capture, const char *resume, const GPtrArray *tables,
                                GError **error) {
    SeamPostgresSource *postgres = (SeamPostgresSource *)source;
    SeamStart start;
    bool changed, unfinished, binary = true;
    /* Unpublishing what has lost its identity must not wait for the slot. */
    if (!seam_postgres_publish(postgres, tables, &changed, &unfinished, error) ||
        !seam_postgres_slot_prepare(postgres, resume, seam_capture_wants_backlog(capture), &start, error))
        return NULL;
    for (guint i = 0; i < tables->len; i++)
        binary = binary && !needs_text(tables->pdata[i]);
    bool resumed = *resume && !start.gap;
    SeamLog *log = g_new(SeamLog, 1);
    *log = (SeamLog){.source = postgres,
                     .capture = capture,
                     .feed = seam_feed_new(postgres, start.position, resumed ? start.position : 0, binary),
                     .bindings = g_hash_table_new_full(NULL, NULL, NULL, binding_free),
                     .held = g_array_new(FALSE, FALSE, sizeof(Event)),
                     .waiting = g_ptr_array_new(),
                     .read_back = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    g_snprintf(log->resume_suffix, sizeof log->resume_suffix, " %u %u", start.timeline, start.publication);
    if (changed)
        seam_capture_survey_soon(capture);
    if (seam_postgres_log_publish(log, tables, error) && (!start.gap || seam_capture_gap(capture, start.gap, error)) &&
        deliver_commit(log, start.position, error))
        return log;
    seam_postgres_log_close(log);
    return NULL;
}

void seam_postgres_log_close(SeamLog *log) {
    seam_feed_free(log->feed);
    g_hash_table_unref(log->bindings);
    g_array_unref(log->held);
    g_ptr_array_unref(log->waiting);
    g_array_unref(log->read_back);
    seam_arena_clear(&log->arena);
    g_free(log);
}
