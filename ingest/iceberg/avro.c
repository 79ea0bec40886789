#include "ingest/iceberg/avro.h"

#include "ingest/columnar/magic.h"

/* Avro's readers look for the marker only to start in the middle of a file, which Iceberg's never do. */
#define SYNC_MARKER \
    "\x8c"          \
    "landfs.iceberg\xf5"

bool avro_take_long(struct span *in, int64_t *value) {
    uint64_t bits = 0;
    bool whole = varint_take(in, &bits);
    *value = unzigzag(bits);
    return whole;
}

bool avro_take_bytes(struct span *in, struct span *bytes) {
    int64_t len;
    return avro_take_long(in, &len) && span_take(in, (uint64_t)len, bytes);
}

static void put_property(struct buf *file, const char *name, const char *value) {
    avro_put_bytes(file, span_of(name));
    avro_put_bytes(file, span_of(value));
}

void avro_begin_file(struct buf *file, const char *schema, const char *const *properties) {
    buf_append_text(file, AVRO_MAGIC);
    avro_put_long(file, 2 + g_strv_length((char **)properties) / 2);
    put_property(file, "avro.schema", schema);
    put_property(file, "avro.codec", "null");
    for (; *properties; properties += 2)
        put_property(file, properties[0], properties[1]);
    avro_put_long(file, 0);
    buf_append_text(file, SYNC_MARKER);
}

void avro_add_record(struct buf *file, struct span record) {
    avro_put_long(file, 1);
    avro_put_bytes(file, record);
    buf_append_text(file, SYNC_MARKER);
}

static bool take_literal(struct span *in, const char *text) {
    struct span found;
    return span_take(in, strlen(text), &found) && span_equal(found, span_of(text));
}

bool avro_split_file(struct span file, GArray *records) {
    int64_t count;
    struct span name, bytes;
    if (!take_literal(&file, AVRO_MAGIC) || !avro_take_long(&file, &count))
        return false;
    for (; count > 0; count--)
        if (!avro_take_bytes(&file, &name) || !avro_take_bytes(&file, &bytes))
            return false;
    if (!avro_take_long(&file, &count) || count != 0 || !take_literal(&file, SYNC_MARKER))
        return false;
    while (file.len > 0) {
        if (!avro_take_long(&file, &count) || count != 1 || !avro_take_bytes(&file, &bytes) ||
            !take_literal(&file, SYNC_MARKER))
            return false;
        g_array_append_val(records, bytes);
    }
    return true;
}
