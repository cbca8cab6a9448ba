#include "replicators/mysql/start.h"

#include <mysqld_error.h>

enum { PATIENCE_POLLS = 20, POLL_MS = 100 };

static const char foreign_hint[] = "If this server has replaced the old one, move the state folder away and run \"seam "
                                   "run --adopt\", which copies the tables again.";

/* MySQL adds a transaction to gtid_executed only after it has committed, so all before this start is visible. */
static bool find_end(SeamMysqlSource *source, SeamMysqlPosition *position, GError **error) {
    seam_mysql_position_clear(position);
    if (!seam_mysql_log_end(source, position, error))
        return false;
    if (!source->has_gtids)
        return true;
    position->offset = 0; /* the GTIDs are of a slightly later moment */
    position->gtids = seam_mysql_ask_gtids(
        source, source->connection->is_mariadb ? "@@global.gtid_binlog_pos" : "@@global.gtid_executed", error);
    return position->gtids != NULL;
}

/* A transaction that was read a moment ago may not have committed yet, hence a little patience. */
static bool check_history(SeamMysqlSource *source, const SeamMysqlPosition *position, char **gap, GError **error) {
    bool same_server = g_str_equal(position->server, source->server);
    for (int polls = 0; polls < PATIENCE_POLLS; polls++) {
        g_autoptr(SeamMysqlGtids) executed = seam_mysql_executed(source, error);
        if (!executed)
            return false;
        if (seam_mysql_gtids_contain(executed, position->gtids))
            return true;
        if (!same_server && !seam_mysql_gtids_related(executed, position->gtids))
            return seam_fail(error, SEAM_ERROR_PERMANENT, foreign_hint,
                             "server %s shares no history with server %s, which was read before", source->server,
                             position->server);
        if (!seam_sleep(source->connection->stop, POLL_MS, error))
            return false;
    }
    if (!same_server && !seam_mysql_setting_is(source, "read_only", "OFF"))
        return seam_fail(
            error, SEAM_ERROR_TRANSIENT, "Let the replica catch up, or promote it by turning read_only off.",
            "replica %s lacks transactions that were read from server %s", source->server, position->server);
    *gap = g_strdup("the server lacks transactions that were read earlier, as after a restore or a lossy failover");
    return true;
}

/* A request has room for only 32 bits. */
static bool has_offset(const SeamMysqlPosition *position) {
    return position->offset > 0 && position->offset <= G_MAXUINT32;
}

static bool check_position(SeamMysqlSource *source, SeamMysqlPosition *position, char **gap, GError **error) {
    if (position->gtids && source->has_gtids)
        return check_history(source, position, gap, error);
    g_clear_pointer(&position->gtids, seam_mysql_gtids_free);
    if (!g_str_equal(position->server, source->server))
        return seam_fail(error, SEAM_ERROR_PERMANENT, foreign_hint,
                         "without GTIDs, a position in the log of server %s means nothing on server %s",
                         position->server, source->server);
    if (!has_offset(position))
        *gap = g_strdup("without GTIDs, the server cannot be asked for the place where reading stopped");
    return true;
}

/* After a reset, file names and even GTIDs are used again. */
static bool was_reset(const SeamMysqlPosition *position, const SeamMysqlProgress *start) {
    uint64_t ours = seam_mysql_file_number(position->file);
    uint64_t theirs = seam_mysql_file_number(start->file);
    return position->created && (theirs == ours ? start->created != position->created : theirs < ours);
}

static bool find_file(SeamMysqlSource *source, const char *file, bool *found, GError **error) {
    g_autoptr(MYSQL_RES) files = seam_mysql_query(source->connection, "SHOW BINARY LOGS", error);
    *found = false;
    for (MYSQL_ROW row; files && (row = mysql_fetch_row(files));)
        *found = *found || g_str_equal(row[0], file);
    return files != NULL;
}

/* Where the file is still there, its offset is preferred to the GTIDs: a server that lost its last transactions in a
 * crash gives their GTIDs to others. Returns NULL without an error where it has set `*gap`. */
static SeamMysqlDump *resume_at(SeamMysqlSource *source, SeamMysqlPosition *position, char **gap, GError **error) {
    if (!check_position(source, position, gap, error) || *gap)
        return NULL;
    bool same_server = g_str_equal(position->server, source->server);
    bool by_file = false;
    if (same_server && has_offset(position) && !find_file(source, position->file, &by_file, error))
        return NULL;
    SeamMysqlPosition request = *position;
    request.gtids = by_file ? NULL : request.gtids;
    unsigned refusal = 0;
    g_autoptr(GError) failure = NULL;
    g_autoptr(SeamMysqlDump) dump = seam_mysql_dump_open(source, &request, true, &refusal, &failure);
    if (refusal == ER_MASTER_FATAL_ERROR_READING_BINLOG)
        *gap =
            g_strdup(by_file ? "the binary log ends before the place where reading stopped, as after a crash or a reset"
                             : "the binary log has been purged past the place where reading stopped");
    else if (!dump)
        g_propagate_error(error, g_steal_pointer(&failure));
    else if (same_server && was_reset(position, seam_mysql_dump_progress(dump)))
        *gap = g_strdup("the binary log has been reset");
    return *gap ? NULL : g_steal_pointer(&dump);
}

SeamMysqlDump *seam_mysql_start(SeamMysqlSource *source, const char *resume, SeamMysqlPosition *position, char **gap,
                                GError **error) {
    SeamMysqlDump *dump = NULL;
    unsigned refusal = 0;
    if (*resume && seam_mysql_position_parse(resume, position, error))
        dump = resume_at(source, position, gap, error);
    if ((!*resume || *gap) && find_end(source, position, error))
        dump = seam_mysql_dump_open(source, position, true, &refusal, error);
    if (!dump)
        return NULL;
    const SeamMysqlProgress *start = seam_mysql_dump_progress(dump);
    if (!g_str_equal(position->server, source->server) || !g_str_equal(position->file, start->file))
        position->offset = 0;
    g_free(position->server);
    g_free(position->file);
    position->server = g_strdup(source->server);
    position->file = g_strdup(start->file);
    position->created = start->created;
    return dump;
}

/* Assembles the file up to `end`, leaving what was then prepared and not concluded. */
static bool scan(SeamMysqlSource *source, char *file, uint64_t end, SeamMysqlAssembler *assembler, GError **error) {
    unsigned refusal = 0;
    g_autoptr(SeamMysqlDump) dump =
        seam_mysql_dump_open(source, &(SeamMysqlPosition){.file = file}, false, &refusal, error);
    if (!dump)
        return false;
    const SeamMysqlProgress *progress = seam_mysql_dump_progress(dump);
    for (SeamMysqlEvent event; seam_mysql_dump_next(dump, POLL_MS, &event, error);) {
        if (event.type == SEAM_EVENT_END_OF_LOG || progress->offset >= end || !g_str_equal(progress->file, file))
            return true;
        SeamMysqlStep step = {0};
        if (!seam_keep_going(source->connection->stop, error) ||
            (event.type != SEAM_EVENT_NONE_YET && !seam_mysql_assemble(assembler, &event, &step, error)))
            return false;
        g_free(step.missing_xa);
        if (step.release)
            seam_mysql_spool_cut(assembler->held, 0);
    }
    return false;
}

static gboolean hand_over(void *id, void *spool, void *newer) {
    return !g_hash_table_contains(newer, id) && g_hash_table_insert(newer, id, spool);
}

bool seam_mysql_look_back(SeamMysqlSource *source, const SeamMysqlProgress *progress, const char *xa,
                          SeamMysqlAssembler *assembler, uint64_t *searched, GError **error) {
    g_autoptr(MYSQL_RES) files = seam_mysql_query(source->connection, "SHOW BINARY LOGS", error);
    if (!files)
        return false;
    uint64_t current = seam_mysql_file_number(progress->file);
    for (uint64_t i = mysql_num_rows(files); i-- > 0 && !g_hash_table_contains(assembler->prepared, xa);) {
        mysql_data_seek(files, i);
        char *file = mysql_fetch_row(files)[0];
        uint64_t number = seam_mysql_file_number(file);
        if (number > current || (*searched && number >= *searched))
            continue;
        g_autoptr(SeamMysqlAssembler) earlier = seam_mysql_assembler_new();
        if (!scan(source, file, number == current ? progress->offset : G_MAXUINT64, earlier, error))
            return false;
        g_hash_table_foreach_steal(earlier->prepared, hand_over, assembler->prepared);
        *searched = number;
    }
    return true;
}
