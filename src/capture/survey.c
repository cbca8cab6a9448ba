/* The catalog tells how things are now, and the log reader may be far behind. So a listing is paired with the log's end
 * at that moment, and acted on only when the reader gets there. Copies begin and end at these points too. */
#include "base/log.h"
#include "capture/engine.h"

enum { LOOK_EVERY_MS = 2000 };

void seam_survey_clear(SeamSurvey *survey) {
    g_free(survey->mark.position);
    g_free(survey->stamp);
    g_clear_pointer(&survey->listing, g_ptr_array_unref);
}

static bool check_names(SeamCapture *capture, GError **error) {
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(json_t) before = json_deep_copy(capture->seen_names);
    if (!seam_rules_check_names(capture->setup->source, capture->survey.listing, capture->seen_names, warnings, error))
        return false;
    for (guint i = 0; i < warnings->len && !capture->ready; i++)
        seam_log_warning("%s", (const char *)warnings->pdata[i]);
    capture->source_unsaved = capture->source_unsaved || !json_equal(before, capture->seen_names);
    return true;
}

/* On a first run a table that cannot be synced as asked is a mistake in the configuration. Later it is that table's
 * own trouble, and must not stop the others. */
static bool sort_tables(const SeamCapture *capture, const GPtrArray *listing, GPtrArray *copied, GPtrArray *logged,
                        GError **error) {
    for (guint i = 0; i < listing->len; i++) {
        const SeamTable *table = listing->pdata[i];
        g_auto(SeamTablePlan) plan = {0};
        g_autoptr(GError) failure = NULL;
        if (seam_rules_plan(capture->setup->source, table, &plan, &failure)) {
            if (plan.selected)
                g_ptr_array_add(plan.mode == SEAM_MODE_CDC ? logged : copied, seam_table_ref(table));
        } else if (capture->tables->len == 0 && !capture->ready && seam_error_code(failure) == SEAM_ERROR_USAGE) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return false;
        }
    }
    return true;
}

static bool check_source(SeamCapture *capture, const GPtrArray *copied, const GPtrArray *logged, GError **error) {
    g_autoptr(GPtrArray) findings = seam_findings_new();
    if (!capture->source->ops->check(capture->source, copied, logged, findings, error))
        return false;
    for (guint i = 0; i < findings->len; i++) {
        const SeamFinding *finding = findings->pdata[i];
        if (finding->severity == SEAM_FINDING_WARNING)
            seam_log_warning("%s: %s", capture->name, finding->message);
    }
    return seam_findings_pass(findings, error);
}

static bool open_log(SeamCapture *capture, const GPtrArray *logged, GError **error) {
    g_autofree char *resume = g_strdup(seam_buffer_string(&capture->resume));
    capture->log = capture->source->ops->log_open(capture->source, capture, resume, logged, error);
    capture->unsynced = true;
    return capture->log != NULL;
}

static bool fetch_listing(SeamCapture *capture, GError **error) {
    g_clear_pointer(&capture->survey.listing, g_ptr_array_unref);
    capture->survey.listing = capture->source->ops->list_tables(capture->source, error);
    return capture->survey.listing && check_names(capture, error);
}

static bool list(SeamCapture *capture, GError **error) {
    SeamSurvey *survey = &capture->survey;
    const SeamSourceOps *ops = capture->source->ops;
    g_autoptr(GPtrArray) copied = seam_tables_new();
    g_autoptr(GPtrArray) logged = seam_tables_new();
    bool just_checked = !capture->ready;
    if ((!just_checked && !fetch_listing(capture, error)) ||
        !sort_tables(capture, survey->listing, copied, logged, error))
        return false;
    survey->relist = survey->stale = survey->reconciled = false;
    for (guint i = 0; i < capture->tables->len; i++)
        ((SeamTracked *)capture->tables->pdata[i])->touched = false;

    if (!capture->ready && !check_source(capture, copied, logged, error))
        return false;
    capture->ready = true;
    /* A log that was ever opened stays open, or the source would keep it for us without end. */
    if (!capture->log && (logged->len > 0 || capture->resume.size > 0)) {
        /* What the log gains from here on is trusted only against a listing made after this. */
        survey->relist = capture->resume.size == 0;
        return open_log(capture, logged, error);
    }
    return !capture->log || !ops->log_publish || ops->log_publish(capture->log, logged, error);
}

static bool look_at_catalog(SeamCapture *capture, GError **error) {
    SeamSurvey *survey = &capture->survey;
    survey->looked_at = g_get_monotonic_time();
    char *stamp = capture->source->ops->catalog_stamp(capture->source, error);
    if (!stamp)
        return false;
    survey->relist = survey->relist || g_strcmp0(stamp, survey->stamp) != 0;
    g_free(survey->stamp);
    survey->stamp = stamp;
    return true;
}

bool seam_survey_check(SeamCapture *capture, GError **error) {
    return look_at_catalog(capture, error) && fetch_listing(capture, error);
}

static bool start(SeamCapture *capture, GError **error) {
    SeamSurvey *survey = &capture->survey;
    for (guint i = 0; i < capture->tables->len; i++) {
        SeamTracked *tracked = capture->tables->pdata[i];
        tracked->closing = tracked->job_finished;
    }
    g_autoptr(GPtrArray) requests = seam_state_requests(capture->setup->state, capture->name, error);
    if (!requests)
        return false;
    survey->last_request = requests->len ? ((const SeamRequest *)requests->pdata[requests->len - 1])->id : 0;
    do {
        if ((capture->ready && !look_at_catalog(capture, error)) || (survey->relist && !list(capture, error)))
            return false;
    } while (survey->relist && !survey->stale);
    g_clear_pointer(&survey->mark.position, g_free);
    survey->pending = true;
    return capture->source->ops->mark(capture->source, capture->log != NULL, &survey->mark, error);
}

static bool store_source(SeamCapture *capture, GError **error) {
    if (capture->source_unsaved &&
        !seam_memory_store_source(capture->writer, capture->stream_id, capture->origin, capture->seen_names, error))
        return false;
    capture->unsynced = capture->unsynced || capture->source_unsaved;
    capture->source_unsaved = false;
    return true;
}

/* Where no copy stands for the changes before the first mark, the tables must be known before those are read. */
static bool take_up_early(SeamCapture *capture, GError **error) {
    seam_journal_date(capture, 0, NULL);
    return seam_reconcile(capture, error) && store_source(capture, error) && seam_journal_commit(capture, error);
}

static bool arrive(SeamCapture *capture, GError **error) {
    SeamSurvey *survey = &capture->survey;
    survey->pending = false;
    survey->unreported = true;
    seam_journal_date(capture, survey->mark.time, survey->mark.position);
    if (!survey->reconciled && !seam_reconcile(capture, error))
        return false;
    survey->reconciled = !survey->stale;
    survey->completed += survey->reconciled;
    return store_source(capture, error) && seam_copies_advance(capture, error) && seam_journal_commit(capture, error);
}

/* However far behind the reader is, a table that the source could no longer write to must leave the log at once. */
static bool guard_source(SeamCapture *capture, GError **error) {
    SeamSurvey *survey = &capture->survey;
    g_autofree char *stamp = g_strdup(survey->stamp);
    if (!look_at_catalog(capture, error))
        return false;
    if (g_strcmp0(stamp, survey->stamp) == 0 || !capture->log || !capture->source->ops->log_publish)
        return true;
    g_autoptr(GPtrArray) copied = seam_tables_new();
    g_autoptr(GPtrArray) logged = seam_tables_new();
    g_autoptr(GPtrArray) listing = capture->source->ops->list_tables(capture->source, error);
    return listing && sort_tables(capture, listing, copied, logged, error) &&
           capture->source->ops->log_publish(capture->log, logged, error);
}

bool seam_survey_step(SeamCapture *capture, GError **error) {
    SeamSurvey *survey = &capture->survey;
    bool time_to_look = g_get_monotonic_time() - survey->looked_at > LOOK_EVERY_MS * G_TIME_SPAN_MILLISECOND;
    bool blocked = capture->in_transaction || capture->paused;
    if (time_to_look && capture->ready && !guard_source(capture, error))
        return false;
    if (!survey->pending && (!blocked || !capture->ready)) {
        /* A single run answers for the catalog as it was when the run began. */
        bool due = survey->relist && !(capture->setup->once && survey->completed);
        if (!due && !seam_copies_due(capture, &due, error))
            return false;
        if (due && !start(capture, error))
            return false;
        bool first = due && !survey->completed && capture->tables->len == 0 && !blocked;
        if (first && seam_capture_wants_backlog(capture) && !take_up_early(capture, error))
            return false;
    }
    if (!survey->pending || capture->in_transaction || capture->paused)
        return true;
    bool reached = !survey->mark.position || capture->source->ops->log_reached(capture->log, survey->mark.position);
    return !reached || arrive(capture, error);
}
