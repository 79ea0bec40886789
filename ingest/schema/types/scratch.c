#include "ingest/schema/types/scratch.h"

enum { LARGEST_KEPT_ARENA = 16 << 20, SLOT_ALIGNMENT = 16 };

void scratch_reset(struct scratch *scratch) {
    if (scratch->columns)
        g_ptr_array_set_size(scratch->columns, 0);
    scratch->text.len = 0;
    size_t needed = arena_size(&scratch->arena);
    arena_reset(&scratch->arena);
    /* One block that holds a whole batch spares the next from allocating. */
    if (scratch->arena.left < needed && needed < LARGEST_KEPT_ARENA) {
        arena_free(&scratch->arena);
        arena_grow(&scratch->arena, needed);
    }
}

void scratch_free(struct scratch *scratch) {
    g_clear_pointer(&scratch->columns, g_ptr_array_unref);
    arena_free(&scratch->arena);
    buf_free(&scratch->text);
    buf_free(&scratch->row_list);
}

struct column *scratch_own(struct scratch *scratch, struct column *column) {
    if (!scratch->columns)
        scratch->columns = g_ptr_array_new_with_free_func((GDestroyNotify)column_free);
    g_ptr_array_add(scratch->columns, column);
    return column;
}

uint32_t *scratch_row_list(struct scratch *scratch, size_t rows) {
    return (uint32_t *)buf_reserve(&scratch->row_list, rows * sizeof(uint32_t));
}

struct span scratch_keep_text(struct scratch *scratch) {
    struct span kept = arena_copy(&scratch->arena, buf_span(&scratch->text));
    scratch->text.len = 0;
    return kept;
}

struct column *arena_column(struct arena *arena, struct type type, size_t rows) {
    struct column *column = arena_alloc(arena, sizeof *column);
    size_t slot_bytes = rows * type_slot_size(type);
    uint8_t *bytes = arena_bytes(arena, SLOT_ALIGNMENT + slot_bytes + rows);
    bytes += -(uintptr_t)bytes % SLOT_ALIGNMENT;
    *column =
        (struct column){.type = type, .length = rows, .capacity = rows, .tags = bytes + slot_bytes, .slots = bytes};
    return column;
}

const struct column *column_expand_nulls(struct arena *arena, const struct column *column, size_t rows) {
    if (!column->constant)
        return column;
    struct column *spread = arena_column(arena, column->type, rows);
    size_t size = type_slot_size(column->type);
    memset(spread->tags, column->tags[0], rows);
    for (size_t row = 0; row < rows; row++)
        memcpy((uint8_t *)spread->slots + row * size, column->slots, size);
    return spread;
}

bool column_has_values(const struct column *column, size_t rows) {
    if (!column || rows == 0)
        return false;
    return column->tags[0] != TAG_NULL || (!column->constant && memcmp(column->tags, column->tags + 1, rows - 1) != 0);
}
