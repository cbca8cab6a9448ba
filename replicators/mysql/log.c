/* Reads the log: events come from the dump, wait in the assembler until they are sure, and are then delivered. */
#include "replicators/mysql/log.h"

#include "replicators/mysql/delivery.h"
#include "replicators/mysql/start.h"

enum {
    BETWEEN_TRANSACTIONS_US = 50000,
    INSIDE_TRANSACTION_US = 1000000,
    STEPS_PER_LOOK_AT_CLOCK = 16,
    LINGER_MS = 2,       /* a backlog has gaps this short, which are no reason to call it idle */
    MOST_LAYOUTS = 4096, /* the server gives a table a new id whenever it opens it again */
    LARGE_BUFFER = 1 << 20,
};

struct SeamLog {
    SeamMysqlDelivery delivery;
    SeamMysqlDump *dump;
    SeamMysqlAssembler *assembler;
    SeamMysqlPosition position; /* after the last transaction */
    uint64_t reached;           /* in the position's file; also moves past what the server skips */
    uint64_t searched;
    SeamMysqlStep step; /* what remains to be done for the last event */
    bool begun;         /* the engine knows of the transaction */
    SeamBuffer label, resume;
};

static bool commit(SeamLog *log, GError **error) {
    log->begun = false;
    log->resume.size = 0;
    seam_mysql_position_print(&log->position, &log->resume);
    return seam_capture_commit(log->delivery.capture, seam_buffer_bytes(&log->resume), error);
}

SeamLog *seam_mysql_log_open(SeamSource *base, SeamCapture *capture, const char *resume,
                             G_GNUC_UNUSED const GPtrArray *tables, GError **error) {
    SeamMysqlSource *source = seam_mysql_source_of(base);
    SeamLog *log = g_new0(SeamLog, 1);
    log->delivery = (SeamMysqlDelivery){.source = source,
                                        .capture = capture,
                                        .layouts = seam_mysql_layouts_new(),
                                        .temporary = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    log->assembler = seam_mysql_assembler_new();
    g_autofree char *gap = NULL;
    log->dump = seam_mysql_start(source, resume, &log->position, &gap, error);
    if (!log->dump || (gap && !seam_capture_gap(capture, gap, error)) || !commit(log, error)) {
        seam_mysql_log_close(log);
        return NULL;
    }
    log->reached = seam_mysql_dump_progress(log->dump)->offset;
    return log;
}

void seam_mysql_log_close(SeamLog *log) {
    SeamMysqlDelivery *delivery = &log->delivery;
    g_clear_pointer(&log->dump, seam_mysql_dump_close);
    g_hash_table_unref(delivery->layouts);
    g_hash_table_unref(delivery->temporary);
    g_clear_pointer(&delivery->edges, g_hash_table_unref);
    seam_arena_clear(&delivery->event_arena);
    seam_arena_clear(&delivery->row_arena);
    seam_buffer_clear(&delivery->json);
    seam_mysql_assembler_free(log->assembler);
    seam_mysql_position_clear(&log->position);
    seam_buffer_clear(&log->label);
    seam_buffer_clear(&log->resume);
    g_free(log);
}

/* Its position is where it starts in the log, and its id the GTID. */
static void begin(SeamLog *log) {
    if (log->begun)
        return;
    const SeamMysqlGtid *gtid = &log->assembler->gtid;
    SeamBuffer *label = &log->label;
    label->size = 0;
    seam_buffer_append(label, log->position.file, strlen(log->position.file));
    seam_buffer_byte(label, ':');
    seam_mysql_put_number(label, log->reached);
    size_t split = label->size;
    if (gtid->number)
        seam_mysql_gtid_print(gtid, label);
    SeamTransaction transaction = {
        .time = gtid->time, .position = {label->data, split}, .id = {label->data + split, label->size - split}};
    seam_capture_begin(log->delivery.capture, &transaction);
    log->delivery.transactions++;
    log->begun = true;
}

static bool deliver(SeamLog *log, const SeamMysqlEvent *event, GError **error) {
    SeamMysqlDelivery *delivery = &log->delivery;
    begin(log);
    if (delivery->event_arena.used)
        seam_arena_reset(&delivery->event_arena);
    if (delivery->json.capacity > LARGE_BUFFER)
        seam_buffer_clear(&delivery->json);
    if (event->type == SEAM_EVENT_TABLE_MAP)
        return seam_mysql_deliver_map(delivery, event, error);
    if (seam_mysql_event_has_rows(event->type))
        return seam_mysql_deliver_rows(delivery, event, error);
    return seam_mysql_deliver_statement(delivery, event, error);
}

static bool end_transaction(SeamLog *log, GError **error) {
    const SeamMysqlGtid *gtid = &log->assembler->gtid;
    SeamMysqlPosition *position = &log->position;
    if (!gtid->number && !log->delivery.source->connection->is_mariadb)
        g_clear_pointer(&position->gtids, seam_mysql_gtids_free);
    else if (position->gtids && gtid->number)
        seam_mysql_gtids_add(position->gtids, gtid);
    log->reached = position->offset = seam_mysql_dump_progress(log->dump)->offset;
    if (g_hash_table_size(log->delivery.layouts) > MOST_LAYOUTS)
        g_hash_table_remove_all(log->delivery.layouts);
    return commit(log, error);
}

static bool release_one(SeamLog *log, GError **error) {
    SeamBytes bytes;
    SeamMysqlEvent event;
    if (!seam_mysql_spool_next(log->assembler->held, &bytes, error))
        return false;
    if (seam_mysql_event_parse(bytes, &event))
        return deliver(log, &event, error);
    log->step.release = false;
    return !log->step.ends || end_transaction(log, error);
}

static bool recover_xa(SeamLog *log, GError **error) {
    g_autofree char *id = g_steal_pointer(&log->step.missing_xa);
    if (!seam_mysql_look_back(log->delivery.source, seam_mysql_dump_progress(log->dump), id, log->assembler,
                              &log->searched, error))
        return false;
    if (!seam_mysql_assembler_resume(log->assembler, id))
        log->step.loss = "an XA transaction was committed whose rows are no longer in the binary log";
    return true;
}

/* The resume point moves into each new file, so that a quiet source outlives the purging of old ones. A file lists the
 * GTIDs before it, which lets a position take them up once the server has begun to give them. */
static bool pass_between(SeamLog *log, const SeamMysqlEvent *event, GError **error) {
    const SeamMysqlProgress *progress = seam_mysql_dump_progress(log->dump);
    SeamMysqlPosition *position = &log->position;
    if (event->type == SEAM_EVENT_FORMAT) {
        g_free(position->file);
        position->file = g_strdup(progress->file);
        position->created = progress->created;
        position->offset = position->offset ? progress->offset : 0;
    } else if (event->type == SEAM_EVENT_PREVIOUS_GTIDS && !position->gtids && log->delivery.source->has_gtids) {
        SeamReader reader = event->body;
        position->gtids = seam_mysql_gtids_decode(&reader);
    }
    if (event->type != SEAM_EVENT_ROTATE)
        log->reached = progress->offset;
    return event->type != SEAM_EVENT_FORMAT || commit(log, error);
}

static bool take(SeamLog *log, const SeamMysqlEvent *event, GError **error) {
    SeamMysqlStep *step = &log->step;
    if (!seam_mysql_assemble(log->assembler, event, step, error) || (step->missing_xa && !recover_xa(log, error)))
        return false;
    if (step->loss) {
        begin(log);
        if (!seam_capture_gap(log->delivery.capture, step->loss, error))
            return false;
    }
    if (step->statement)
        return deliver(log, event, error);
    return log->assembler->is_open || step->ends || pass_between(log, event, error);
}

static bool read_some(SeamLog *log, int timeout_ms, bool *idle, GError **error) {
    int64_t start = g_get_monotonic_time();
    int64_t elapsed = 0;
    for (unsigned steps = 1; elapsed < (log->begun ? INSIDE_TRANSACTION_US : BETWEEN_TRANSACTIONS_US); steps++) {
        if (steps % STEPS_PER_LOOK_AT_CLOCK == 0)
            elapsed = g_get_monotonic_time() - start;
        if (log->step.release) {
            if (!release_one(log, error))
                return false;
            continue;
        }
        SeamMysqlEvent event;
        if (!seam_mysql_dump_next(log->dump, steps == 1 ? timeout_ms : MIN(timeout_ms, LINGER_MS), &event, error))
            return false;
        if (event.type == SEAM_EVENT_END_OF_LOG)
            return seam_fail(error, SEAM_ERROR_TRANSIENT, NULL, "the server has stopped sending");
        *idle = event.type == SEAM_EVENT_NONE_YET;
        if (*idle)
            return true;
        if (!take(log, &event, error))
            return false;
    }
    return true;
}

bool seam_mysql_log_read(SeamLog *log, int timeout_ms, bool *idle, GError **error) {
    *idle = false;
    if (read_some(log, timeout_ms, idle, error))
        return true;
    g_prefix_error(error, "binary log \"%s\", transaction at %" G_GUINT64_FORMAT ": ", log->position.file,
                   log->reached);
    return false;
}

bool seam_mysql_log_reached(SeamLog *log, const char *position) {
    g_auto(SeamMysqlPosition) mark = {0};
    return seam_mysql_position_parse(position, &mark, NULL) &&
           seam_mysql_position_passed(&mark, log->position.file, log->reached);
}

/* The server keeps its log by age, whoever reads it. */
bool seam_mysql_log_confirm(G_GNUC_UNUSED SeamLog *log, G_GNUC_UNUSED const char *resume,
                            G_GNUC_UNUSED GError **error) {
    return true;
}

bool seam_mysql_log_reconcile(SeamLog *log, const SeamTable *known, const SeamTable *found, GError **error) {
    return seam_mysql_reconcile(&log->delivery, known, found, error);
}

bool seam_mysql_log_await_visible(SeamLog *log, GError **error) {
    g_auto(SeamMysqlPosition) with_it = {0};
    g_auto(SeamBuffer) text = {0};
    if (!seam_mysql_position_parse(seam_buffer_string(&log->resume), &with_it, error))
        return false;
    if (with_it.gtids && log->begun && log->assembler->gtid.number)
        seam_mysql_gtids_add(with_it.gtids, &log->assembler->gtid);
    seam_mysql_position_print(&with_it, &text);
    return seam_mysql_settle(&log->delivery.source->base, NULL, seam_buffer_string(&text), error);
}
