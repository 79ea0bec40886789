#include "tools/verb.h"

const struct flag_row flag_table[FLAG_COUNT] = {
    [FLAG_OPTION] = {"option", 'o', "KEY=VALUE", "Set an option; may be repeated. `landfs help options` lists them"},
    [FLAG_CONFIG] = {"config", 'c', "FILE", "Read options from this INI file"},
    [FLAG_STATE] = {"state", 0, "DIR", "Where the ledger is kept (the option checkpointLocation)"},
    [FLAG_JSON] = {"json", 0, NULL, "Print one JSON object per line"},
    [FLAG_DRY_RUN] = {"dry-run", 0, NULL, "Say what would be done, and change nothing"},
    [FLAG_FOREGROUND] = {"foreground", 'f', NULL, "Stay attached, and log to standard error"},
    [FLAG_FORCE] = {"force", 0, NULL, "Detach even while programs are using the mount"},
    [FLAG_WATCH] = {"watch", 'w', NULL, "Keep going until interrupted"},
    [FLAG_TIMEOUT] = {"timeout", 0, "DURATION", "Give up after this long, with exit status 4"},
    [FLAG_BY_DAY] = {"by-day", 0, NULL, "Show each table's last 14 days"},
    [FLAG_CHECK] = {"check", 0, NULL, "Print one line; exit 0 if all is well, 3 if not, 1 if landfs is not running"},
    [FLAG_IN] = {"in", 0, "STATE", "Only deliveries in this state, or these, separated by commas"},
    [FLAG_TABLE] = {"table", 0, "NAME", "Only this table"},
    [FLAG_SINCE] = {"since", 0, "TIME", "Only since this time (2027-01-02 03:04) or for this long (2h)"},
    [FLAG_LAST] = {"last", 'n', "COUNT", "Only the latest so many"},
    [FLAG_ROWS] = {"rows", 'n', "ROWS", "How many rows to print"},
    [FLAG_SCHEMA] = {"schema", 0, NULL, "Print the schema instead of rows"},
    [FLAG_SOURCE] = {"source", 0, "DIR", "The mount or source that the files belong to, where a name does not tell"},
    [FLAG_FROM] = {"from", 0, "CSV", "The files in the `path` column of this export of cloud_files_state"},
    [FLAG_BEFORE] = {"before", 0, "TIME", "The files last modified before this time"},
};
