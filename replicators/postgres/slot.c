#include "replicators/postgres/slot.h"

#include "replicators/postgres/publication.h"
#include "replicators/postgres/wait.h"

enum { RELEASE_WAIT_MS = 5000, LONGEST_PAUSE_MS = 100 };

bool seam_postgres_slot_read(SeamPostgresSource *source, const char *name, SeamSlot *slot, GError **error) {
    g_autoptr(PGresult) result = seam_postgres_query(
        source->postgres,
        "SELECT slot_name IS NOT NULL, plugin = 'pgoutput' AND database = current_database(), wal_status = 'lost' OR"
        "  restart_lsn IS NULL OR to_jsonb(s) ->> 'conflicting' = 'true' OR to_jsonb(s) ->> 'invalidation_reason' <> "
        "'',"
        "  active_pid, restart_lsn, confirmed_flush_lsn, " SEAM_POSTGRES_READABLE_END
        " FROM (SELECT) one LEFT JOIN pg_replication_slots s ON slot_name = $1",
        SEAM_PARAMS(name), error);
    if (!result)
        return false;
    *slot = (SeamSlot){.exists = seam_postgres_flag(result, 0, 0),
                       .fits = seam_postgres_flag(result, 0, 1),
                       .lost = seam_postgres_flag(result, 0, 2),
                       .reader = (int)seam_postgres_integer(result, 0, 3),
                       .restart = seam_lsn_parse(PQgetvalue(result, 0, 4)),
                       .confirmed = seam_lsn_parse(PQgetvalue(result, 0, 5)),
                       .end = seam_lsn_parse(PQgetvalue(result, 0, 6))};
    return true;
}

bool seam_postgres_slot_await(SeamPostgresSource *source, const char *name, SeamSlot *slot, GError **error) {
    for (int waited = 0; seam_postgres_slot_read(source, name, slot, error);) {
        if (!slot->reader)
            return true;
        if (waited >= RELEASE_WAIT_MS)
            return seam_fail(error, SEAM_ERROR_TRANSIENT,
                             "Stop its other reader. One that has vanished is dropped after wal_sender_timeout.",
                             "replication slot \"%s\" is in use by process %d", name, slot->reader);
        int pause = CLAMP(waited / 2, 1, LONGEST_PAUSE_MS);
        waited += pause;
        if (!seam_sleep(source->postgres->stop, pause, error))
            break;
    }
    return false;
}

bool seam_postgres_slot_drop(SeamPostgresSource *source, const char *name, GError **error) {
    SeamSlot slot;
    return seam_postgres_slot_await(source, name, &slot, error) &&
           (!slot.fits ||
            seam_postgres_run(source->postgres, "SELECT pg_drop_replication_slot($1)", SEAM_PARAMS(name), error));
}

/* Each line is "timeline <tab> where the next one branched off <tab> reason". */
bool seam_postgres_history_includes(const char *history, uint32_t timeline, SeamLsn position) {
    g_auto(GStrv) lines = g_strsplit(history, "\n", 0);
    for (char **line = lines; *line; line++) {
        char *rest;
        if (g_ascii_strtoull(*line, &rest, 10) == timeline && *rest == '\t')
            return position <= seam_lsn_parse(rest + 1);
    }
    return false;
}

/* Finds the present timeline, and whether it continues from `resume`. Only a replication connection can tell. */
static bool read_timeline(SeamPostgresSource *source, const SeamStart *resume, uint32_t *timeline, bool *continues,
                          GError **error) {
    g_autoptr(SeamPostgres) sender = seam_postgres_connect(source->endpoint->url, true, source->postgres->stop, error);
    g_autoptr(PGresult) system = sender ? seam_postgres_query(sender, "IDENTIFY_SYSTEM", NULL, error) : NULL;
    if (!system)
        return false;
    *timeline = (uint32_t)seam_postgres_integer(system, 0, 1);
    *continues = *timeline == resume->timeline;
    if (!resume->position || *timeline <= resume->timeline)
        return true;
    g_autofree char *command = g_strdup_printf("TIMELINE_HISTORY %u", *timeline);
    g_autoptr(PGresult) history = seam_postgres_query(sender, command, NULL, error);
    *continues =
        history && seam_postgres_history_includes(PQgetvalue(history, 0, 1), resume->timeline, resume->position);
    return history != NULL;
}

static const char *find_gap(const SeamStart *resume, const SeamSlot *slot, uint32_t publication, bool continues) {
    if (!slot->exists)
        return "the replication slot is gone";
    if (slot->lost)
        return "the server invalidated the replication slot";
    if (!continues || resume->position > slot->end)
        return "the source was restored or failed over to a point before the last change read";
    if (slot->confirmed > resume->position)
        return "something else has read from the replication slot, or made it again";
    return publication == resume->publication ? NULL : "the publication was dropped";
}

static bool create_publication(SeamPostgresSource *source, SeamPublication *publication, GError **error) {
    if (!publication->alterable)
        return seam_fail(error, SEAM_ERROR_PERMANENT, "Run `seam check`, which prints the statement that creates it.",
                         "publication \"%s\" does not exist", source->publication);
    g_autoptr(GString) sql = g_string_new(NULL);
    seam_postgres_append_create(sql, source, NULL);
    return seam_postgres_run(source->postgres, sql->str, NULL, error) &&
           seam_postgres_publication_read(source, publication, error);
}

/* Changes from before the publication was made cannot be decoded, so the start comes after their transactions. */
static bool start_afresh(SeamPostgresSource *source, bool backlog, SeamStart *start, GError **error) {
    if (!source->given_slot && !seam_postgres_slot_drop(source, source->slot, error))
        return false;
    if (!seam_postgres_await_transactions(source, error))
        return false;
    const char *sql = "SELECT lsn FROM pg_create_logical_replication_slot($1, 'pgoutput')";
    if (source->given_slot && source->given_publication && backlog)
        sql = "SELECT confirmed_flush_lsn FROM pg_replication_slots WHERE slot_name = $1";
    else if (source->given_slot)
        sql = "SELECT " SEAM_POSTGRES_READABLE_END " FROM pg_replication_slots WHERE slot_name = $1";
    else if (source->version >= 170000)
        sql = "SELECT lsn FROM pg_create_logical_replication_slot($1, 'pgoutput', failover => NOT pg_is_in_recovery())";
    g_autofree char *position = seam_postgres_query_text(source->postgres, sql, SEAM_PARAMS(source->slot), error);
    start->position = position ? seam_lsn_parse(position) : 0;
    return position != NULL;
}

static SeamStart parse_resume(const char *resume) {
    SeamStart start = {.position = seam_lsn_parse(resume)};
    char *rest = strchr(resume, ' ');
    if (rest) {
        start.timeline = (uint32_t)g_ascii_strtoull(rest, &rest, 10);
        start.publication = (uint32_t)g_ascii_strtoull(rest, NULL, 10);
    }
    return start;
}

/* A capture that is frozen would keep the slot until wal_sender_timeout. */
static bool displace_reader(SeamPostgresSource *source, GError **error) {
    return seam_postgres_run(source->postgres,
                             "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = current_user AND"
                             "  pid = (SELECT active_pid FROM pg_replication_slots WHERE slot_name = $1)",
                             SEAM_PARAMS(source->slot), error);
}

bool seam_postgres_slot_prepare(SeamPostgresSource *source, const char *resume, bool backlog, SeamStart *start,
                                GError **error) {
    SeamStart last = parse_resume(resume);
    SeamPublication publication;
    SeamSlot slot;
    bool continues;
    /* Until seam has read from a given slot, its reader is somebody else. */
    bool displaces = source->source.displaces && (*resume || !source->given_slot);
    *start = (SeamStart){.position = last.position};
    if (!read_timeline(source, &last, &start->timeline, &continues, error) ||
        (displaces && !displace_reader(source, error)) ||
        !seam_postgres_slot_await(source, source->slot, &slot, error) ||
        !seam_postgres_publication_read(source, &publication, error))
        return false;
    if (slot.exists ? !slot.fits || (slot.lost && source->given_slot) : source->given_slot)
        return seam_fail(error, SEAM_ERROR_PERMANENT, "Run `seam check`, which says why and what to do.",
                         "replication slot \"%s\" cannot be used", source->slot);
    if (!publication.oid && !create_publication(source, &publication, error))
        return false;
    start->publication = publication.oid;
    start->gap = *resume ? find_gap(&last, &slot, publication.oid, continues) : NULL;
    return (*resume && !start->gap) || start_afresh(source, backlog && !*resume, start, error);
}
