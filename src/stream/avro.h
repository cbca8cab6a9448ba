/* Avro's primitives. Ints, enums and the branch of a union are all written as longs. */
#pragma once

#include "base/bytes.h"

enum { SEAM_AVRO_LONGEST_LONG = 10 };

/* Writes at `at` and returns the end. */
static inline char *seam_avro_put_long(char *at, int64_t number) {
    uint64_t zigzag = (uint64_t)number << 1 ^ (uint64_t)(number >> 63);
    for (; zigzag >= 0x80; zigzag >>= 7)
        *at++ = (char)(zigzag | 0x80);
    *at = (char)zigzag;
    return at + 1;
}

static inline void seam_avro_write_long(SeamBuffer *out, int64_t number) {
    const char *end = seam_avro_put_long(seam_buffer_reserve(out, SEAM_AVRO_LONGEST_LONG), number);
    out->size = end - out->data;
}

static inline void seam_avro_write_bytes(SeamBuffer *out, SeamBytes bytes) {
    seam_avro_write_long(out, (int64_t)bytes.size);
    seam_buffer_append(out, bytes.data, bytes.size);
}

static inline int64_t seam_avro_read_long(SeamReader *reader) {
    uint64_t zigzag = 0;
    for (int shift = 0; shift < 64 && reader->offset < reader->size; shift += 7) {
        uint8_t byte = reader->data[reader->offset++];
        zigzag |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return (int64_t)(zigzag >> 1 ^ -(zigzag & 1));
    }
    reader->failed = true;
    return 0;
}

/* A long from 0 to `largest`; anything else fails and gives 0. */
static inline int64_t seam_avro_read_index(SeamReader *reader, int64_t largest) {
    int64_t number = seam_avro_read_long(reader);
    if (G_LIKELY(number >= 0 && number <= largest))
        return number;
    reader->failed = true;
    return 0;
}

static inline SeamBytes seam_avro_read_bytes(SeamReader *reader) {
    return seam_reader_bytes(reader, (size_t)seam_avro_read_long(reader));
}
