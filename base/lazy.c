#include "base/lazy.h"

#include "base/log.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

void *lazy_symbol(const char *library, const char *name) {
    void *handle = dlopen(library, RTLD_LAZY);
    void *address = handle ? dlsym(handle, name) : NULL;
    if (!address) {
        log_line(LOG_LEVEL_PROBLEM, "library", "%s; install the package that provides it", dlerror());
        _exit(EXIT_FAILURE);
    }
    return address;
}
