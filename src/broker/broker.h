/* What a kind of message broker provides, so that the stream and the state can live there rather than on one disk.
 * Topics and groups have short names here, to which the driver adds the configured prefix. */
#pragma once

#include "base/bytes.h"
#include "config/config.h"

typedef struct SeamBrokerOps SeamBrokerOps;

/* Usable from any thread. A driver's own struct starts with this. */
typedef struct {
    const SeamBrokerOps *ops;
} SeamBroker;

/* Defined by each driver, and each driven by one thread. */
typedef struct SeamFence SeamFence;
typedef struct SeamCursor SeamCursor;
typedef struct SeamGroup SeamGroup;

typedef struct {
    const char *name;
    int partitions;            /* messages go only to the first; more are there to be shared out by a group */
    int64_t retention_seconds; /* 0: keeps the last message of each key for good */
} SeamTopic;

typedef struct {
    SeamBytes key, value; /* a value whose `data` is NULL removes the key */
} SeamMessage;

typedef void (*SeamAssignFunc)(void *context, const char *topic, int partition, bool held);

struct SeamBrokerOps {
    const char *const *schemes; /* of its URLs; NULL-terminated */

    /* The endpoint outlives the broker. */
    SeamBroker *(*open)(const SeamEndpoint *endpoint, GError **error);
    void (*close)(SeamBroker *broker);
    /* Leaves a topic that exists as it is. */
    bool (*create_topic)(SeamBroker *broker, const SeamTopic *topic, GError **error);
    /* The oldest offset that is kept, and the one after all that was sent so far. */
    bool (*bounds)(SeamBroker *broker, const char *topic, int64_t *first, int64_t *end, GError **error);

    /* Once this returns, nothing more that is sent through an earlier fence of the name takes effect. */
    SeamFence *(*fence_open)(SeamBroker *broker, const char *name, GError **error);
    void (*fence_close)(SeamFence *fence);
    /* Returns once the messages are durable, in order and once each, with the offset after the last in `*end`. Through
     * a fence, which may be NULL, all take effect or none; after a failure the fence is good only for closing. */
    bool (*send)(SeamBroker *broker, SeamFence *fence, const char *topic, const SeamMessage *messages, int count,
                 int64_t *end, GError **error);

    SeamCursor *(*cursor_open)(SeamBroker *broker, const char *topic, GError **error);
    void (*cursor_close)(SeamCursor *cursor);
    /* Waits a fraction of a second for the first message at or after `*offset`, and moves that past all that it has
     * seen. `*message` is NULL if none came, else valid until the next call. An expired offset is a transient error. */
    bool (*cursor_next)(SeamCursor *cursor, int64_t *offset, const SeamMessage **message, GError **error);

    /* Shares the partitions of `topics` (NULL-terminated) with the group's other members. */
    SeamGroup *(*group_join)(SeamBroker *broker, const char *name, char **topics, SeamAssignFunc assign, void *context,
                             GError **error);
    /* Waits a fraction of a second for news. Only this and `group_leave` call `assign`. */
    bool (*group_poll)(SeamGroup *group, GError **error);
    void (*group_leave)(SeamGroup *group);
    /* Whether any member holds a partition of the topic. */
    bool (*group_holds)(SeamBroker *broker, const char *name, const char *topic, bool *held, GError **error);
};
