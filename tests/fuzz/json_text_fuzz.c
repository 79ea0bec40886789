/* The two JSON parsers agree, a variant reads back as JSON, and no bytes upset the reader of variants. */
#include "ingest/json/repair.h"
#include "ingest/json/variant.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_variant(struct json_value value, struct arena *arena) {
    static struct variant_encoder *encoder;
    encoder = encoder ? encoder : variant_encoder_new();
    struct span metadata, bytes;
    AUTO_BUF text = {0};
    if (variant_encode(encoder, value, arena, &metadata, &bytes))
        g_assert(variant_to_json(metadata, bytes, &text) && json_parse(buf_span(&text), JSON_DEEPEST, arena, &value));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct options *options;
    if (!options) {
        options = options_new();
        options->allow_single_quotes = options->allow_non_numeric_numbers = false;
        options->max_number_length = -1;
    }
    AUTO_ARENA arena = {0};
    AUTO_BUF out = {0};
    struct span text = arena_copy(&arena, (struct span){data, size});
    struct json_finding found = json_repair(text, options, &out);
    bool unchanged = out.len == (size_t)(found.at - text.data) + 1;
    bool sound = found.verdict == JSON_SOUND && unchanged &&
                 json_scan_space(found.at, text.data + size) == text.data + size &&
                 g_utf8_validate_len((const char *)data, size, NULL);
    struct json_value value;
    g_assert(json_parse(text, (size_t)options->max_nesting_depth, &arena, &value) == sound);
    if (sound)
        check_variant(value, &arena);
    size_t half = size > 0 ? data[size - 1] % size : 0;
    variant_to_json((struct span){data, half}, (struct span){data + half, size - half}, &out);
    return 0;
}
