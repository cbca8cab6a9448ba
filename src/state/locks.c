/* Open file description locks: like flock() they die with their process, but they can be tested without being taken.
 * A holder locks as many bytes as its process id, so whoever is refused learns who that is. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "state/database.h"

/* A process that was just killed may take a moment to let go. */
enum { ATTEMPTS = 10, PAUSE_US = 50000 };

static char *lock_path(const SeamDatabase *state, const char *source, const char *destination) {
    return g_strdup_printf("%s/%s%s%s.lock", state->folder, source, destination ? "." : "",
                           destination ? destination : "");
}

/* 0 if there is none. */
static long find_holder(const char *path) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return 0;
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    bool held = fcntl(descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    close(descriptor);
    return held ? lock.l_len : 0;
}

static bool take(int descriptor) {
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_len = getpid()};
    for (int attempt = 1; fcntl(descriptor, F_OFD_SETLK, &lock) != 0; attempt++) {
        if (errno != EAGAIN || attempt == ATTEMPTS)
            return false;
        g_usleep(PAUSE_US);
    }
    return true;
}

static bool fail_held(const char *path, const char *source, const char *destination, GError **error) {
    g_autofree char *work = seam_state_work(source, destination);
    return seam_fail(error, SEAM_ERROR_PERMANENT, "Stop that process first, or follow its work with: seam status",
                     "another seam (process %ld) is already running and %s", find_holder(path), work);
}

bool seam_database_lock(SeamState *base, const char *source, const char *destination, GError **error) {
    SeamDatabase *state = (SeamDatabase *)base;
    G_GNUC_UNUSED g_autoptr(GRecMutexLocker) guard = g_rec_mutex_locker_new(&state->mutex);
    g_autofree char *path = lock_path(state, source, destination);
    if (g_hash_table_contains(state->locks, path))
        return true;
    int descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return seam_fail_errno(error, "could not open \"%s\"", path);
    if (take(descriptor)) {
        g_hash_table_insert(state->locks, g_steal_pointer(&path), g_memdup2(&descriptor, sizeof descriptor));
        return true;
    }
    if (errno == EAGAIN)
        fail_held(path, source, destination, error);
    else
        seam_fail_errno(error, "could not lock \"%s\"", path);
    close(descriptor);
    return false;
}

bool seam_database_is_locked(SeamState *base, const char *source, const char *destination) {
    SeamDatabase *state = (SeamDatabase *)base;
    g_autofree char *path = lock_path(state, source, destination);
    return find_holder(path) != 0;
}
