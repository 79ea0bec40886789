#include "ingest/delta/manifest/manifest.h"

#include "ingest/delta/types/json_members.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#define MAGIC "landfs-manifest"
enum { FORMAT_VERSION = 4, OLDEST_FORMAT = 3, HEX_DIGITS = 16, USUAL_ENTRY_SIZE = 384 };
/* The magic word, the format, then the checksum and the length of the rest. */
enum { PREFACE_SIZE = sizeof MAGIC + 2 + 2 * (HEX_DIGITS + 1) };

static const char *const action_names[] = {
    [OUTCOME_LOADED] = "loaded",   [OUTCOME_APPENDED] = "appended", [OUTCOME_DUPLICATE] = "duplicate",
    [OUTCOME_REMOVED] = "removed", [OUTCOME_ADOPTED] = "adopted",
};

/* Every put_ function ends its cell with a tab. They avoid printf, since a batch can have 100,000 entries. */
static void put_number(struct buf *out, int64_t number) {
    uint8_t text[24], *start = text + sizeof text;
    *--start = '\t';
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do
        *--start = '0' + rest % 10;
    while (rest /= 10);
    if (number < 0)
        *--start = '-';
    buf_append(out, start, text + sizeof text - start);
}

static void write_hex(uint8_t *to, uint64_t value, int digits) {
    for (int i = digits; i-- > 0; value >>= 4)
        to[i] = "0123456789abcdef"[value & 15];
}

static void put_hash(struct buf *out, struct content_hash hash) {
    uint8_t text[2 * HEX_DIGITS + 1] = {[2 * HEX_DIGITS] = '\t'};
    write_hex(text, hash.high, HEX_DIGITS);
    write_hex(text + HEX_DIGITS, hash.low, HEX_DIGITS);
    buf_append(out, text, sizeof text);
}

/* `-` is NULL, and `=` is the text of the cell `above`. */
static void put_text(struct buf *out, const char *text, const char *above) {
    if (!text || (above && g_str_equal(text, above))) {
        buf_append(out, text ? "=\t" : "-\t", 2);
        return;
    }
    size_t len = strlen(text);
    bool reserved = len == 1 && (*text == '-' || *text == '=');
    uint8_t *to = buf_reserve(out, 3 * len + 1);
    for (size_t i = 0; i < len; i++) {
        uint8_t byte = text[i];
        if (G_LIKELY(byte >= ' ' && byte != '%' && !reserved)) {
            *to++ = byte;
        } else {
            *to = '%';
            write_hex(to + 1, byte, 2);
            to += 3;
        }
    }
    *to++ = '\t';
    out->len = to - out->data;
}

static void end_line(struct buf *out) {
    out->data[out->len - 1] = '\n';
}

static void put_entry(struct buf *out, const struct outcome *entry, const struct outcome *above) {
    g_assert((size_t)entry->kind < G_N_ELEMENTS(action_names));
    put_text(out, action_names[entry->kind], NULL);
    put_text(out, entry->id, NULL);
    put_text(out, entry->path, NULL);
    put_number(out, entry->offset);
    put_number(out, entry->mark.size);
    put_hash(out, entry->mark.hash);
    put_number(out, entry->modified);
    put_number(out, entry->file_key);
    put_number(out, entry->continues);
    put_number(out, entry->rows);
    put_number(out, entry->rescued_rows);
    put_number(out, entry->corrupt_rows);
    put_number(out, entry->dropped_rows);
    put_number(out, entry->mark.next_row_index);
    put_number(out, entry->keep_source);
    put_text(out, entry->mark.header, above->mark.header);
    put_text(out, entry->dialect, above->dialect);
    put_text(out, entry->rescued_columns, above->rescued_columns);
    put_text(out, entry->reason, above->reason);
    put_number(out, entry->mark.open_ended);
    put_number(out, entry->waives_line_end);
    put_number(out, entry->effect);
    put_number(out, entry->alias);
    put_text(out, entry->mark.sample, NULL);
    if (entry->mark.content_size == entry->mark.size && hashes_equal(entry->mark.content_hash, entry->mark.hash)) {
        put_text(out, NULL, NULL);
        put_text(out, NULL, NULL);
    } else {
        put_number(out, entry->mark.content_size);
        put_hash(out, entry->mark.content_hash);
    }
    for (size_t i = 0; i < entry->expectation_count; i++) {
        put_text(out, entry->expectations[i].name, NULL);
        put_number(out, entry->expectations[i].passed);
        put_number(out, entry->expectations[i].failed);
    }
    end_line(out);
}

static void write_preface(char preface[static PREFACE_SIZE + 1], int format, struct span content) {
    uint64_t seed = format; /* so that the checksum covers the format too */
    snprintf(preface, PREFACE_SIZE + 1, MAGIC "\t%d\t%016" PRIx64 "\t%016zx\n", format,
             (uint64_t)XXH3_64bits_withSeed(content.data, content.len, seed), content.len);
}

void manifest_encode(const struct manifest *manifest, const struct outcome *entries, size_t count, struct buf *out) {
    size_t start = out->len;
    buf_reserve(out, PREFACE_SIZE + USUAL_ENTRY_SIZE * count);
    out->len += PREFACE_SIZE;
    put_number(out, manifest->batch);
    put_number(out, manifest->previous);
    put_number(out, manifest->follows);
    put_number(out, manifest->version);
    put_number(out, manifest->time);
    put_text(out, manifest->source, NULL);
    end_line(out);
    for (size_t i = 0; i < count; i++)
        put_entry(out, &entries[i], i ? &entries[i - 1] : &(struct outcome){0});
    char preface[PREFACE_SIZE + 1];
    write_preface(preface, FORMAT_VERSION,
                  (struct span){out->data + start + PREFACE_SIZE, out->len - start - PREFACE_SIZE});
    memcpy(out->data + start, preface, PREFACE_SIZE);
}

/* One line, copied so that its cells can be cut and decoded in place. */
struct cells {
    char *next; /* NULL after the last */
    bool broken;
};

static struct cells take_line(struct span *bytes, struct arena *arena) {
    const uint8_t *end = bytes->len ? memchr(bytes->data, '\n', bytes->len) : NULL;
    if (!end)
        return (struct cells){.broken = true};
    size_t len = end - bytes->data;
    char *line = memcpy(arena_bytes(arena, len + 1), bytes->data, len);
    line[len] = 0;
    *bytes = (struct span){end + 1, bytes->len - len - 1};
    return (struct cells){.next = line};
}

static char *take_cell(struct cells *cells) {
    static char nothing[1];
    cells->broken |= !cells->next;
    return cells->next ? strsep(&cells->next, "\t") : nothing;
}

static int64_t take_number(struct cells *cells) {
    int64_t number = 0;
    cells->broken |= !g_ascii_string_to_signed(take_cell(cells), 10, INT64_MIN, INT64_MAX, &number, NULL);
    return number;
}

static uint64_t read_hex(const char *text, int digits, bool *broken) {
    uint64_t value = 0;
    for (int i = 0; i < digits && !*broken; i++) {
        *broken = !g_ascii_isxdigit(text[i]);
        value = value << 4 | (g_ascii_xdigit_value(text[i]) & 15);
    }
    return value;
}

static struct content_hash take_hash(struct cells *cells) {
    const char *text = take_cell(cells);
    uint64_t high = read_hex(text, HEX_DIGITS, &cells->broken);
    return (struct content_hash){high, cells->broken ? 0 : read_hex(text + HEX_DIGITS, HEX_DIGITS, &cells->broken)};
}

static const char *take_text(struct cells *cells, const char *above) {
    char *text = take_cell(cells);
    if (g_str_equal(text, "-") || g_str_equal(text, "="))
        return *text == '=' ? above : NULL;
    char *to = strchr(text, '%');
    if (!to)
        return text;
    for (const char *from = to; !cells->broken && *from;) {
        bool escaped = *from == '%';
        *to++ = escaped ? (char)read_hex(from + 1, 2, &cells->broken) : *from;
        from += escaped && !cells->broken ? 3 : 1;
    }
    *to = 0;
    return text;
}

static void take_expectations(struct cells *cells, struct outcome *entry, struct arena *arena) {
    size_t tabs = 0;
    for (const char *at = cells->next; at && *at; at++)
        tabs += *at == '\t';
    entry->expectation_count = cells->next ? tabs / 3 + 1 : 0;
    if (entry->expectation_count)
        entry->expectations = arena_alloc(arena, entry->expectation_count * sizeof *entry->expectations);
    for (size_t i = 0; i < entry->expectation_count; i++) {
        entry->expectations[i].name = take_text(cells, NULL);
        entry->expectations[i].passed = take_number(cells);
        entry->expectations[i].failed = take_number(cells);
        cells->broken |= !entry->expectations[i].name;
    }
}

static void take_content(struct cells *cells, struct outcome *entry) {
    entry->mark.open_ended = take_number(cells);
    entry->waives_line_end = take_number(cells);
    int64_t effect = take_number(cells);
    cells->broken |= effect < EFFECT_ADDS || effect > EFFECT_REPLACES_ALL;
    entry->effect = cells->broken ? EFFECT_ADDS : (enum load_effect)effect;
    entry->alias = take_number(cells);
    entry->mark.sample = take_text(cells, NULL);
    if (cells->next && g_str_has_prefix(cells->next, "-\t-")) {
        take_cell(cells);
        take_cell(cells);
        return;
    }
    entry->mark.content_size = take_number(cells);
    entry->mark.content_hash = take_hash(cells);
}

static bool take_entry(struct cells cells, int format, struct outcome *entry, const struct outcome *above,
                       struct arena *arena) {
    const char *action = take_cell(&cells);
    while ((size_t)entry->kind < G_N_ELEMENTS(action_names) && !g_str_equal(action, action_names[entry->kind]))
        entry->kind++;
    entry->id = take_text(&cells, NULL);
    entry->path = take_text(&cells, NULL);
    entry->offset = take_number(&cells);
    entry->mark.size = take_number(&cells);
    entry->mark.hash = take_hash(&cells);
    entry->modified = take_number(&cells);
    entry->file_key = take_number(&cells);
    entry->continues = take_number(&cells);
    entry->rows = take_number(&cells);
    entry->rescued_rows = take_number(&cells);
    entry->corrupt_rows = take_number(&cells);
    entry->dropped_rows = take_number(&cells);
    entry->mark.next_row_index = take_number(&cells);
    entry->keep_source = take_number(&cells);
    entry->mark.header = take_text(&cells, above->mark.header);
    entry->dialect = take_text(&cells, above->dialect);
    entry->rescued_columns = take_text(&cells, above->rescued_columns);
    entry->reason = take_text(&cells, above->reason);
    entry->mark.content_size = entry->mark.size;
    entry->mark.content_hash = entry->mark.hash;
    if (format > OLDEST_FORMAT)
        take_content(&cells, entry);
    take_expectations(&cells, entry, arena);
    return !cells.broken && entry->id && (size_t)entry->kind < G_N_ELEMENTS(action_names);
}

int manifest_parse(struct span *bytes, struct manifest *manifest, struct arena *arena, struct error *err) {
    struct span rest = *bytes;
    struct cells preface = take_line(&rest, arena);
    bool is_manifest = g_str_equal(take_cell(&preface), MAGIC);
    int64_t format = take_number(&preface);
    if (is_manifest && format > FORMAT_VERSION)
        return error_set(err, -EOPNOTSUPP,
                         "it is of manifest format %" PRId64 ", and this landfs reads up to format %d; upgrade landfs",
                         format, FORMAT_VERSION);
    take_cell(&preface);
    struct span content = {rest.data, read_hex(take_cell(&preface), HEX_DIGITS, &preface.broken)};
    if (preface.broken || content.len > rest.len || bytes->len - rest.len != PREFACE_SIZE)
        return error_set(err, ERR_DAMAGED, "it is cut short, or is no manifest");
    char expected[PREFACE_SIZE + 1];
    manifest->format = (int)CLAMP(format, OLDEST_FORMAT, FORMAT_VERSION);
    write_preface(expected, manifest->format, content);
    if (memcmp(expected, bytes->data, PREFACE_SIZE) != 0)
        return error_set(err, ERR_DAMAGED, "it does not match its checksum");
    manifest->bytes = (struct span){bytes->data, PREFACE_SIZE + content.len};
    *bytes = (struct span){rest.data + content.len, rest.len - content.len};
    struct cells cells = take_line(&content, arena);
    manifest->batch = take_number(&cells);
    manifest->previous = take_number(&cells);
    manifest->follows = take_number(&cells);
    manifest->version = take_number(&cells);
    manifest->time = take_number(&cells);
    manifest->source = take_text(&cells, NULL);
    manifest->entries = content;
    if (cells.broken || manifest->follows < 0 || manifest->follows > manifest->previous ||
        manifest->previous >= manifest->batch || manifest->version < 0)
        return error_set(err, ERR_DAMAGED, "its first line makes no sense");
    return 0;
}

int manifest_entries(const struct manifest *manifest, struct outcome **entries, size_t *count, struct arena *arena,
                     struct error *err) {
    struct span rest = manifest->entries;
    *count = 0;
    for (size_t i = 0; i < rest.len; i++)
        *count += rest.data[i] == '\n';
    struct outcome *all = *entries = arena_alloc(arena, (*count + 1) * sizeof *all);
    for (size_t i = 0; i < *count; i++) {
        all[i] = (struct outcome){.batch = manifest->batch, .table_version = -1, .commit_time = manifest->time};
        if (!take_entry(take_line(&rest, arena), manifest->format, &all[i], i ? &all[i - 1] : &(struct outcome){0},
                        arena))
            return error_set(err, ERR_DAMAGED, "entry %zu of the manifest of batch %" PRId64 " makes no sense", i + 1,
                             manifest->batch);
    }
    return 0;
}
