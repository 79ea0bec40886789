#include "tools/table.h"

int table_open(const char *location, const struct options *options, struct delta_table **table, struct error *err) {
    TRY(delta_open(location, options, table, err));
    TRY(delta_refresh(*table, err));
    return delta_check_schema(*table, err);
}
