#include "broker/board.h"

#include "base/log.h"
#include "registry.h"

enum { PATIENCE_SECONDS = 45, DRAFTS_EVERY_MS = 200, RETRY_MS = 500 };

static const SeamTopic topic = {"state", 1};

typedef struct {
    char *text; /* as the topic has it; may be NULL while there is a draft */
    int64_t offset;
    bool drafted; /* `draft`, which may be NULL, is yet to be written */
    char *draft;
} Entry;

struct SeamBoard {
    SeamBroker *broker;
    int users;
    SeamStop stop, stop_drafts;
    GThread *follower, *drafter;
    GMutex flushing; /* so that an older draft cannot overtake a newer one */

    GMutex lock; /* guards all below */
    GCond moved;
    GTree *entries;
    int64_t position; /* all before it has been read */
    bool has_drafts;
};

static GMutex opening;
static SeamBoard *the_board;

static void entry_free(void *data) {
    Entry *entry = data;
    g_free(entry->text);
    g_free(entry->draft);
    g_free(entry);
}

static const char *text_of(const Entry *entry) {
    if (!entry)
        return NULL;
    return entry->drafted ? entry->draft : entry->text;
}

static Entry *entry_for(SeamBoard *board, const char *key) {
    Entry *entry = g_tree_lookup(board->entries, key);
    if (!entry)
        g_tree_insert(board->entries, g_strdup(key), entry = g_new0(Entry, 1));
    return entry;
}

static void remove_if_empty(SeamBoard *board, const char *key, const Entry *entry) {
    if (!entry->text && !entry->drafted)
        g_tree_remove(board->entries, key);
}

/* ---- Reading */

static void take(SeamBoard *board, const SeamMessage *message, int64_t position) {
    g_mutex_lock(&board->lock);
    if (message && message->key.size) {
        g_autofree char *key = g_strndup(message->key.data, message->key.size);
        Entry *entry = entry_for(board, key);
        g_free(entry->text);
        entry->text = g_strndup(message->value.data, message->value.size);
        entry->offset = position;
        remove_if_empty(board, key, entry);
    }
    board->position = position;
    g_cond_broadcast(&board->moved);
    g_mutex_unlock(&board->lock);
    if (message)
        seam_wake_all();
}

static void *follow(void *data) {
    SeamBoard *board = data;
    const SeamBrokerOps *ops = board->broker->ops;
    int64_t position = board->position;
    do {
        SeamCursor *cursor = ops->cursor_open(board->broker, topic.name, NULL);
        const SeamMessage *message = NULL;
        while (cursor && !seam_stopped(&board->stop) && ops->cursor_next(cursor, &position, &message, NULL))
            take(board, message, position);
        g_clear_pointer(&cursor, ops->cursor_close);
    } while (seam_sleep(&board->stop, RETRY_MS, NULL));
    return NULL;
}

static bool await(SeamBoard *board, int64_t position, GError **error) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&board->lock);
    int64_t deadline = g_get_monotonic_time() + PATIENCE_SECONDS * G_TIME_SPAN_SECOND;
    while (board->position < position && g_cond_wait_until(&board->moved, &board->lock, deadline))
        continue;
    return board->position >= position || seam_fail(error, SEAM_ERROR_TRANSIENT, "Check that the brokers run.",
                                                    "could not read the topic of the state up to its end");
}

bool seam_board_catch_up(SeamBoard *board, GError **error) {
    int64_t first = 0, end = 0;
    return board->broker->ops->bounds(board->broker, topic.name, &first, &end, error) && await(board, end, error);
}

char *seam_board_get(SeamBoard *board, const char *key) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&board->lock);
    return g_strdup(text_of(g_tree_lookup(board->entries, key)));
}

static void post_free(void *data) {
    SeamPost *post = data;
    g_free(post->name);
    g_free(post->text);
    g_free(post);
}

GPtrArray *seam_board_list(SeamBoard *board, const char *prefix) {
    GPtrArray *posts = g_ptr_array_new_with_free_func(post_free);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&board->lock);
    for (GTreeNode *node = g_tree_lower_bound(board->entries, prefix);
         node && g_str_has_prefix(g_tree_node_key(node), prefix); node = g_tree_node_next(node)) {
        const Entry *entry = g_tree_node_value(node);
        if (!text_of(entry))
            continue;
        SeamPost post = {g_strdup((const char *)g_tree_node_key(node) + strlen(prefix)), g_strdup(text_of(entry)),
                         entry->offset};
        g_ptr_array_add(posts, g_memdup2(&post, sizeof post));
    }
    return posts;
}

char *seam_board_key_after(SeamBoard *board, const char *key) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&board->lock);
    GTreeNode *node = g_tree_upper_bound(board->entries, key);
    return node ? g_strdup(g_tree_node_key(node)) : NULL;
}

/* ---- Writing */

bool seam_board_write(SeamBoard *board, SeamFence *fence, const GPtrArray *changes, GError **error) {
    guint count = changes->len / 2;
    g_autofree SeamMessage *messages = g_new0(SeamMessage, count);
    for (guint i = 0; i < changes->len; i += 2) {
        messages[i / 2].key = seam_bytes_of(changes->pdata[i]);
        if (changes->pdata[i + 1])
            messages[i / 2].value = seam_bytes_of(changes->pdata[i + 1]);
    }
    int64_t end = 0;
    return count == 0 ||
           (board->broker->ops->send(board->broker, fence, topic.name, messages, (int)count, &end, error) &&
            await(board, end, error));
}

bool seam_board_set(SeamBoard *board, const char *key, const char *text, GError **error) {
    g_autoptr(GPtrArray) changes = g_ptr_array_new();
    g_ptr_array_add(changes, (char *)key);
    g_ptr_array_add(changes, (char *)text);
    return seam_board_write(board, NULL, changes, error);
}

void seam_board_set_soon(SeamBoard *board, const char *key, const char *text) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&board->lock);
    if (g_strcmp0(text_of(g_tree_lookup(board->entries, key)), text) == 0)
        return;
    Entry *entry = entry_for(board, key);
    g_free(entry->draft);
    entry->draft = g_strdup(text);
    board->has_drafts = entry->drafted = true;
}

static gboolean collect_draft(void *key, void *value, void *changes) {
    const Entry *entry = value;
    if (entry->drafted) {
        g_ptr_array_add(changes, g_strdup(key));
        g_ptr_array_add(changes, g_strdup(entry->draft));
    }
    return false;
}

bool seam_board_flush(SeamBoard *board, GError **error) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) turn = g_mutex_locker_new(&board->flushing);
    g_autoptr(GPtrArray) changes = g_ptr_array_new_with_free_func(g_free);
    g_mutex_lock(&board->lock);
    if (board->has_drafts)
        g_tree_foreach(board->entries, collect_draft, changes);
    board->has_drafts = changes->len > 0;
    g_mutex_unlock(&board->lock);
    if (!seam_board_write(board, NULL, changes, error))
        return false;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&board->lock);
    for (guint i = 0; i < changes->len; i += 2) {
        Entry *entry = entry_for(board, changes->pdata[i]);
        entry->drafted = g_strcmp0(entry->draft, changes->pdata[i + 1]) != 0;
        remove_if_empty(board, changes->pdata[i], entry);
    }
    return true;
}

static void *keep_writing_drafts(void *data) {
    SeamBoard *board = data;
    bool failing = false;
    while (seam_sleep(&board->stop_drafts, DRAFTS_EVERY_MS, NULL)) {
        g_autoptr(GError) error = NULL;
        if (!seam_board_flush(board, &error) && !failing)
            seam_log_warning("the status may be out of date: %s", error->message);
        failing = error != NULL;
    }
    if (!failing)
        seam_board_flush(board, NULL);
    return NULL;
}

/* Compaction would keep the last text of one key, so each proposal has a key of its own. */
char *seam_board_agree(SeamBoard *board, const char *prefix, const char *proposal, GError **error) {
    for (;;) {
        g_autoptr(GPtrArray) posts = seam_board_list(board, prefix);
        const SeamPost *first = NULL;
        for (guint i = 0; i < posts->len; i++)
            if (!first || ((const SeamPost *)posts->pdata[i])->offset < first->offset)
                first = posts->pdata[i];
        if (first)
            return g_strdup(first->text);
        g_autofree char *unique = g_uuid_string_random();
        g_autofree char *key = g_strconcat(prefix, unique, NULL);
        if (!seam_board_set(board, key, proposal, error))
            return NULL;
    }
}

/* ---- Opening and closing */

static int compare_keys(const void *a, const void *b, G_GNUC_UNUSED void *context) {
    return strcmp(a, b);
}

static void board_free(SeamBoard *board) {
    /* Writing waits for the follower, so that ends last. */
    seam_stop_request(&board->stop_drafts);
    g_clear_pointer(&board->drafter, g_thread_join);
    seam_stop_request(&board->stop);
    g_clear_pointer(&board->follower, g_thread_join);
    board->broker->ops->close(board->broker);
    g_tree_unref(board->entries);
    g_cond_clear(&board->moved);
    g_mutex_clear(&board->lock);
    g_mutex_clear(&board->flushing);
    g_free(board);
}

static SeamBoard *board_new(const SeamEndpoint *endpoint, GError **error) {
    const SeamBrokerOps *ops = seam_registry_broker(endpoint->url, error);
    SeamBroker *broker = ops ? ops->open(endpoint, error) : NULL;
    if (!broker)
        return NULL;
    SeamBoard *board = g_new0(SeamBoard, 1);
    board->broker = broker;
    board->entries = g_tree_new_full(compare_keys, NULL, g_free, entry_free);
    g_mutex_init(&board->flushing);
    g_mutex_init(&board->lock);
    g_cond_init(&board->moved);
    int64_t end = 0;
    if (ops->create_topic(broker, &topic, error) && ops->bounds(broker, topic.name, &board->position, &end, error)) {
        board->follower = g_thread_new("state reader", follow, board);
        board->drafter = g_thread_new("state writer", keep_writing_drafts, board);
        if (await(board, end, error))
            return board;
    }
    board_free(board);
    return NULL;
}

SeamBoard *seam_board_open(const SeamEndpoint *endpoint, GError **error) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&opening);
    if (!the_board && !(the_board = board_new(endpoint, error)))
        return NULL;
    the_board->users++;
    return the_board;
}

void seam_board_close(SeamBoard *board) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&opening);
    if (--board->users == 0)
        g_clear_pointer(&the_board, board_free);
}

SeamBroker *seam_board_broker(const SeamBoard *board) {
    return board->broker;
}
