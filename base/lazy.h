/* Libraries that most runs never call are loaded at their first call. Linked, they and what they pull in would triple
 * the time that each landfs process takes to start, and double its memory. `LIBCURL(curl_easy_init)()` is a call. */
#pragma once

/* Ends the process if the library is not installed, as a missing linked one would. */
void *lazy_symbol(const char *library, const char *name);

#define LAZY(library, function)                         \
    ((__typeof__(&function))__extension__({             \
        static void *_Atomic address_;                  \
        if (!address_)                                  \
            address_ = lazy_symbol(library, #function); \
        (void *)address_;                               \
    }))

/* packaging/debian/control names their packages. */
#define LIBARCHIVE(function) LAZY("libarchive.so.13", function)
#define LIBCRYPTO(function) LAZY("libcrypto.so.3", function)
#define LIBCURL(function) LAZY("libcurl.so.4", function)
#define LIBMICROHTTPD(function) LAZY("libmicrohttpd.so.12", function)
#define LIBSNAPPY(function) LAZY("libsnappy.so.1", function)
#define LIBSYSTEMD(function) LAZY("libsystemd.so.0", function)
