#include "replicators/mysql/assembler.h"

#include "replicators/mysql/lexer.h"

typedef struct {
    char *name;
    uint64_t held;
} Savepoint;

static void savepoint_clear(void *savepoint) {
    g_free(((Savepoint *)savepoint)->name);
}

static void spool_free(void *spool) {
    seam_mysql_spool_free(spool);
}

SeamMysqlAssembler *seam_mysql_assembler_new(void) {
    SeamMysqlAssembler *assembler = g_new0(SeamMysqlAssembler, 1);
    assembler->held = seam_mysql_spool_new();
    assembler->savepoints = g_array_new(false, false, sizeof(Savepoint));
    g_array_set_clear_func(assembler->savepoints, savepoint_clear);
    assembler->prepared = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, spool_free);
    return assembler;
}

void seam_mysql_assembler_free(SeamMysqlAssembler *assembler) {
    seam_mysql_spool_free(assembler->held);
    g_array_unref(assembler->savepoints);
    g_hash_table_unref(assembler->prepared);
    seam_arena_clear(&assembler->arena);
    g_free(assembler);
}

bool seam_mysql_assembler_resume(SeamMysqlAssembler *assembler, const char *xa) {
    void *id = NULL;
    void *spool = NULL;
    if (!g_hash_table_steal_extended(assembler->prepared, xa, &id, &spool))
        return false;
    g_free(id);
    seam_mysql_spool_free(assembler->held);
    assembler->held = spool;
    return true;
}

static void end(SeamMysqlAssembler *assembler, SeamMysqlStep *step) {
    assembler->is_open = false;
    step->release = step->ends = true;
}

static void undo_all(SeamMysqlAssembler *assembler, SeamMysqlStep *step) {
    seam_mysql_spool_cut(assembler->held, 0);
    if (assembler->released)
        step->loss = "a large transaction was rolled back after its rows had been logged";
}

/* A transaction that is still open at the next one, or at a new file, was being written when the server crashed. */
static void abandon(SeamMysqlAssembler *assembler, SeamMysqlStep *step) {
    if (assembler->is_open)
        undo_all(assembler, step);
    assembler->is_open = false;
}

static bool begin(SeamMysqlAssembler *assembler, const SeamMysqlEvent *event, SeamMysqlStep *step, GError **error) {
    abandon(assembler, step);
    assembler->is_open = true;
    assembler->released = false;
    g_array_set_size(assembler->savepoints, 0);
    return seam_mysql_gtid_parse(event, &assembler->gtid) || seam_mysql_fail_corrupt(error, "a GTID");
}

/* MariaDB logs a transaction that made a temporary table even if it rolls back, and shows that only at the end. */
static bool hold(SeamMysqlAssembler *assembler, const SeamMysqlEvent *event, SeamMysqlStep *step, GError **error) {
    if (!seam_mysql_spool_add(assembler->held, event->whole, error))
        return false;
    step->release = seam_mysql_spool_size(assembler->held) >= SEAM_MYSQL_SPOOL_MEMORY && !assembler->gtid.is_xa &&
                    !assembler->gtid.is_mariadb && assembler->savepoints->len == 0;
    assembler->released = assembler->released || step->release;
    return true;
}

static bool prepare(SeamMysqlAssembler *assembler, const SeamMysqlEvent *event, SeamMysqlStep *step, GError **error) {
    bool one_phase = false;
    g_autofree char *id = seam_mysql_xa_prepare_parse(event, &one_phase);
    if (!id)
        return seam_mysql_fail_corrupt(error, "an XA PREPARE");
    end(assembler, step);
    if (one_phase)
        return true;
    SeamMysqlSpool *prepared = assembler->held;
    assembler->held = seam_mysql_spool_new();
    g_hash_table_insert(assembler->prepared, g_steal_pointer(&id), prepared);
    return seam_mysql_spool_park(prepared, error);
}

static void conclude_xa(SeamMysqlAssembler *assembler, const SeamMysqlLexer *lexer, bool commits, SeamMysqlStep *step) {
    g_autofree char *id = g_ascii_strdown(lexer->text.data + lexer->start, (gssize)(lexer->text.size - lexer->start));
    if (!commits)
        g_hash_table_remove(assembler->prepared, id);
    else if (!seam_mysql_assembler_resume(assembler, id))
        step->missing_xa = g_steal_pointer(&id);
    end(assembler, step);
}

/* The server ignores case and accents in these names. */
static char *take_savepoint_name(SeamMysqlLexer *lexer) {
    g_autofree char *spelled = seam_mysql_take_text(lexer);
    g_autofree char *valid = g_utf8_make_valid(spelled, -1);
    GString *name = g_string_new(NULL);
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar base = 0;
        g_unichar_fully_decompose(g_utf8_get_char(at), false, &base, 1);
        g_string_append_unichar(name, g_unichar_toupper(base));
    }
    return g_string_free(name, false);
}

/* A savepoint that the log lacks was set before the transaction's first change. */
static void roll_back_to(SeamMysqlAssembler *assembler, SeamMysqlLexer *lexer, SeamMysqlStep *step) {
    g_autofree char *name = take_savepoint_name(lexer);
    guint count = assembler->savepoints->len;
    while (count > 0 && !g_str_equal(g_array_index(assembler->savepoints, Savepoint, count - 1).name, name))
        count--;
    g_array_set_size(assembler->savepoints, count);
    if (count)
        seam_mysql_spool_cut(assembler->held, g_array_index(assembler->savepoints, Savepoint, count - 1).held);
    else
        undo_all(assembler, step);
}

/* Handles the statements that the server writes to steer a transaction. */
static bool steer(SeamMysqlAssembler *assembler, SeamMysqlLexer *lexer, SeamMysqlStep *step) {
    if (seam_mysql_accept(lexer, "BEGIN"))
        assembler->gtid.begins = true;
    else if (seam_mysql_accept(lexer, "COMMIT"))
        end(assembler, step);
    else if (seam_mysql_accept(lexer, "SAVEPOINT")) {
        Savepoint savepoint = {take_savepoint_name(lexer), seam_mysql_spool_size(assembler->held)};
        g_array_append_val(assembler->savepoints, savepoint);
    } else if (seam_mysql_accept(lexer, "ROLLBACK TO"))
        roll_back_to(assembler, lexer, step);
    else if (seam_mysql_accept(lexer, "ROLLBACK")) {
        undo_all(assembler, step);
        end(assembler, step);
    } else if (seam_mysql_accept(lexer, "XA START"))
        assembler->gtid.begins = assembler->gtid.is_xa = true;
    else if (seam_mysql_accept(lexer, "XA COMMIT"))
        conclude_xa(assembler, lexer, true, step);
    else if (seam_mysql_accept(lexer, "XA ROLLBACK"))
        conclude_xa(assembler, lexer, false, step);
    else
        return seam_mysql_accept(lexer, "XA END");
    return true;
}

static bool take_query(SeamMysqlAssembler *assembler, const SeamMysqlEvent *event, SeamMysqlStep *step,
                       GError **error) {
    static const SeamMysqlSyntax syntax = {"", SEAM_SQL_ANSI_QUOTES};
    SeamMysqlQuery query;
    seam_arena_reset(&assembler->arena);
    if (!seam_mysql_query_parse(event, &assembler->arena, &query))
        return seam_mysql_fail_corrupt(error, "a statement");
    SeamMysqlLexer lexer = seam_mysql_lexer(query.text, &syntax);
    if (steer(assembler, &lexer, step))
        return true;
    if (assembler->gtid.is_xa)
        return hold(assembler, event, step, error);
    step->statement = true;
    if (!assembler->gtid.begins)
        end(assembler, step);
    return true;
}

static bool is_harmless(const SeamMysqlEvent *event) {
    static const uint8_t types[] = {
        SEAM_EVENT_STOP,          SEAM_EVENT_ROTATE,          SEAM_EVENT_INTVAR,
        SEAM_EVENT_APPEND_BLOCK,  SEAM_EVENT_DELETE_FILE,     SEAM_EVENT_RAND,
        SEAM_EVENT_USER_VARIABLE,

        SEAM_EVENT_BEGIN_LOAD,    SEAM_EVENT_HEARTBEAT,       SEAM_EVENT_IGNORABLE,
        SEAM_EVENT_ROWS_QUERY,    SEAM_EVENT_PREVIOUS_GTIDS,  SEAM_EVENT_TRANSACTION_CONTEXT,
        SEAM_EVENT_VIEW_CHANGE,   SEAM_EVENT_ANNOTATE_ROWS,   SEAM_EVENT_CHECKPOINT,
        SEAM_EVENT_GTID_LIST,     SEAM_EVENT_START_ENCRYPTION};
    return event->flags & SEAM_EVENT_MAY_IGNORE || memchr(types, event->type, sizeof types);
}

bool seam_mysql_assemble(SeamMysqlAssembler *assembler, const SeamMysqlEvent *event, SeamMysqlStep *step,
                         GError **error) {
    *step = (SeamMysqlStep){0};
    switch (event->type) {
    case SEAM_EVENT_GTID:
    case SEAM_EVENT_ANONYMOUS_GTID:
    case SEAM_EVENT_TAGGED_GTID:
    case SEAM_EVENT_MARIADB_GTID:
        return begin(assembler, event, step, error);
    case SEAM_EVENT_QUERY:
    case SEAM_EVENT_COMPRESSED_QUERY:
    case SEAM_EVENT_EXECUTE_LOAD:
        return take_query(assembler, event, step, error);
    case SEAM_EVENT_FORMAT:
        abandon(assembler, step);
        return true;
    case SEAM_EVENT_XID:
        end(assembler, step);
        return true;
    case SEAM_EVENT_XA_PREPARE:
        return prepare(assembler, event, step, error);
    case SEAM_EVENT_INCIDENT:
        step->loss = "the server has reported that changes are missing from its binary log";
        if (!assembler->is_open || !assembler->gtid.begins)
            end(assembler, step);
        return true;
    default:
        if (event->type == SEAM_EVENT_TABLE_MAP || seam_mysql_event_has_rows(event->type))
            return hold(assembler, event, step, error);
        return is_harmless(event) ||
               seam_fail(error, SEAM_ERROR_PERMANENT, "This server needs a newer version of seam.",
                         "event type %d is unknown", event->type);
    }
}
