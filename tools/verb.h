/* The verbs of the landfs command. Each is data, which drives parsing, help, the man pages and the completions. */
#pragma once

#include "base/config.h"

/* A verb returns one of these, or an error, which main() prints and turns into EXIT_USAGE (ERR_SETTING),
 * EXIT_TIMED_OUT (-ETIME) or EXIT_ERROR. `run` may return any status of its job. */
enum exit_status { EXIT_DONE, EXIT_ERROR, EXIT_USAGE, EXIT_ATTENTION, EXIT_TIMED_OUT };

enum flag {
    FLAG_OPTION,
    FLAG_CONFIG,
    FLAG_STATE,
    FLAG_JSON,
    FLAG_DRY_RUN,
    FLAG_FOREGROUND,
    FLAG_FORCE,
    FLAG_IF_DEAD,
    FLAG_WATCH,
    FLAG_TIMEOUT,
    FLAG_BY_DAY,
    FLAG_CHECK,
    FLAG_IN,
    FLAG_TABLE,
    FLAG_SINCE,
    FLAG_LAST,
    FLAG_ROWS,
    FLAG_SCHEMA,
    FLAG_SOURCE,
    FLAG_FROM,
    FLAG_BEFORE,
    FLAG_WHERE,
    FLAG_RESTORE_DELETED,
    FLAG_COUNT
};

struct flag_row {
    const char *name;
    char letter;       /* or 0 */
    const char *value; /* what follows it, such as "DIR"; NULL for a switch */
    const char *help;
};
extern const struct flag_row flag_table[FLAG_COUNT];

#define TAKES(flag) (1U << (flag))
#define TAKES_SETTINGS (TAKES(FLAG_OPTION) | TAKES(FLAG_CONFIG))
#define TAKES_COMMON (TAKES_SETTINGS | TAKES(FLAG_STATE) | TAKES(FLAG_JSON))

struct invocation {
    const struct verb *verb;
    size_t operand_count;
    char **operands;               /* NULL-terminated; what follows `--` is among them */
    const char *flags[FLAG_COUNT]; /* each flag's last value, "" for a switch; NULL if it was not given */
    const char *const *overrides;  /* NULL-terminated: every -o, then --state as checkpointLocation */
    const char *config_file;       /* -c as an absolute path, or NULL; with `overrides`, for config_read on SIGHUP */
    struct config *config;         /* read from those two */
};

struct example {
    const char *command, *purpose;
};

enum { ANY_NUMBER = 1 << 30, MAX_EXAMPLES = 4 };

struct verb {
    const char *name;
    const char *operands; /* for the usage line: "DIR BRONZE" */
    size_t least_operands, most_operands;
    unsigned flags;
    const char *summary;     /* one line, with no full stop; NULL hides the verb */
    const char *description; /* paragraphs, separated by a line break; help wraps them */
    struct example examples[MAX_EXAMPLES];
    int (*run)(const struct invocation *call, struct error *err);
};

/* In the order of the help; NULL-terminated. Each verb's file defines its `const struct verb NAME_verb`. */
extern const struct verb *const verb_table[];

/* --timeout, or -1 without it. */
MUST_CHECK int verb_timeout(const struct invocation *call, int64_t *timeout, struct error *err);
/* ERR_SETTING unless the reader and schema options of every section can work. */
MUST_CHECK int verb_check_config(const struct config *config, struct error *err);
