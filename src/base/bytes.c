#include "base/bytes.h"

enum { SMALLEST_BUFFER = 256, ARENA_BLOCK = 64 * 1024 };

struct SeamArenaBlock {
    struct SeamArenaBlock *older;
    size_t size;
    char data[];
};

void seam_buffer_grow(SeamBuffer *buffer, size_t more) {
    buffer->capacity = MAX(buffer->size + more + SMALLEST_BUFFER, buffer->capacity + buffer->capacity / 2);
    buffer->data = g_realloc(buffer->data, buffer->capacity);
}

void seam_buffer_clear(SeamBuffer *buffer) {
    g_free(buffer->data);
    *buffer = (SeamBuffer){0};
}

void seam_arena_grow(SeamArena *arena, size_t size) {
    size = MAX(size, (size_t)ARENA_BLOCK);
    struct SeamArenaBlock *block = g_malloc(sizeof *block + size);
    block->older = arena->blocks;
    block->size = size;
    arena->blocks = block;
    arena->next = block->data;
    arena->left = size;
}

static void free_newest_block(SeamArena *arena) {
    struct SeamArenaBlock *newest = arena->blocks;
    arena->blocks = newest->older;
    g_free(newest);
}

void seam_arena_reset(SeamArena *arena) {
    while (arena->blocks && (arena->blocks->older || arena->blocks->size > ARENA_BLOCK))
        free_newest_block(arena);
    struct SeamArenaBlock *kept = arena->blocks;
    *arena = kept ? (SeamArena){kept, kept->data, kept->size} : (SeamArena){0};
}

void seam_arena_clear(SeamArena *arena) {
    while (arena->blocks)
        free_newest_block(arena);
    *arena = (SeamArena){0};
}
