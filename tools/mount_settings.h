/* A mount's settings, as one keeper leaves them to the next. */
#pragma once

#include "tools/verb.h"

/* Owns its members. A zeroed one is valid. */
struct mount_settings {
    char *file; /* or NULL */
    char **overrides;
    struct config *config;
};

void mount_settings_of(const struct invocation *call, struct mount_settings *settings);
void mount_settings_free(struct mount_settings *settings);

/* Returns a file in memory, since they may hold secrets. */
MUST_CHECK int mount_settings_pack(const struct mount_settings *settings, struct error *err);
/* As they were packed, or with `afresh` from what their file holds now. */
MUST_CHECK int mount_settings_unpack(int fd, bool afresh, struct mount_settings *settings, struct error *err);
