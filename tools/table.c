#include "tools/table.h"

int table_open(const char *location, const struct options *options, struct delta_table **table, struct error *err) {
    TRY(delta_open(location, options, table, err));
    TRY(delta_refresh(*table, err));
    if (!delta_schema(*table))
        return error_set(err, -ENOENT, "there is no Delta table at %s; a table is made when its first rows load",
                         location);
    return 0;
}
