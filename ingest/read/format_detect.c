#include "ingest/read/format_detect.h"

#include "base/endings.h"
#include "ingest/columnar/magic.h"

static const struct {
    const char *extension;
    enum name_kind kind;
    enum format format;
} extensions[] = {
    {"csv", NAME_OF_FORMAT, FORMAT_CSV},      {"json", NAME_OF_FORMAT, FORMAT_JSON},
    {"tsv", NAME_OF_FORMAT, FORMAT_CSV},      {"tab", NAME_OF_FORMAT, FORMAT_CSV},
    {"psv", NAME_OF_FORMAT, FORMAT_CSV},      {"jsonl", NAME_OF_FORMAT, FORMAT_JSON},
    {"ndjson", NAME_OF_FORMAT, FORMAT_JSON},  {"parquet", NAME_OF_FORMAT, FORMAT_PARQUET},
    {"parq", NAME_OF_FORMAT, FORMAT_PARQUET}, {"avro", NAME_OF_FORMAT, FORMAT_AVRO},
    {"orc", NAME_OF_FORMAT, FORMAT_ORC},      {"xml", NAME_OF_FORMAT, FORMAT_XML},
    {"xlsx", NAME_OF_FORMAT, FORMAT_EXCEL},   {"xlsm", NAME_OF_FORMAT, FORMAT_EXCEL},
    {"xls", NAME_OF_FORMAT, FORMAT_EXCEL},    {"txt", NAME_OF_TEXT, FORMAT_AUTO},
    {"dat", NAME_OF_TEXT, FORMAT_AUTO},       {"log", NAME_OF_TEXT, FORMAT_AUTO},
    {"zip", NAME_OF_ZIP, FORMAT_AUTO},        {"xlsb", NAME_OF_FORMAT, FORMAT_EXCEL},
    {"ods", NAME_OF_FORMAT, FORMAT_EXCEL},
};

struct name_clues format_clues(const char *path, bool decoded) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    struct name_clues clues = {.kind = NAME_BARE};
    for (const char *end = name + strlen(name), *dot; (dot = memrchr(name, '.', (size_t)(end - name))); end = dot) {
        char extension[16];
        size_t len = (size_t)(end - dot - 1), letters = strcspn(dot + 1, "-_.");
        if (strspn(dot + 1, "0123456789-_") == len)
            continue;
        /* logrotate writes app.log-20270102. */
        if (strspn(dot + 1 + letters, "0123456789-_") == len - letters)
            len = letters;
        g_strlcpy(extension, dot + 1, MIN(len + 1, sizeof extension));
        for (size_t i = 0; i < G_N_ELEMENTS(extensions); i++)
            if (g_ascii_strcasecmp(extension, extensions[i].extension) == 0)
                return (struct name_clues){extensions[i].kind, extensions[i].format, clues.codec};
        const struct stream_codec *codec = codec_of_extension(extension);
        if (codec)
            clues.codec = codec;
        else if (decoded)
            decoded = false;
        else if (packing_of_extension(extension, strlen(extension)) == PACKING_TAR)
            return (struct name_clues){.kind = NAME_OF_TAR, .codec = clues.codec};
        else
            return (struct name_clues){.codec = clues.codec};
    }
    return clues;
}

static bool starts_as(struct span bytes, const char *text) {
    return bytes.len >= strlen(text) && memcmp(bytes.data, text, strlen(text)) == 0;
}

bool looks_like_text(struct span start) {
    for (size_t i = 0; i < start.len; i++)
        if (start.data[i] < ' ' && !g_ascii_isspace(start.data[i]))
            return starts_as(start, "\xff\xfe") || starts_as(start, "\xfe\xff");
    return true;
}

enum format format_of_magic(struct span start) {
    if (starts_as(start, AVRO_MAGIC))
        return FORMAT_AVRO;
    /* Text may start with the same letters, but not with a control character soon after. */
    bool binary = !looks_like_text((struct span){start.data, MIN(start.len, 64)});
    if (binary && starts_as(start, PARQUET_MAGIC))
        return FORMAT_PARQUET;
    return binary && starts_as(start, ORC_MAGIC) ? FORMAT_ORC : FORMAT_AUTO;
}

static struct span after_space(struct span text, size_t skip) {
    while (skip < text.len && g_ascii_isspace(text.data[skip]))
        skip++;
    return (struct span){text.data + skip, text.len - skip};
}

enum format format_of_markup(struct span text) {
    text = after_space(text, 0);
    if (starts_as(text, "<?xml"))
        return FORMAT_XML;
    if (text.len > 1 && text.data[0] == '<' && g_ascii_isalpha(text.data[1]) && memmem(text.data, text.len, "</", 2))
        return FORMAT_XML;
    if (starts_as(text, "["))
        text = after_space(text, 1);
    if (!starts_as(text, "{"))
        return FORMAT_AUTO;
    text = after_space(text, 1);
    return starts_as(text, "\"") || starts_as(text, "}") ? FORMAT_JSON : FORMAT_AUTO;
}
