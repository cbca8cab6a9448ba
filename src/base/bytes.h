/* Reading and writing bytes on the paths that every row takes, hence inline. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Borrowed bytes; not NUL-terminated. */
typedef struct {
    const char *data;
    size_t size;
} SeamBytes;

static inline SeamBytes seam_bytes_of(const char *text) {
    return (SeamBytes){text, strlen(text)};
}

static inline bool seam_bytes_equal(SeamBytes a, SeamBytes b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* Failure sticks and later reads give zeros, so test `failed` before using what was read. */
typedef struct {
    const uint8_t *data;
    size_t size, offset;
    bool failed;
} SeamReader;

static inline SeamReader seam_reader_of(const void *data, size_t size) {
    return (SeamReader){.data = data, .size = size};
}

static inline size_t seam_reader_left(const SeamReader *reader) {
    return reader->size - reader->offset;
}

/* Borrows the next `count` bytes, or returns NULL. */
static inline const uint8_t *seam_reader_take(SeamReader *reader, size_t count) {
    if (G_UNLIKELY(reader->failed || count > seam_reader_left(reader))) {
        reader->failed = true;
        return NULL;
    }
    reader->offset += count;
    return reader->data + (reader->offset - count);
}

static inline SeamBytes seam_reader_bytes(SeamReader *reader, size_t count) {
    const uint8_t *data = seam_reader_take(reader, count);
    return data ? (SeamBytes){(const char *)data, count} : (SeamBytes){"", 0};
}

/* An unsigned little-endian integer of 1 to 8 bytes. */
static inline uint64_t seam_reader_le(SeamReader *reader, size_t width) {
    uint64_t value = 0;
    const uint8_t *data = seam_reader_take(reader, width);
    if (data)
        memcpy(&value, data, width);
    return GUINT64_FROM_LE(value);
}

/* An unsigned big-endian integer of 1 to 8 bytes. */
static inline uint64_t seam_reader_be(SeamReader *reader, size_t width) {
    return __builtin_bswap64(seam_reader_le(reader, width)) >> (64 - 8 * width);
}

/* A growing buffer; start from {0}. */
typedef struct {
    char *data;
    size_t size, capacity;
} SeamBuffer;

void seam_buffer_grow(SeamBuffer *buffer, size_t more);
void seam_buffer_clear(SeamBuffer *buffer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SeamBuffer, seam_buffer_clear)

/* Room for `more` bytes at the end. The caller adds what it wrote to `size`. */
static inline char *seam_buffer_reserve(SeamBuffer *buffer, size_t more) {
    if (G_UNLIKELY(more >= buffer->capacity - buffer->size))
        seam_buffer_grow(buffer, more);
    return buffer->data + buffer->size;
}

static inline void seam_buffer_append(SeamBuffer *buffer, const void *data, size_t size) {
    char *end = seam_buffer_reserve(buffer, size);
    if (size)
        memcpy(end, data, size);
    buffer->size += size;
}

static inline void seam_buffer_byte(SeamBuffer *buffer, int byte) {
    *seam_buffer_reserve(buffer, 1) = (char)byte;
    buffer->size++;
}

static inline void seam_buffer_be(SeamBuffer *buffer, uint64_t value, size_t width) {
    uint64_t bytes = GUINT64_TO_BE(value << (64 - 8 * width));
    seam_buffer_append(buffer, &bytes, width);
}

static inline SeamBytes seam_buffer_bytes(const SeamBuffer *buffer) {
    return (SeamBytes){buffer->data ? buffer->data : "", buffer->size};
}

/* The contents as a C string, valid until the buffer changes. */
static inline const char *seam_buffer_string(SeamBuffer *buffer) {
    *seam_buffer_reserve(buffer, 1) = '\0';
    return buffer->data;
}

/* Memory that keeps its address until it is all given back at once; start from {0}. */
typedef struct {
    struct SeamArenaBlock *blocks;
    char *next;
    size_t left;
    size_t used; /* bytes handed out since the last reset */
} SeamArena;

void seam_arena_grow(SeamArena *arena, size_t size);
/* Forgets all allocations, keeping one small block for reuse. */
void seam_arena_reset(SeamArena *arena);
void seam_arena_clear(SeamArena *arena);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SeamArena, seam_arena_clear)

/* Aligned to 8 bytes, and not zeroed. */
static inline void *seam_arena_take(SeamArena *arena, size_t size) {
    size = (size + 7) & ~(size_t)7;
    if (G_UNLIKELY(size >= arena->left))
        seam_arena_grow(arena, size);
    arena->next += size;
    arena->left -= size;
    arena->used += size;
    return arena->next - size;
}

static inline SeamBytes seam_arena_copy(SeamArena *arena, SeamBytes bytes) {
    char *copy = seam_arena_take(arena, bytes.size);
    if (bytes.size)
        memcpy(copy, bytes.data, bytes.size);
    return (SeamBytes){copy, bytes.size};
}
