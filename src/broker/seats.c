#include "broker/seats.h"

#include "base/log.h"
#include "broker/board.h"

enum { STANDSTILL_MS = 1500, DOUBT_MS = 2000, WAIT_MS = 100, RETRY_MS = 1000, EMPTY_TOPIC_SECONDS = 3600 };

typedef struct {
    SeamBroker *broker;
    const SeamStop *stop;
    char *name;
    GPtrArray *seats;
    GThread *thread;
    GMutex lock;                       /* guards the seats' `held` and stops, and these: */
    int64_t polled_at, doubtful_until; /* by the monotonic clock */
} Group;

struct SeamSeat {
    Group *group;
    char *topic;
    int partition, partitions;
    SeamStop *stop;
    bool held;
};

struct SeamSeats {
    SeamBoard *board;
    GHashTable *groups; /* by name */
    SeamStop stop;
};

/* Captures stay near their sources, so each source has a group. All appliers share one, which evens out their work. */
static char *group_name(const char *source, const char *destination) {
    return destination ? g_strdup("apply") : g_strconcat("capture-", source, NULL);
}

static char *topic_name(const char *source, const char *destination) {
    return destination ? g_strconcat("apply-", source, "-", destination, NULL) : g_strconcat("capture-", source, NULL);
}

static void seat_free(void *seat) {
    g_free(((SeamSeat *)seat)->topic);
    g_free(seat);
}

static void group_free(void *data) {
    Group *group = data;
    g_clear_pointer(&group->thread, g_thread_join);
    g_ptr_array_unref(group->seats);
    g_mutex_clear(&group->lock);
    g_free(group->name);
    g_free(group);
}

SeamSeats *seam_seats_new(const SeamEndpoint *broker, GError **error) {
    SeamBoard *board = seam_board_open(broker, error);
    if (!board)
        return NULL;
    SeamSeats *seats = g_new(SeamSeats, 1);
    *seats = (SeamSeats){board, g_hash_table_new_full(g_str_hash, g_str_equal, NULL, group_free)};
    return seats;
}

void seam_seats_free(SeamSeats *seats) {
    seam_stop_request(&seats->stop);
    g_hash_table_unref(seats->groups);
    seam_board_close(seats->board);
    g_free(seats);
}

SeamSeat *seam_seats_add(SeamSeats *seats, const char *source, const char *destination, int partition, int partitions,
                         SeamStop *stop) {
    g_autofree char *name = group_name(source, destination);
    Group *group = g_hash_table_lookup(seats->groups, name);
    if (!group) {
        group = g_new(Group, 1);
        *group = (Group){seam_board_broker(seats->board), &seats->stop, g_strdup(name),
                         g_ptr_array_new_with_free_func(seat_free)};
        g_mutex_init(&group->lock);
        g_hash_table_insert(seats->groups, group->name, group);
    }
    SeamSeat *seat = g_new(SeamSeat, 1);
    *seat = (SeamSeat){group, topic_name(source, destination), partition, partitions, stop};
    g_ptr_array_add(group->seats, seat);
    return seat;
}

/* A NULL topic means all. */
static void assign(void *context, const char *topic, int partition, bool held) {
    Group *group = context;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&group->lock);
    for (guint i = 0; i < group->seats->len; i++) {
        SeamSeat *seat = group->seats->pdata[i];
        if (topic && (seat->partition != partition || !g_str_equal(seat->topic, topic)))
            continue;
        seat->held = held;
        if (!held)
            seat->stop->requested = true;
    }
    seam_wake_all();
}

static bool stood_still(const Group *group, int64_t now) {
    return now - group->polled_at > STANDSTILL_MS * G_TIME_SPAN_MILLISECOND;
}

static void note_poll(Group *group) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&group->lock);
    int64_t now = g_get_monotonic_time();
    if (group->polled_at && stood_still(group, now))
        group->doubtful_until = now + DOUBT_MS * G_TIME_SPAN_MILLISECOND;
    group->polled_at = now;
}

static void *take_part(void *data) {
    Group *group = data;
    const SeamBrokerOps *ops = group->broker->ops;
    g_autoptr(GPtrArray) topics = g_ptr_array_new();
    for (guint i = 0; i < group->seats->len; i++)
        if (((SeamSeat *)group->seats->pdata[i])->partition == 0)
            g_ptr_array_add(topics, ((SeamSeat *)group->seats->pdata[i])->topic);
    g_ptr_array_add(topics, NULL);
    do {
        g_autoptr(GError) error = NULL;
        SeamGroup *member = ops->group_join(group->broker, group->name, (char **)topics->pdata, assign, group, &error);
        while (member && !seam_stopped(group->stop) && ops->group_poll(member, &error))
            note_poll(group);
        assign(group, NULL, 0, false);
        g_clear_pointer(&member, ops->group_leave);
        if (error)
            seam_log_warning("%s; trying again", error->message);
    } while (seam_sleep(group->stop, RETRY_MS, NULL));
    return NULL;
}

bool seam_seats_ask(SeamSeats *seats, GError **error) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, seats->groups);
    for (void *data; g_hash_table_iter_next(&each, NULL, &data);) {
        Group *group = data;
        for (guint i = 0; i < group->seats->len; i++) {
            const SeamSeat *seat = group->seats->pdata[i];
            SeamTopic topic = {seat->topic, seat->partitions, EMPTY_TOPIC_SECONDS};
            if (seat->partition == 0 && !group->broker->ops->create_topic(group->broker, &topic, error))
                return false;
        }
        group->thread = g_thread_new("group", take_part, group);
    }
    return true;
}

static bool is_held(const SeamSeat *seat) {
    int64_t now = g_get_monotonic_time();
    return seat->held && !stood_still(seat->group, now) && now >= seat->group->doubtful_until;
}

bool seam_seat_is_held(const SeamSeat *seat) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&seat->group->lock);
    return is_held(seat);
}

bool seam_seat_await(SeamSeat *seat) {
    do {
        G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&seat->group->lock);
        if (is_held(seat)) {
            seat->stop->requested = false;
            break;
        }
    } while (seam_sleep(seat->stop->parent, WAIT_MS, NULL));
    return !seam_stopped(seat->stop->parent);
}

bool seam_seats_are_taken(SeamBroker *broker, const char *source, const char *destination, bool *taken,
                          GError **error) {
    g_autofree char *group = group_name(source, destination);
    g_autofree char *topic = topic_name(source, destination);
    return broker->ops->group_holds(broker, group, topic, taken, error);
}
