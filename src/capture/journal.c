/* Groups records into transactions, and gives each its time and sequence number. */
#include "capture/engine.h"

static void hold_transaction(SeamCapture *capture, const SeamTransaction *transaction) {
    seam_transaction_hold(&capture->transaction, &capture->transaction_text, transaction);
    capture->announced = false;
}

void seam_capture_begin(SeamCapture *capture, const SeamTransaction *transaction) {
    hold_transaction(capture, transaction);
    capture->in_transaction = true;
}

void seam_journal_date(SeamCapture *capture, int64_t time, const char *position) {
    hold_transaction(capture, &(SeamTransaction){.time = time, .position = seam_bytes_of(position ? position : "")});
}

/* Commit times can run backwards a little, and history's must not. A time from a clock that is far wrong is passed on
 * but not kept as the floor, or it would date everything after it. Sequence numbers follow the time, so that they go on
 * rising in a destination that a new stream takes over. */
static bool announce(SeamCapture *capture, GError **error) {
    SeamTransaction *transaction = &capture->transaction;
    transaction->time = MAX(transaction->time, capture->time);
    if (transaction->time < capture->time + G_TIME_SPAN_MINUTE ||
        transaction->time < g_get_real_time() + G_TIME_SPAN_DAY)
        capture->time = transaction->time;
    transaction->sequence = capture->sequence = MAX(capture->sequence + 1, capture->time);
    capture->announced = true;
    return seam_stream_append(capture->writer, &(SeamRecord){SEAM_RECORD_TRANSACTION, .transaction = *transaction},
                              error);
}

bool seam_journal_append(SeamCapture *capture, const SeamRecord *record, GError **error) {
    bool dated = record->kind != SEAM_RECORD_COPY_BEGIN;
    if (dated && !capture->announced && !announce(capture, error))
        return false;
    capture->unsynced = true;
    return seam_stream_append(capture->writer, record, error);
}

static bool save_tables(SeamCapture *capture, GError **error) {
    for (guint i = 0; i < capture->tables->len; i++) {
        SeamTracked *tracked = capture->tables->pdata[i];
        if (!tracked->unsaved)
            continue;
        if (!seam_memory_store_table(capture->writer, tracked->memory, error))
            return false;
        tracked->unsaved = false;
        capture->unsynced = true;
    }
    return true;
}

static bool commit(SeamCapture *capture, GError **error) {
    capture->in_transaction = capture->announced = false;
    return seam_stream_commit(capture->writer, seam_buffer_bytes(&capture->resume), capture->sequence, capture->time,
                              error);
}

bool seam_journal_commit(SeamCapture *capture, GError **error) {
    capture->log_changed_memory = false;
    return save_tables(capture, error) && commit(capture, error);
}

bool seam_capture_commit(SeamCapture *capture, SeamBytes resume, GError **error) {
    capture->resume.size = 0;
    seam_buffer_append(&capture->resume, resume.data, resume.size);
    return capture->log_changed_memory ? seam_journal_commit(capture, error) : commit(capture, error);
}
