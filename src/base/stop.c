#include "base/stop.h"

enum { FIRST_BACKOFF_MS = 250, LONGEST_BACKOFF_MS = 15000 };

static GMutex wake_lock;
static GCond wake_signal;
static uint64_t wake_count;

void seam_stop_request(SeamStop *stop) {
    stop->requested = true;
    seam_wake_all();
}

bool seam_stopped(const SeamStop *stop) {
    for (; stop; stop = stop->parent)
        if (stop->requested)
            return true;
    return false;
}

bool seam_keep_going(const SeamStop *stop, GError **error) {
    return !seam_stopped(stop) || seam_fail(error, SEAM_ERROR_TRANSIENT, NULL, "stopped");
}

bool seam_sleep(const SeamStop *stop, int milliseconds, GError **error) {
    int64_t end = g_get_monotonic_time() + milliseconds * G_TIME_SPAN_MILLISECOND;
    g_mutex_lock(&wake_lock);
    while (!seam_stopped(stop) && g_cond_wait_until(&wake_signal, &wake_lock, end))
        continue;
    g_mutex_unlock(&wake_lock);
    return seam_keep_going(stop, error);
}

uint64_t seam_wake_ticket(void) {
    g_mutex_lock(&wake_lock);
    uint64_t ticket = wake_count;
    g_mutex_unlock(&wake_lock);
    return ticket;
}

void seam_wake_wait(uint64_t ticket, int milliseconds) {
    int64_t end = g_get_monotonic_time() + milliseconds * G_TIME_SPAN_MILLISECOND;
    g_mutex_lock(&wake_lock);
    while (wake_count == ticket && g_cond_wait_until(&wake_signal, &wake_lock, end))
        continue;
    g_mutex_unlock(&wake_lock);
}

void seam_wake_all(void) {
    g_mutex_lock(&wake_lock);
    wake_count++;
    g_cond_broadcast(&wake_signal);
    g_mutex_unlock(&wake_lock);
}

int seam_backoff_milliseconds(int failures) {
    int longest = MIN(FIRST_BACKOFF_MS << CLAMP(failures - 1, 0, 10), LONGEST_BACKOFF_MS);
    return g_random_int_range(longest * 3 / 4, longest + 1);
}
