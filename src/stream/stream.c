/* Chooses a stream's storage, and hands over to it. */
#include "stream/ledger.h"

SeamStream *seam_stream_open_source(const SeamConfig *config, const char *source, GError **error) {
    if (config->broker)
        return seam_stream_open_topics(config, source, error);
    g_autofree char *folder = seam_config_stream_folder(config, source);
    return seam_stream_open(folder, error);
}

void seam_stream_free(SeamStream *stream) {
    if (!stream)
        return;
    seam_definitions_free(stream->definitions);
    stream->ops->close(stream);
}

int64_t seam_stream_head(SeamStream *stream) {
    return stream->ops->head(stream);
}

bool seam_stream_start_since(SeamStream *stream, int64_t time, int64_t *offset, GError **error) {
    return stream->ops->start_since(stream, time, offset, error);
}

bool seam_stream_start(SeamStream *stream, int64_t *offset, GError **error) {
    return seam_stream_start_since(stream, 0, offset, error);
}

SeamStreamSummary *seam_stream_summarize(SeamStream *stream, GError **error) {
    int64_t head = 0;
    g_autoptr(SeamLedger) ledger = stream->ops->read_ledger(stream, &head, error);
    return ledger ? seam_ledger_summary(ledger, head) : NULL;
}

int seam_segment_before(const GArray *bases, int64_t offset) {
    int index = (int)bases->len - 1;
    while (index >= 0 && g_array_index(bases, int64_t, index) >= offset)
        index--;
    return index;
}
