#include "base/arena.h"

#include <sys/mman.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

enum { FIRST_BLOCK = 4096, LARGEST_STEP = 1 << 20, ALIGNMENT = 16, PAGE = 4096, SMALLEST_POPULATED = 256 << 10 };

struct arena_block {
    struct arena_block *older;
    size_t size;
    uint8_t bytes[];
};

static void use_block(struct arena *arena, struct arena_block *block) {
    *arena = (struct arena){.blocks = block, .next = block->bytes, .left = block->size};
}

void arena_grow(struct arena *arena, size_t size) {
    g_assert(size < G_MAXSSIZE);
    size_t step = arena->blocks ? MIN(arena->blocks->size * 2, LARGEST_STEP) : FIRST_BLOCK;
    size = MAX(size + 1, step);
    struct arena_block *block = g_malloc(sizeof *block + size + BUF_PADDING);
    /* One call is cheaper than a fault for each page. A kernel without it faults them in as usual. */
    size_t to_page = -(uintptr_t)block & (PAGE - 1);
    if (size >= SMALLEST_POPULATED)
        madvise((uint8_t *)block + to_page, size - to_page, MADV_POPULATE_WRITE);
    *block = (struct arena_block){.older = arena->blocks, .size = size};
    use_block(arena, block);
}

void *arena_alloc(struct arena *arena, size_t size) {
    uint8_t *bytes = arena_bytes(arena, size + ALIGNMENT - 1);
    return memset(bytes + (-(uintptr_t)bytes & (ALIGNMENT - 1)), 0, size);
}

struct span arena_copy(struct arena *arena, struct span bytes) {
    uint8_t *copy = arena_bytes(arena, bytes.len);
    if (bytes.len)
        memcpy(copy, bytes.data, bytes.len);
    return (struct span){copy, bytes.len};
}

char *arena_strdup(struct arena *arena, const char *text) {
    if (!text)
        return NULL;
    size_t size = strlen(text) + 1;
    return memcpy(arena_bytes(arena, size), text, size);
}

size_t arena_size(const struct arena *arena) {
    size_t size = 0;
    for (const struct arena_block *block = arena->blocks; block; block = block->older)
        size += block->size;
    return size;
}

void arena_reset(struct arena *arena) {
    struct arena_block *kept = arena->blocks;
    if (!kept)
        return;
    for (struct arena_block *block = kept->older, *older; block; block = older) {
        older = block->older;
        if (block->size > kept->size) {
            g_free(kept);
            kept = block;
        } else {
            g_free(block);
        }
    }
    kept->older = NULL;
    use_block(arena, kept);
}

void arena_free(struct arena *arena) {
    arena_reset(arena);
    g_free(arena->blocks);
    *arena = (struct arena){0};
}

char *arena_printf(struct arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return arena_strdup(arena, text);
}
