#include "state/daemon/worker_folders.h"

#include "base/path.h"

static void add(struct buf *words, const struct routing *routing, const char *folder) {
    if (!folder || !*folder || is_url(folder))
        return;
    g_autofree char *absolute = g_canonicalize_filename(folder, routing->setup.working_directory);
    g_autofree char *quoted = g_shell_quote(absolute);
    if (!strstr(buf_text(words), quoted))
        buf_printf(words, "%s ", quoted);
}

static void add_in_home(struct buf *words, const struct routing *routing, const char *name) {
    g_autofree char *folder = g_build_filename(g_get_home_dir(), name, NULL);
    add(words, routing, folder);
}

/* Even to decrypt, gpg takes locks in its folder, and starts an agent with a socket. */
static void add_for_gpg(struct buf *words, const struct routing *routing, const char *command, unsigned user) {
    g_autoptr(GRegex) stated = g_regex_new("(?:--homedir[= ]+|GNUPGHOME=)['\"]?([^\\s'\"]+)", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_autofree char *home = g_regex_match(stated, command, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
    if (home || g_getenv("GNUPGHOME"))
        add(words, routing, home ? home : g_getenv("GNUPGHOME"));
    else
        add_in_home(words, routing, ".gnupg");
    g_autofree char *sockets = g_strdup_printf("/run/user/%u/gnupg", user);
    add(words, routing, sockets);
}

static void add_for_route(struct buf *words, const struct routing *routing, const struct options *options,
                          unsigned user) {
    if (options->table && route_table_is_elsewhere(options->table)) {
        g_autofree char *folder = g_strndup(options->table, strcspn(options->table, "{"));
        if (strchr(options->table, '{'))
            *(char *)path_name(folder) = 0;
        add(words, routing, folder);
    }
    add(words, routing, options->bad_records_path);
    for (guint i = 0; i < options->worker_writes->len; i++)
        add(words, routing, options->worker_writes->pdata[i]);
    if (options->decode && strstr(options->decode, "gpg"))
        add_for_gpg(words, routing, options->decode, user);
}

const char *worker_folders(const struct routing *routing, unsigned user) {
    if (!routing->config->common->confine_worker)
        return NULL;
    AUTO_BUF words = {0};
    add(&words, routing, routing->setup.destination);
    for (size_t i = 0; i < routing->route_count; i++)
        add_for_route(&words, routing, routing->routes[i].options, user);
    /* For a profile's credential_process that is the AWS CLI. */
    add_in_home(&words, routing, ".aws/cli");
    add_in_home(&words, routing, ".aws/sso");
    return g_intern_string(buf_text(&words));
}
