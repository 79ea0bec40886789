/* The endings of names that say how a file is packed, and not what it holds. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum packing {
    PACKING_GZIP,
    PACKING_ZSTD,
    PACKING_BZIP2,
    PACKING_XZ,
    PACKING_LZ4,
    PACKING_ZIP,
    PACKING_TAR,
    PACKING_CIPHER,
    PACKING_NONE
};

/* Of an extension in any letter case, given without its dot. */
enum packing packing_of_extension(const char *extension, size_t len);
/* The length of `a.csv` for `a.csv.gz.gpg`. */
size_t path_without_endings(const char *path);
/* Like path_without_endings, for the name that ends at `end`. */
size_t name_without_endings(const char *name, const char *end);
/* Whether its name is that of a zip, a tar or a workbook. */
bool path_names_container(const char *path);
