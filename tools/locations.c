#include "tools/locations.h"

#include "base/io.h"
#include "ingest/remote/catalog.h"
#include "ingest/store/bucket/bucket.h"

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
    for (size_t i = 0; i < call->operand_count && !g_str_equal(call->verb->name, "run"); i++) {
        /* An object's name may hold a question mark, but one before an `=` starts a signature. */
        g_autofree char *location = g_strdup(call->operands[i]);
        char *query = strchr(location, '?');
        if (query && !strchr(query, '=') && g_str_has_prefix(call->verb->operands, "FILE"))
            *query = 0;
        TRY(bucket_check_location(location, err));
    }
    g_auto(GStrv) names = g_strsplit(call->verb->operands, " ", 0);
    for (size_t i = 0; i < call->operand_count && names[i]; i++) {
        if (g_str_has_suffix(names[i], "TABLE"))
            TRY(resolve_table(call->config->common, &call->operands[i], err));
    }
    if (g_str_equal(call->verb->name, "mount") && is_url(call->operands[0]))
        return error_set(err, ERR_SETTING, "%s cannot be mounted over; use `landfs load --watch`", call->operands[0]);
    return 0;
}
