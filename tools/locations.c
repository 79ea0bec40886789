#include "tools/locations.h"

#include "ingest/remote/catalog.h"
#include "ingest/store/cloud/bucket.h"

#include <unistd.h>

static int resolve_table(const struct options *options, char **operand, struct error *err) {
    if (!is_catalog_name(*operand) || access(*operand, F_OK) == 0)
        return 0;
    if (!options->catalog)
        return catalog_refuse_name(*operand, err);
    g_autofree char *location = NULL;
    TRY(catalog_locate(options, *operand, &location, err));
    *operand = (char *)g_intern_string(location);
    return 0;
}

int locations_resolve(struct invocation *call, struct error *err) {
    g_auto(GStrv) names = g_strsplit(call->verb->operands, " ", 0);
    for (size_t i = 0; i < call->operand_count && names[i] && !g_str_equal(names[i], "--"); i++) {
        /* An object's name may hold any character. */
        if (!g_str_has_prefix(names[i], "FILE"))
            TRY(bucket_check_location(call->operands[i], err));
        if (g_str_has_suffix(names[i], "TABLE"))
            TRY(resolve_table(call->config->common, &call->operands[i], err));
    }
    return 0;
}
