#include "base/path.h"

#include <fcntl.h>
#include <stdio.h>

bool path_is_within(const char *path, const char *directory) {
    /* One store has several schemes: s3 and s3a, abfs and abfss. */
    if (is_url(path) && is_url(directory) && *path == *directory) {
        path = strstr(path, "://");
        directory = strstr(directory, "://");
    }
    size_t length = strlen(directory);
    return strncmp(path, directory, length) == 0 &&
           (path[length] == 0 || path[length] == '/' || g_str_equal(directory, "/"));
}

char *url_without_end_slashes(const char *url) {
    size_t length = strlen(url);
    while (url[length - 1] == '/' && url[length - 2] != ':')
        length--;
    return g_strndup(url, length);
}

char *path_resolve(const char *location, const char *working_directory, const char *covered) {
    if (is_url(location))
        return url_without_end_slashes(location);
    g_autofree char *absolute = g_canonicalize_filename(location, working_directory);
    char real[PATH_MAX];
    if ((covered && path_is_within(absolute, covered)) || g_str_equal(absolute, "/"))
        return g_steal_pointer(&absolute);
    if (realpath(absolute, real))
        return g_strdup(real);
    g_autofree char *parent = g_path_get_dirname(absolute);
    g_autofree char *resolved = path_resolve(parent, NULL, covered);
    return g_build_filename(resolved, path_name(absolute), NULL);
}

int path_open_parent(int root, const char *path) {
    g_autofree char *parent = g_strndup(path, path_name(path) - path);
    return io_open_beneath(root, parent, O_PATH | O_DIRECTORY, 0);
}
