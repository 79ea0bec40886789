/* Microsoft's compound file: a small filesystem, in which an .xls workbook keeps its records. */
#pragma once

#include "ingest/read/input/temp_buffer.h"

#define COMPOUND_FILE_MAGIC "\xd0\xcf\x11\xe0"

/* Appends the stream that has one of the names, in the top folder, and gives that name's place plus one; or 0. `names`
 * are in capitals, up to a NULL. ERR_CUT if the file ends before a sector that it uses. */
MUST_CHECK int compound_file_read(const struct blob *blob, const char *const *names, struct temp_buffer *out,
                                  struct error *err);

static inline uint16_t little_16(const uint8_t *at) {
    return (uint16_t)(at[0] | at[1] << 8);
}

static inline uint32_t little_32(const uint8_t *at) {
    return little_16(at) | (uint32_t)little_16(at + 2) << 16;
}
