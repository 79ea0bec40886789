#include "ingest/delta/log/properties.h"

#include "base/units.h"
#include "ingest/delta/log/row_order.h"

#define CHECKPOINT_INTERVAL "delta.checkpointInterval"
#define INDEXED_COLUMNS "delta.dataSkippingNumIndexedCols"
#define TARGET_FILE_SIZE "delta.targetFileSize"
#define FILE_RETENTION "delta.deletedFileRetentionDuration"
#define LOG_RETENTION "delta.logRetentionDuration"
#define LOG_CLEANUP "delta.enableExpiredLogCleanup"

static const int64_t FOR_EVER = INT64_MAX / 4;

const char *property_text(const struct snapshot *snapshot, const char *name) {
    return snapshot->metadata.properties ? g_hash_table_lookup(snapshot->metadata.properties, name) : NULL;
}

bool property_is_true(const struct snapshot *snapshot, const char *name) {
    const char *text = property_text(snapshot, name);
    return text && g_ascii_strcasecmp(text, "true") == 0;
}

int64_t property_integer(const struct snapshot *snapshot, const char *name, int64_t least, int64_t fallback) {
    const char *text = property_text(snapshot, name);
    int64_t value;
    return text && g_ascii_string_to_signed(text, 10, least, INT32_MAX, &value, NULL) ? value : fallback;
}

int64_t property_checkpoint_interval(const struct snapshot *snapshot) {
    return property_integer(snapshot, CHECKPOINT_INTERVAL, 1, 50);
}

int64_t property_indexed_columns(const struct snapshot *snapshot) {
    int64_t count = property_integer(snapshot, INDEXED_COLUMNS, -1, 32);
    /* A clustered table needs them for its clustering columns, wherever those are. */
    return count < 0 || g_hash_table_contains(snapshot->domains, "delta.clustering") ||
                   property_text(snapshot, "delta.dataSkippingStatsColumns")
               ? INT64_MAX
               : count;
}

int64_t property_target_file_size(const struct snapshot *snapshot) {
    const char *text = property_text(snapshot, TARGET_FILE_SIZE);
    struct error ignored;
    int64_t size;
    return text && parse_size(text, &size, &ignored) == 0 && size > 0 ? size : 128 << 20;
}

static int64_t retention(const struct snapshot *snapshot, const char *name, int64_t days) {
    const char *text = property_text(snapshot, name);
    struct error ignored;
    int64_t duration;
    if (!text)
        return days * G_TIME_SPAN_DAY;
    return parse_duration(text, &duration, &ignored) == 0 && duration >= 0 ? MIN(duration, FOR_EVER) : FOR_EVER;
}

int64_t property_file_retention(const struct snapshot *snapshot) {
    return retention(snapshot, FILE_RETENTION, 7);
}

int64_t property_log_retention(const struct snapshot *snapshot) {
    if (property_text(snapshot, LOG_CLEANUP) && !property_is_true(snapshot, LOG_CLEANUP))
        return FOR_EVER;
    return retention(snapshot, LOG_RETENTION, 30);
}

/* Other engines fail on a value that is not in Delta's own spelling. */
static int check_property(const struct named_value *property, struct error *err) {
    static const char interval[] = "^interval [0-9]{1,6} (second|minute|hour|day|week)s?$";
    static const struct {
        const char *name, *pattern, *example;
    } known[] = {
        {CHECKPOINT_INTERVAL, "^[1-9][0-9]{0,8}$", "100"},     {INDEXED_COLUMNS, "^(-1|[0-9]{1,9})$", "32"},
        {TARGET_FILE_SIZE, "^[1-9][0-9]{0,11}$", "134217728"}, {FILE_RETENTION, interval, "interval 7 days"},
        {LOG_RETENTION, interval, "interval 30 days"},         {LOG_CLEANUP, "^(true|false)$", "false"},
        {"delta.appendOnly", "^(true|false)$", "true"},
    };
    if (g_ascii_strncasecmp(property->name, "delta.", strlen("delta.")) != 0)
        return 0;
    AUTO_BUF names = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        buf_printf(&names, "%s%s", i ? ", " : "", known[i].name);
        if (!g_str_equal(property->name, known[i].name))
            continue;
        if (g_regex_match_simple(known[i].pattern, property->value, 0, 0))
            return 0;
        return error_set(err, ERR_SETTING, "tableProperty.%s: Delta cannot read \"%s\"; write it like \"%s\"",
                         property->name, property->value, known[i].example);
    }
    return error_set(err, ERR_SETTING, "tableProperty.%s: of Delta's own properties, landfs sets only %s",
                     property->name, buf_text(&names));
}

int delta_check_options(const struct options *options, struct error *err) {
    for (size_t i = 0; i < options->table_properties->len; i++)
        TRY(check_property(options->table_properties->pdata[i], err));
    return row_order_check_options(options, err);
}
