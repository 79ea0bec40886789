/* What a configuration says of a path: whether it is data, a marker or ignored, and which table it feeds.
 * Nothing here looks at a file or at the ledger. */
#pragma once

#include "base/arena.h"
#include "base/config.h"

enum { TRIGGER_DEFAULT = -1, TRIGGER_MANUAL = -2 };

/* A section, or the common options, compiled. */
struct route {
    const char *section; /* "" for the common options */
    const struct options *options;
    GRegex *path, *name_filter, *hidden, *marker_pattern;
    GPtrArray *ignore, *accept; /* GRegex, one for each entry of the option */
    GPtrArray *containers;      /* GRegex: each start of `path` that spells out the name of a file */
    int64_t modified_after, modified_before;
    int64_t trigger;   /* a duration, or TRIGGER_* */
    int64_t retention; /* before clean-up */
    char *archive;     /* absolute; NULL unless files are moved */
};

struct routing_setup {
    const char *source, *destination; /* absolute, or a URL */
    const char *working_directory;    /* for relative paths in options */
    bool one_table;                   /* `destination` is the table, not BRONZE */
};

struct routing {
    struct routing_setup setup;
    struct config *config;
    size_t route_count;
    struct route *routes;    /* the sections in order, then the common options */
    bool selective;          /* some route has a `path` */
    bool tails, has_markers; /* some route has `tail`; `marker` */
};

/* Fails with ERR_SETTING. The setup's strings must outlive the rules. */
MUST_CHECK int routing_compile(const struct routing_setup *setup, struct config *config, struct routing **routing,
                               struct error *err);
void routing_free(struct routing *routing);
/* The common options' route, if there is no such section any more. */
const struct route *routing_section(const struct routing *routing, const char *section);

struct decision {
    const struct route *route;    /* the owner, or the common options' if there is none */
    const struct route *splitter; /* the first that may take a part of it, or NULL */
    bool is_marker;
    const char *ignored; /* the reason, or NULL */
};

struct decision routing_decide(const struct routing *routing, const char *path, struct arena *arena);
/* The same for a file that is not to be split, and for a part. */
struct decision routing_decide_whole(const struct routing *routing, const char *path, struct arena *arena);
/* Whether this part has a section other than that of its whole file. */
bool routing_takes_part(const struct routing *routing, const char *path, const char *part, struct arena *arena);
/* The file that a path would be a part of; or the path itself. */
const char *routing_container_of(const struct routing *routing, const char *path, struct arena *arena);
/* The reason for ignoring a file of this age, or NULL. */
const char *route_ignores_time(const struct route *route, int64_t modified);

struct destination {
    const char *name, *location;
    bool automatic; /* named by a producer's folder */
    /* For a name that joins several captures, what tells apart the folders that give it; otherwise NULL. */
    const char *captures;
};

/* Whether producers' folders name its tables. */
bool route_names_tables(const struct routing *routing, const struct route *route);
/* Whether a value of the option `table` is a path or a URL, and not a name under BRONZE. */
bool route_table_is_elsewhere(const char *table);
MUST_CHECK int routing_destination(const struct routing *routing, const struct route *route, const char *path,
                                   struct destination *destination, struct arena *arena, struct error *err);

/* The path of the marker that a file waits for. The route must have `marker` set. */
const char *route_marker_for(const struct route *route, const char *path, struct arena *arena);
/* If `path` is named like this route's markers: what the paths of the files that it may serve start with. Else NULL. */
const char *route_marker_serves(const struct route *route, const char *path, struct arena *arena);

/* Whether every route ignores what is in this folder, whose path ends in a slash. */
bool routing_ignore_folder(const struct routing *routing, const char *folder, struct arena *arena);
