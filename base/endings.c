#include "base/endings.h"

#include <glib.h>

enum packing packing_of_extension(const char *extension, size_t len) {
    static const struct {
        const char *extension;
        enum packing packing;
    } endings[] = {
        {"gz", PACKING_GZIP},    {"gzip", PACKING_GZIP},  {"bgz", PACKING_GZIP},    {"zst", PACKING_ZSTD},
        {"zstd", PACKING_ZSTD},  {"bz2", PACKING_BZIP2},  {"bzip2", PACKING_BZIP2}, {"xz", PACKING_XZ},
        {"lz4", PACKING_LZ4},    {"zip", PACKING_ZIP},    {"gpg", PACKING_CIPHER},  {"pgp", PACKING_CIPHER},
        {"asc", PACKING_CIPHER}, {"age", PACKING_CIPHER}, {"enc", PACKING_CIPHER},  {"tar", PACKING_TAR},
        {"tgz", PACKING_TAR},    {"tbz2", PACKING_TAR},   {"txz", PACKING_TAR},     {"tzst", PACKING_TAR},
    };
    for (size_t i = 0; len > 0 && i < G_N_ELEMENTS(endings); i++)
        if ((*extension | 0x20) == *endings[i].extension && strlen(endings[i].extension) == len &&
            g_ascii_strncasecmp(extension, endings[i].extension, len) == 0)
            return endings[i].packing;
    return PACKING_NONE;
}

size_t name_without_endings(const char *name, const char *end) {
    for (const char *dot; (dot = memrchr(name, '.', (size_t)(end - name))) && dot > name; end = dot)
        if (packing_of_extension(dot + 1, (size_t)(end - dot - 1)) == PACKING_NONE)
            break;
    return (size_t)(end - name);
}

size_t path_without_endings(const char *path) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    return (size_t)(name - path) + name_without_endings(name, name + strlen(name));
}

bool path_names_container(const char *path) {
    static const char *const workbooks[] = {".xlsx", ".xlsm", ".xls", ".ods"};
    size_t stem = path_without_endings(path);
    for (const char *dot = path + stem; *dot; dot += 1 + strcspn(dot + 1, ".")) {
        enum packing packing = packing_of_extension(dot + 1, strcspn(dot + 1, "."));
        if (packing == PACKING_ZIP || packing == PACKING_TAR)
            return true;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(workbooks); i++) {
        size_t len = strlen(workbooks[i]);
        if (stem > len && g_ascii_strncasecmp(path + stem - len, workbooks[i], len) == 0)
            return true;
    }
    return false;
}
