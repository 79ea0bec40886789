/* How a verb finds the holder of a mount. */
#pragma once

#include "base/buf.h"

#define NOT_MOUNTED "landfs is not mounted on %s"

/* A descriptor of the holder's process. `action` is what the verb does to the mount, such as "stop". */
MUST_CHECK int mount_holder_open(const char *path, const char *action, struct error *err);
/* A holder that has ended already is no error. */
MUST_CHECK int mount_holder_signal(int holder, int number, const char *path, struct error *err);
/* Whether it has ended within that time, which is -1 for none. */
bool mount_holder_await_end(int holder, int timeout_ms);
