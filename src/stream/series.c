#include "stream/series.h"

enum { PART_SIZE = 512 * 1024, NUMBER_SIZE = 8, HEADER_PLACE = -1, PATIENCE_SECONDS = 15 };

typedef struct {
    SeamSeries series;
    SeamBroker *broker;
    SeamCursor *cursor; /* kept from one container to the next */
    int64_t body;       /* the offset after the header */
} Messages;

/* Stands before each part of a block's frame. The header has HEADER_PLACE, and its time for a count. */
typedef struct {
    int64_t place, count, size, done;
} Label;

static int64_t end_of(const SeamContainer *file) {
    const SeamSeries *series = seam_series_of(file);
    return series->end ? series->end(series->context, series->origin) : series->fixed_end;
}

static bool damaged(const SeamContainer *file, int64_t place, const char *what, GError **error) {
    return seam_fail(error, SEAM_ERROR_PERMANENT,
                     "Give stream.prefix a new value, and copy everything again with `seam run --adopt`.",
                     "the stream's topic \"%s\" is damaged at offset %" G_GINT64_FORMAT ": %s", file->path,
                     seam_series_of(file)->origin + place, what);
}

bool seam_series_fail_expired(const char *topic, int64_t offset, GError **error) {
    return seam_fail(error, SEAM_ERROR_TRANSIENT, "Raise the topic's retention, so that it outlasts such delays.",
                     "the stream's topic \"%s\" no longer holds offset %" G_GINT64_FORMAT, topic, offset);
}

/* Gives the offsets of the first message, and after the last. */
static bool send_frame(SeamContainer *file, Label label, SeamBytes bytes, int64_t *first, int64_t *end,
                       GError **error) {
    const Messages *messages = file->messages;
    if (!seam_container_compress(file, bytes, 0, error))
        return false;
    g_auto(SeamBuffer) part = {0};
    for (label.size = (int64_t)file->packed.size; label.done < label.size; label.done += PART_SIZE) {
        const int64_t numbers[] = {label.place, label.count, label.size, label.done};
        part.size = 0;
        for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
            seam_buffer_be(&part, numbers[i], NUMBER_SIZE);
        seam_buffer_append(&part, file->packed.data + label.done, MIN(label.size - label.done, PART_SIZE));
        SeamMessage message = {seam_bytes_of(messages->series.key), seam_buffer_bytes(&part)};
        if (!messages->broker->ops->send(messages->broker, NULL, messages->series.topic, &message, 1, end, error))
            return false;
        if (label.done == 0)
            *first = *end - 1;
    }
    seam_block_reset(&file->packed);
    return true;
}

static bool write_block(SeamContainer *file, int64_t *place, SeamBytes records, int64_t count, GError **error) {
    int64_t first = 0, end = 0;
    if (!send_frame(file, (Label){*place, count}, records, &first, &end, error))
        return false;
    *place = end - seam_series_of(file)->origin;
    return true;
}

/* The container's next message from `*offset` on. */
static bool receive(SeamContainer *file, int64_t *offset, SeamReader *value, GError **error) {
    Messages *messages = file->messages;
    const SeamSeries *series = &messages->series;
    const SeamBrokerOps *ops = messages->broker->ops;
    if (!messages->cursor && !(messages->cursor = ops->cursor_open(messages->broker, series->topic, error)))
        return false;
    int64_t from = *offset, end = series->origin + end_of(file), since = g_get_monotonic_time();
    while (*offset < end) {
        const SeamMessage *message = NULL;
        if (!ops->cursor_next(messages->cursor, offset, &message, error))
            return false;
        if (message && seam_bytes_equal(message->key, seam_bytes_of(series->key))) {
            *value = seam_reader_of(message->value.data, message->value.size);
            return true;
        }
        if (message)
            since = g_get_monotonic_time();
        else if (g_get_monotonic_time() - since > PATIENCE_SECONDS * G_TIME_SPAN_SECOND)
            return seam_fail(error, SEAM_ERROR_TRANSIENT, "Check that the brokers run.",
                             "nothing came from the stream's topic \"%s\"", file->path);
    }
    return seam_container_damaged(file, from - series->origin, "a message is missing", error);
}

static bool assemble(SeamContainer *file, int64_t place, int64_t *offset, int64_t *count, GError **error) {
    seam_block_reset(&file->packed);
    for (Label label = {.size = 1}; (int64_t)file->packed.size < label.size;) {
        SeamReader value = {0};
        if (!receive(file, offset, &value, error))
            return false;
        int64_t *numbers[] = {&label.place, count, &label.size, &label.done};
        for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
            *numbers[i] = (int64_t)seam_reader_be(&value, NUMBER_SIZE);
        if (value.failed || label.place != place || *count <= 0 || label.done != (int64_t)file->packed.size)
            return seam_container_damaged(file, MAX(place, 0), "a message is out of place", error);
        SeamBytes part = seam_reader_bytes(&value, seam_reader_left(&value));
        seam_buffer_append(&file->packed, part.data, part.size);
    }
    return true;
}

static bool receive_frame(SeamContainer *file, int64_t place, int64_t *offset, SeamBuffer *out, int64_t *count,
                          GError **error) {
    const Messages *messages = file->messages;
    g_autoptr(GError) failure = NULL;
    int64_t from = *offset, first = 0, end = 0;
    if (!assemble(file, place, offset, count, &failure)) {
        file->missing =
            messages->broker->ops->bounds(messages->broker, messages->series.topic, &first, &end, NULL) && first > from;
        if (file->missing)
            return seam_series_fail_expired(file->path, from, error);
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    bool sound = seam_container_decompress(file, seam_buffer_bytes(&file->packed), out);
    seam_block_reset(&file->packed);
    return sound || seam_container_damaged(file, MAX(place, 0), "a block fails its checksum", error);
}

static bool read_block(SeamContainer *file, int64_t *place, SeamBuffer *records, int64_t *count, GError **error) {
    const Messages *messages = file->messages;
    int64_t offset = MAX(messages->series.origin + *place, messages->body);
    if (!receive_frame(file, *place, &offset, records, count, error))
        return false;
    *place = offset - messages->series.origin;
    return true;
}

static void close_series(SeamContainer *file) {
    Messages *messages = file->messages;
    g_clear_pointer(&messages->cursor, messages->broker->ops->cursor_close);
    g_free((char *)messages->series.key);
    g_clear_pointer(&file->messages, g_free);
}

static Messages *begin(SeamContainer *file, const SeamSeries *series) {
    static const SeamContainerOps ops = {write_block, read_block, end_of, damaged, close_series};
    if (!file->messages) {
        file->ops = &ops;
        file->path = g_strdup(series->topic);
        file->messages = g_new0(Messages, 1);
    }
    Messages *messages = file->messages;
    g_free((char *)messages->series.key);
    messages->series = *series;
    messages->series.key = g_strdup(series->key);
    messages->broker = seam_board_broker(series->board);
    file->missing = false;
    return messages;
}

bool seam_series_create(SeamContainer *file, SeamSeries *series, SeamBytes preamble, GError **error) {
    Messages *messages = begin(file, series);
    file->created = g_get_real_time();
    if (!send_frame(file, (Label){HEADER_PLACE, file->created}, preamble, &series->header, &messages->body, error))
        return false;
    if (series->origin < 0)
        series->origin = series->header;
    messages->series.header = series->header;
    messages->series.origin = series->origin;
    return series->header >= series->origin || seam_container_damaged(file, 0, "it ends before the head", error);
}

bool seam_series_open(SeamContainer *file, const SeamSeries *series, SeamBuffer *preamble, GError **error) {
    Messages *messages = begin(file, series);
    messages->body = series->header;
    return receive_frame(file, HEADER_PLACE, &messages->body, preamble, &file->created, error);
}

const SeamSeries *seam_series_of(const SeamContainer *file) {
    return &((const Messages *)file->messages)->series;
}
