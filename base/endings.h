/* The endings of names that say how a file is packed, and not what it holds. */
#pragma once

#include <stddef.h>

enum packing {
    PACKING_GZIP,
    PACKING_ZSTD,
    PACKING_BZIP2,
    PACKING_XZ,
    PACKING_LZ4,
    PACKING_ZIP,
    PACKING_CIPHER,
    PACKING_NONE
};

/* Of an extension in any letter case, given without its dot. */
enum packing packing_of_extension(const char *extension, size_t len);
/* The length of `a.csv` for `a.csv.gz.gpg`. */
size_t path_without_endings(const char *path);
