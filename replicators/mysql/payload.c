#include "replicators/mysql/payload.h"

enum { END_OF_HEADER = 0, COMPRESSION = 2, ZSTD = 0, STEP = 1 << 20 };

bool seam_mysql_payload_open(SeamMysqlPayload *payload, const SeamMysqlEvent *event) {
    SeamReader reader = event->body;
    bool is_zstd = false;
    for (uint64_t field = 0; (field = seam_mysql_read_packed(&reader)) != END_OF_HEADER && !reader.failed;) {
        SeamBytes value = seam_mysql_read_sized(&reader);
        is_zstd = field == COMPRESSION ? value.size == 1 && value.data[0] == ZSTD : is_zstd;
    }
    SeamBytes compressed = seam_reader_bytes(&reader, seam_reader_left(&reader));
    if (!payload->context)
        payload->context = ZSTD_createDCtx();
    ZSTD_DCtx_reset(payload->context, ZSTD_reset_session_only);
    payload->input = (ZSTD_inBuffer){compressed.data, compressed.size, 0};
    payload->frame_ended = false;
    payload->is_open = is_zstd && !reader.failed;
    return payload->is_open;
}

/* Unpacks until the event has `size` bytes or the input ends. Memory grows only with what really comes out. */
static bool fill(SeamMysqlPayload *payload, size_t size) {
    while (payload->event.size < size && !(payload->frame_ended && payload->input.pos == payload->input.size)) {
        size_t wanted = MIN(size - payload->event.size, STEP);
        size_t consumed = payload->input.pos;
        ZSTD_outBuffer output = {seam_buffer_reserve(&payload->event, wanted), wanted, 0};
        size_t result = ZSTD_decompressStream(payload->context, &output, &payload->input);
        if (ZSTD_isError(result) || (result && output.pos == 0 && payload->input.pos == consumed))
            return false;
        payload->frame_ended = result == 0;
        payload->event.size += output.pos;
    }
    return true;
}

bool seam_mysql_payload_next(SeamMysqlPayload *payload, SeamBytes *event) {
    if (payload->event.capacity > 4 * STEP)
        seam_buffer_clear(&payload->event);
    payload->event.size = 0;
    if (!fill(payload, SEAM_MYSQL_HEADER_SIZE))
        return false;
    payload->is_open = payload->event.size > 0;
    if (!payload->is_open)
        return true;
    size_t size = seam_mysql_event_size(seam_buffer_bytes(&payload->event));
    if (size < SEAM_MYSQL_HEADER_SIZE || !fill(payload, size))
        return false;
    *event = seam_buffer_bytes(&payload->event);
    return event->size == size;
}

void seam_mysql_payload_clear(SeamMysqlPayload *payload) {
    ZSTD_freeDCtx(payload->context);
    seam_buffer_clear(&payload->event);
}
