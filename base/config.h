/* A whole configuration: the INI file, overridden by -o. Immutable once read, and counted, so that a batch can finish
 * under the one it began with while SIGHUP brings in another. */
#pragma once

#include "base/options.h"

struct section {
    char *name;
    struct options *options; /* the keys before any section, then its own, then -o */
};

struct config {
    struct options *common; /* the keys before any section, then -o */
    size_t section_count;   /* in the file's order */
    struct section *sections;
    struct buf text;         /* of the file */
    char *file, **overrides; /* what it was read from; either may be NULL */
};

/* `file` may be NULL. `overrides` is a NULL-terminated list of "name=value". Fails with ERR_SETTING. */
MUST_CHECK int config_read(const char *file, const char *const *overrides, struct config **config, struct error *err);
/* Like config_read, from what the file held. */
MUST_CHECK int config_parse(const char *file, struct span text, const char *const *overrides, struct config **config,
                            struct error *err);
struct config *config_ref(struct config *config);
void config_unref(struct config *config);
typedef struct config Config;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Config, config_unref)
