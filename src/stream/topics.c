/* A stream in a broker: segments in one topic, chunks in another, and on the board what makes them count.
 *
 * Only the board is written through the writer's fence. A writer never adds to another's segment, and a segment ends
 * where the next on the board begins, or at the head. So whatever a writer sent past its last published commit, or
 * after it was fenced off, is never read. The board has the ledger too, which thus outlasts the topics' retention. */
#include "stream/series.h"
#include "stream/writer.h"

typedef struct {
    SeamStream base;
    SeamBoard *board;
    SeamBroker *broker;
    int64_t retention_seconds;
    char *log, *chunks;                      /* topics */
    char *head_key, *segments, *ledger_keys; /* on the board; the last two are prefixes */

    /* The writer's. Both arrays hold changes to the board that wait for a commit. */
    SeamFence *fence;
    GPtrArray *new_segments, *new_entries;
    int64_t first_kept; /* in the log, at the last look */
} Topics;

/* As the board has it: "<base>" to "<header> <created> <key>". */
typedef struct {
    int64_t base, header, created;
    const char *key;
} Segment;

static int64_t number_of(const char *text) {
    return text ? g_ascii_strtoll(text, NULL, 10) : 0;
}

static Segment parse_segment(int64_t base, char *text) {
    Segment segment = {base, g_ascii_strtoll(text, &text, 10)};
    segment.created = g_ascii_strtoll(text, &text, 10);
    segment.key = text + (*text == ' ');
    return segment;
}

static Segment segment_at(const GPtrArray *posts, guint index) {
    const SeamPost *post = posts->pdata[index];
    return parse_segment(number_of(post->name), post->text);
}

static char *segment_key(const Topics *topics, int64_t base) {
    return g_strdup_printf("%s%020" G_GINT64_FORMAT, topics->segments, base);
}

/* Takes both. */
static void add_change(GPtrArray *changes, char *key, char *text) {
    g_ptr_array_add(changes, key);
    g_ptr_array_add(changes, text);
}

static bool first_kept(const Topics *topics, int64_t *first, GError **error) {
    int64_t end = 0;
    return topics->broker->ops->bounds(topics->broker, topics->log, first, &end, error);
}

/* ---- Reading */

static int64_t head(SeamStream *stream) {
    Topics *topics = (Topics *)stream;
    g_autofree char *text = seam_board_get(topics->board, topics->head_key);
    return number_of(text);
}

static bool start_since(SeamStream *stream, int64_t time, int64_t *offset, GError **error) {
    Topics *topics = (Topics *)stream;
    int64_t first = 0;
    if (!seam_board_catch_up(topics->board, error))
        return false;
    int64_t known = *offset = head(stream);
    if (known > 0 && !first_kept(topics, &first, error))
        return false;
    g_autoptr(GPtrArray) posts = seam_board_list(topics->board, topics->segments);
    for (guint i = posts->len; i-- > 0 && segment_at(posts, i).header >= first;) {
        *offset = MIN(segment_at(posts, i).base, known);
        if (segment_at(posts, i).created < time)
            break;
    }
    return true;
}

static SeamLedger *read_ledger(SeamStream *stream, int64_t *offset, GError **error) {
    Topics *topics = (Topics *)stream;
    *offset = head(stream);
    g_autoptr(GPtrArray) posts = seam_board_list(topics->board, topics->ledger_keys);
    g_autoptr(SeamDecoder) decoder = seam_decoder_new(stream->definitions);
    g_autoptr(SeamLedger) ledger = seam_ledger_new();
    for (guint i = 0; i < posts->len; i++) {
        const SeamPost *post = posts->pdata[i];
        gsize size = 0;
        g_autofree guchar *bytes = g_base64_decode(post->text, &size);
        SeamReader reader = seam_reader_of(bytes, size);
        const SeamEntry *entry = seam_decoder_next(decoder, &reader);
        if (!entry) {
            seam_fail(error, SEAM_ERROR_PERMANENT, NULL, "the state's entry \"%s%s\" is not valid", topics->ledger_keys,
                      post->name);
            return NULL;
        }
        seam_ledger_add(ledger, entry, -1);
    }
    return g_steal_pointer(&ledger);
}

static GArray *list_segments(const SeamStream *stream, G_GNUC_UNUSED GError **error) {
    const Topics *topics = (const Topics *)stream;
    g_autoptr(GPtrArray) posts = seam_board_list(topics->board, topics->segments);
    GArray *bases = g_array_new(false, false, sizeof(int64_t));
    for (guint i = 0; i < posts->len; i++) {
        int64_t base = segment_at(posts, i).base;
        g_array_append_val(bases, base);
    }
    return bases;
}

static bool fail_absent(const SeamStream *stream, int64_t offset, GError **error) {
    return seam_series_fail_expired(((const Topics *)stream)->log, offset, error);
}

/* A segment reaches the board before the head that lies in it, so the head is read first. */
static int64_t segment_end(void *stream, int64_t base) {
    Topics *topics = stream;
    int64_t end = head(stream);
    g_autofree char *key = segment_key(topics, base);
    g_autofree char *next = seam_board_key_after(topics->board, key);
    if (next && g_str_has_prefix(next, topics->segments))
        end = number_of(next + strlen(topics->segments));
    return end - base;
}

static bool open_segment(SeamStream *stream, SeamContainer *file, int64_t base, SeamBuffer *preamble, GError **error) {
    Topics *topics = (Topics *)stream;
    g_autofree char *key = segment_key(topics, base);
    g_autofree char *text = seam_board_get(topics->board, key);
    if (!text)
        return fail_absent(stream, base, error);
    Segment segment = parse_segment(base, text);
    SeamSeries series = {topics->board, topics->log, segment.key, base, segment.header, segment_end, stream};
    return seam_series_open(file, &series, preamble, error);
}

/* ---- Chunks, named "<key>@<origin>-<end>" */

static bool open_chunk(SeamStream *stream, SeamContainer *file, const char *name, SeamBuffer *preamble,
                       GError **error) {
    Topics *topics = (Topics *)stream;
    g_autofree char *key = g_strndup(name, strcspn(name, "@"));
    char *rest = (char *)name + strlen(key);
    int64_t origin = g_ascii_strtoll(rest + (*rest == '@'), &rest, 10);
    SeamSeries series = {topics->board, topics->chunks, key, origin, origin, .fixed_end = -number_of(rest)};
    return seam_series_open(file, &series, preamble, error);
}

static bool create_chunk(SeamStream *stream, SeamContainer *file, const char *stem, G_GNUC_UNUSED const char *schema,
                         SeamBytes preamble, GError **error) {
    Topics *topics = (Topics *)stream;
    return seam_series_create(file, &(SeamSeries){topics->board, topics->chunks, stem, -1}, preamble, error);
}

static char *finish_chunk(G_GNUC_UNUSED SeamStream *stream, SeamContainer *file, const char *stem, int64_t end,
                          G_GNUC_UNUSED GError **error) {
    return g_strdup_printf("%s@%" G_GINT64_FORMAT "-%" G_GINT64_FORMAT, stem, seam_series_of(file)->origin, end);
}

/* ---- Writing */

static bool recover(SeamStreamWriter *writer, GError **error) {
    Topics *topics = (Topics *)writer->stream;
    SeamBroker *broker = topics->broker;
    if (!broker->ops->create_topic(broker, &(SeamTopic){topics->log, 1, topics->retention_seconds}, error) ||
        !broker->ops->create_topic(broker, &(SeamTopic){topics->chunks, 1, topics->retention_seconds}, error) ||
        !(topics->fence = broker->ops->fence_open(broker, topics->log, error)) ||
        !seam_board_catch_up(topics->board, error))
        return false;
    writer->ledger = read_ledger(writer->stream, &writer->end, error);
    writer->base = writer->end;
    return writer->ledger != NULL;
}

static void release(SeamStreamWriter *writer) {
    Topics *topics = (Topics *)writer->stream;
    g_clear_pointer(&topics->fence, topics->broker->ops->fence_close);
    g_ptr_array_set_size(topics->new_segments, 0);
    g_ptr_array_set_size(topics->new_entries, 0);
}

static bool start_segment(SeamStreamWriter *writer, G_GNUC_UNUSED const char *schema, SeamBytes preamble,
                          GError **error) {
    Topics *topics = (Topics *)writer->stream;
    g_autofree char *key = g_uuid_string_random();
    SeamSeries series = {topics->board, topics->log, key, writer->end};
    if (!seam_series_create(&writer->file, &series, preamble, error))
        return false;
    add_change(
        topics->new_segments, segment_key(topics, writer->end),
        g_strdup_printf("%" G_GINT64_FORMAT " %" G_GINT64_FORMAT " %s", series.header, writer->file.created, key));
    return true;
}

static char *entry_text(const SeamEntry *entry) {
    g_auto(SeamBuffer) encoded = {0};
    seam_entry_encode(&encoded, entry);
    return g_base64_encode((const guchar *)encoded.data, encoded.size);
}

static bool keep(SeamStreamWriter *writer, const SeamEntry *entry, G_GNUC_UNUSED GError **error) {
    Topics *topics = (Topics *)writer->stream;
    if (entry->note)
        add_change(topics->new_entries, g_strconcat(topics->ledger_keys, "note/", entry->note, NULL),
                   entry_text(entry));
    else if (entry->record.kind == SEAM_RECORD_TABLE)
        add_change(topics->new_entries, g_strdup_printf("%stable/%d", topics->ledger_keys, entry->record.table->id),
                   entry_text(entry));
    else if (entry->record.kind == SEAM_RECORD_COPY_CHUNK) /* the broker removes chunks, so nobody needs a list */
        g_queue_clear_full(&writer->ledger->chunks, seam_ledger_chunk_free);
    return true;
}

/* Moves the first `count` changes, leaving out those that a later one of them overrides. */
static void move_changes(GPtrArray *from, guint count, GPtrArray *to) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 2 * count; i > 0; i -= 2)
        if (g_hash_table_add(seen, from->pdata[i - 2]))
            add_change(to, g_strdup(from->pdata[i - 2]), g_strdup(from->pdata[i - 1]));
    g_ptr_array_remove_range(from, 0, 2 * count);
}

static bool publish(SeamStreamWriter *writer, GError **error) {
    Topics *topics = (Topics *)writer->stream;
    GPtrArray *segments = topics->new_segments;
    g_autoptr(GPtrArray) changes = g_ptr_array_new_with_free_func(g_free);
    guint begun = 0;
    for (; begun < segments->len; begun += 2)
        if (number_of((const char *)segments->pdata[begun] + strlen(topics->segments)) >= writer->commit_end)
            break;
    /* In order, since each ends the one before. Of two with one base, the first is empty and must never show. */
    for (guint i = 0; i < begun; i += 2)
        if (i + 2 == begun || !g_str_equal(segments->pdata[i], segments->pdata[i + 2]))
            add_change(changes, g_strdup(segments->pdata[i]), g_strdup(segments->pdata[i + 1]));
    g_ptr_array_remove_range(segments, 0, begun);
    move_changes(topics->new_entries, topics->new_entries->len / 2 - writer->uncommitted_memories, changes);
    SeamEntry commit = seam_ledger_commit(writer->ledger);
    add_change(changes, g_strconcat(topics->ledger_keys, "commit", NULL), entry_text(&commit));
    add_change(changes, g_strdup(topics->head_key), g_strdup_printf("%" G_GINT64_FORMAT, writer->commit_end));
    return seam_board_write(topics->board, topics->fence, changes, error);
}

/* The broker removes data by its age alone. No block can be read without its segment's header, so that is renewed. */
static bool trim(SeamStreamWriter *writer, G_GNUC_UNUSED const SeamRetention *retention, SeamStreamUsage *usage,
                 GError **error) {
    Topics *topics = (Topics *)writer->stream;
    int64_t first = 0;
    *usage = (SeamStreamUsage){0};
    if (!first_kept(topics, &first, error))
        return false;
    if (writer->file.path && !writer->uncommitted &&
        (seam_series_of(&writer->file)->header < first ||
         (g_get_real_time() - writer->file.created) / G_USEC_PER_SEC > topics->retention_seconds / 4) &&
        !seam_writer_retire_segment(writer, error))
        return false;
    if (first == topics->first_kept)
        return true;
    topics->first_kept = first;
    g_autoptr(GPtrArray) posts = seam_board_list(topics->board, topics->segments);
    g_autoptr(GPtrArray) changes = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i + 1 < posts->len && segment_at(posts, i + 1).base <= first; i++)
        add_change(changes, segment_key(topics, segment_at(posts, i).base), NULL);
    return seam_board_write(topics->board, topics->fence, changes, error);
}

static void close_topics(SeamStream *stream) {
    Topics *topics = (Topics *)stream;
    seam_board_close(topics->board);
    g_free(topics->log);
    g_free(topics->chunks);
    g_free(topics->head_key);
    g_free(topics->segments);
    g_free(topics->ledger_keys);
    g_ptr_array_unref(topics->new_segments);
    g_ptr_array_unref(topics->new_entries);
    g_free(topics);
}

static const SeamStorageOps ops = {
    .close = close_topics,
    .head = head,
    .start_since = start_since,
    .read_ledger = read_ledger,
    .list_segments = list_segments,
    .fail_absent = fail_absent,
    .open_segment = open_segment,
    .open_chunk = open_chunk,
    .create_chunk = create_chunk,
    .finish_chunk = finish_chunk,
    .recover = recover,
    .release = release,
    .start_segment = start_segment,
    .keep = keep,
    .publish = publish,
    .trim = trim,
};

SeamStream *seam_stream_open_topics(const SeamConfig *config, const char *source, GError **error) {
    SeamBoard *board = seam_board_open(config->broker, error);
    if (!board)
        return NULL;
    Topics *topics = g_new(Topics, 1);
    *topics = (Topics){.base = {&ops, seam_definitions_new()},
                       .board = board,
                       .broker = seam_board_broker(board),
                       .retention_seconds = MAX(config->retention_seconds, 1),
                       .log = g_strconcat("log-", source, NULL),
                       .chunks = g_strconcat("chunks-", source, NULL),
                       .head_key = g_strconcat("head/", source, NULL),
                       .segments = g_strconcat("segment/", source, "/", NULL),
                       .ledger_keys = g_strconcat("ledger/", source, "/", NULL),
                       .new_segments = g_ptr_array_new_with_free_func(g_free),
                       .new_entries = g_ptr_array_new_with_free_func(g_free)};
    return &topics->base;
}
