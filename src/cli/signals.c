#include "cli/signals.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "base/log.h"

enum { EXIT_BY_SIGNAL = 128 };

static sigset_t watched;
static SeamStop stop;

static void *watch(G_GNUC_UNUSED void *unused) {
    int number = 0;
    sigwait(&watched, &number);
    seam_stop_request(&stop);
    seam_log_info("stopping; a second signal ends seam at once, which is safe too");
    sigwait(&watched, &number);
    _exit(EXIT_BY_SIGNAL + number);
}

const SeamStop *seam_signals_watch(void) {
    sigemptyset(&watched);
    sigaddset(&watched, SIGTERM);
    sigaddset(&watched, SIGINT);
    pthread_sigmask(SIG_BLOCK, &watched, NULL);
    g_thread_unref(g_thread_new("signals", watch, NULL));
    return &stop;
}
