#include "ingest/load/record_sample.h"

#include "ingest/simd/simd.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    SHORT = 16,
    RUN = 256,
    DIGITS = 6,
    COLUMN_DIGITS = 3,
    DIGIT_BITS = 6,
    COLUMN_MASK = (1 << COLUMN_DIGITS * DIGIT_BITS) - 1,
    COLUMNS_MARK = '~',
    FIRST_DIGIT = '0',
    ROWS_AT_ONCE = 256,
    WIDENED_ROWS = 64,
    SIEVE_SIZE = 4096,
    MIN_SHARED = 3
};

/* Nested JSON is kept as its text, which a program that writes it again may indent another way. */
SIMD_INLINE uint64_t hash_without_spaces_at(enum simd_level level, struct span text) {
    uint8_t run[RUN + SIMD_BLOCK];
    uint64_t hash = 0;
    size_t len = 0;
    for (const uint8_t *block = text.data, *end = block + text.len; block < end; block += SIMD_BLOCK) {
        size_t count = MIN(end - block, SIMD_BLOCK);
        if (simd_below(level, block, ' ' + 1) & simd_first_bits(count)) {
            for (size_t i = 0; i < count; i++) {
                run[len] = block[i];
                len += block[i] > ' ';
            }
        } else {
            memcpy(run + len, block, SIMD_BLOCK);
            len += count;
        }
        if (len >= RUN) {
            hash = XXH3_64bits_withSeed(run, RUN, hash);
            memcpy(run, run + RUN, len -= RUN);
        }
    }
    return len ? XXH3_64bits_withSeed(run, len, hash) : hash;
}
SIMD_DISPATCH(static, uint64_t, hash_without_spaces, (struct span text), (text))

/* Most values are short. This reads into their padding, and has no branch on their length. */
static inline uint64_t hash_short(struct span text) {
    static const uint8_t masks[2 * SHORT] = {255, 255, 255, 255, 255, 255, 255, 255,
                                             255, 255, 255, 255, 255, 255, 255, 255};
    uint64_t words[2], kept[2];
    memcpy(words, text.data, sizeof words);
    memcpy(kept, masks + SHORT - text.len, sizeof kept);
    uint128_t product = (uint128_t)(GUINT64_FROM_LE(words[0] & kept[0]) ^ XXH_PRIME64_1) *
                        (GUINT64_FROM_LE(words[1] & kept[1]) ^ XXH_PRIME64_2);
    /* Without a second round, a sum of hashes would follow the sum of the values. */
    uint64_t hash = (uint64_t)product ^ (uint64_t)(product >> 64);
    return (hash ^ hash >> 32) * XXH_PRIME64_3 >> 32;
}

static inline uint64_t hash_text(struct span text, uint8_t tag) {
    if (G_UNLIKELY(tag == TAG_OBJECT || tag == TAG_ARRAY))
        return hash_without_spaces(text);
    return text.len == 0 ? 0 : text.len <= SHORT ? hash_short(text) : XXH3_64bits(text.data, text.len);
}

static uint64_t hash_value(const struct column *column, size_t row) {
    if (column_is_null(column, row))
        return 0;
    size_t slot = column_slot(column, row);
    enum type_kind kind = column->type.kind;
    if (kind == TYPE_TEXT || kind == TYPE_STRING || kind == TYPE_BINARY)
        return hash_text(column->spans[slot], column->tags[slot]);
    if (!type_is_nested(column->type)) {
        size_t size = type_slot_size(column->type);
        return XXH3_64bits((const uint8_t *)column->slots + slot * size, size);
    }
    bool is_list = kind == TYPE_ARRAY || kind == TYPE_MAP;
    size_t end = is_list ? column->offsets[row + 1] : row + 1;
    uint64_t hash = 0;
    for (size_t entry = is_list ? column->offsets[row] : row; entry < end; entry++) {
        hash *= XXH_PRIME64_1;
        for (size_t i = 0; i < column->child_count; i++)
            hash += hash_value(column->children[i], entry);
    }
    return hash;
}

static void add_column(const struct column *column, size_t first, size_t count, uint32_t *hashes) {
    if (column && column->type.kind == TYPE_TEXT && !column->constant) {
        for (size_t i = 0; i < count; i++)
            if (column->tags[first + i] != TAG_NULL)
                hashes[i] += (uint32_t)hash_text(column->spans[first + i], column->tags[first + i]);
        return;
    }
    for (size_t i = 0; i < count; i++)
        hashes[i] += (uint32_t)hash_value(column, first + i);
}

static size_t place_of(const uint32_t *hashes, size_t count, uint32_t hash) {
    size_t place = 0;
    while (place < count && hashes[place] != hash)
        place++;
    return place;
}

/* Adds the columns from `column` on to `hashes`, which then are the records'. */
static void complete_hashes(const struct column_batch *batch, size_t column, size_t first, size_t count,
                            uint32_t *hashes) {
    for (; count > 0 && column < batch->root->child_count; column++)
        add_column(batch->root->children[column], first, count, hashes);
    for (size_t i = 0; batch->corrupt && i < count; i++)
        hashes[i] = hashes[i] ? hashes[i] : (uint32_t)hash_value(batch->corrupt, first + i);
}

/* A sum of the values, so that neither the names nor the order of the columns count, nor those that are empty. */
static void hash_records(const struct column_batch *batch, size_t first, size_t count, uint32_t *hashes) {
    memset(hashes, 0, count * sizeof *hashes);
    complete_hashes(batch, 0, first, count, hashes);
}

/* A column counts only if its first values differ. Others tell little, and their hash would give a value away.
 * `hashes` gets the records' hashes, unless it is NULL. */
static struct column_sample sample_columns(const struct column_batch *batch, size_t first, size_t records,
                                           uint32_t *hashes) {
    struct column_sample sample = {records, .width = MIN(batch->root->child_count, COLUMN_MASK)};
    uint32_t sums[SAMPLE_END] = {0};
    size_t column = 0;
    for (; column < batch->root->child_count && sample.count < SAMPLED_COLUMNS; column++) {
        uint32_t shares[SAMPLE_END] = {0}, hash = 0;
        add_column(batch->root->children[column], first, records, shares);
        size_t distinct = 0;
        for (size_t row = 0; row < records; row++) {
            distinct += distinct < MIN_SHARED && shares[row] && place_of(shares, row, shares[row]) == row;
            hash = hash * XXH_PRIME32_1 + shares[row];
            sums[row] += shares[row];
        }
        if (distinct == MIN_SHARED)
            sample.hashes[sample.count++] = hash & COLUMN_MASK;
    }
    if (hashes)
        complete_hashes(batch, column, first, records, memcpy(hashes, sums, records * sizeof *sums));
    return sample;
}

static void append(struct record_sample *sample, const uint32_t *hashes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (sample->count == SAMPLE_SIZE) {
            memmove(sample->hashes + SAMPLE_END, sample->hashes + SAMPLE_END + 1, (SAMPLE_END - 1) * sizeof *hashes);
            sample->count--;
        }
        sample->hashes[sample->count++] = hashes[i];
    }
}

void record_sample_add(struct record_sample *sample, const struct column_batch *batch, bool may_be_last) {
    uint32_t hashes[SAMPLE_SIZE];
    size_t rows = batch->root->length;
    size_t first = MIN(rows, SAMPLE_END - MIN(sample->count, SAMPLE_END));
    size_t last = may_be_last ? MIN(rows - first, SAMPLE_END) : 0;
    if (sample->count == 0 && first >= MIN_SHARED && batch->root->child_count > 1)
        sample->columns = sample_columns(batch, 0, first, hashes);
    else
        hash_records(batch, 0, first, hashes);
    hash_records(batch, rows - last, last, hashes + first);
    append(sample, hashes, first + last);
}

void record_sample_join(struct record_sample *sample, const struct record_sample *later) {
    if (sample->count == 0)
        sample->columns = later->columns;
    append(sample, later->hashes, later->count);
}

static void write_digits(char **text, uint32_t number, int digits) {
    for (int digit = 0; digit < digits; digit++)
        *(*text)++ = (char)(FIRST_DIGIT + (number >> digit * DIGIT_BITS) % (1 << DIGIT_BITS));
}

static uint32_t read_digits(const char **text, int digits) {
    uint32_t number = 0;
    for (int digit = 0; digit < digits && **text; digit++)
        number |= (uint32_t)(*(*text)++ - FIRST_DIGIT) << digit * DIGIT_BITS;
    return number;
}

void record_sample_write(const struct record_sample *sample, char text[static SAMPLE_TEXT_SIZE]) {
    const struct column_sample *columns = &sample->columns;
    for (size_t i = 0; i < sample->count; i++)
        write_digits(&text, sample->hashes[i], DIGITS);
    if (columns->count > 0) {
        *text++ = COLUMNS_MARK;
        write_digits(&text, columns->records, 1);
        write_digits(&text, columns->width, COLUMN_DIGITS);
    }
    for (size_t i = 0; i < columns->count; i++)
        write_digits(&text, columns->hashes[i], COLUMN_DIGITS);
    *text = 0;
}

struct record_sample record_sample_read(const char *text) {
    struct record_sample sample = {0};
    struct column_sample *columns = &sample.columns;
    while (text && *text && *text != COLUMNS_MARK && sample.count < SAMPLE_SIZE)
        sample.hashes[sample.count++] = read_digits(&text, DIGITS);
    if (!text || *text++ != COLUMNS_MARK)
        return sample;
    uint32_t records = read_digits(&text, 1);
    columns->records = MIN(records, SAMPLE_END);
    columns->width = read_digits(&text, COLUMN_DIGITS);
    while (*text && columns->count < SAMPLED_COLUMNS)
        columns->hashes[columns->count++] = read_digits(&text, COLUMN_DIGITS);
    return sample;
}

bool record_sample_starts_like(const struct record_sample *sample, const struct record_sample *loaded,
                               int64_t records) {
    size_t count = MIN(sample->count, SAMPLE_END);
    return count > 0 && count <= loaded->count && (int64_t)sample->count <= records &&
           memcmp(sample->hashes, loaded->hashes, count * sizeof *sample->hashes) == 0;
}

static void note_record(const struct record_sample *sample, struct sightings *sightings, uint32_t hash,
                        int64_t number) {
    bool matches = false;
    for (size_t i = 0; i < sample->count; i++) {
        matches |= sample->hashes[i] == hash;
        if (sample->hashes[i] == hash && !sightings->first[i])
            sightings->first[i] = number;
    }
    sightings->matches += matches;
}

void record_samples_search(const struct record_sample *samples, struct sightings *sightings, size_t count,
                           const struct column_batch *batch, int64_t before) {
    bool sieve[SIEVE_SIZE] = {0};
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < samples[i].count; k++)
            sieve[samples[i].hashes[k] % SIEVE_SIZE] = true;
    uint32_t hashes[ROWS_AT_ONCE];
    for (size_t first = 0; first < batch->root->length; first += ROWS_AT_ONCE) {
        size_t rows = MIN(batch->root->length - first, ROWS_AT_ONCE);
        hash_records(batch, first, rows, hashes);
        for (size_t row = 0; row < rows; row++)
            for (size_t i = 0; sieve[hashes[row] % SIEVE_SIZE] && i < count; i++)
                note_record(&samples[i], &sightings[i], hashes[row], before + (int64_t)(first + row) + 1);
    }
}

void sightings_join(struct sightings *sightings, const struct sightings *later, int64_t before) {
    for (size_t i = 0; i < SAMPLE_SIZE; i++)
        if (!sightings->first[i] && later->first[i])
            sightings->first[i] = before + later->first[i];
    sightings->matches += later->matches;
}

/* A record's hash is a sum, so taking a column's share out gives the hash that the record had without that column. */
void record_samples_search_widened(const struct record_sample *samples, struct sightings *sightings, size_t count,
                                   const struct column_batch *batch, int64_t before) {
    for (size_t row = 0; row < batch->root->length && before + (int64_t)row < WIDENED_ROWS; row++) {
        int64_t number = before + (int64_t)row + 1;
        uint32_t whole, last_columns = 0;
        hash_records(batch, row, 1, &whole);
        for (size_t column = batch->root->child_count; column-- > 0;) {
            uint32_t share = 0;
            add_column(batch->root->children[column], row, 1, &share);
            last_columns += share;
            for (size_t i = 0; share && i < count; i++) {
                if (share != whole)
                    note_record(&samples[i], &sightings[i], whole - share, number);
                if (last_columns != share && last_columns != whole)
                    note_record(&samples[i], &sightings[i], whole - last_columns, number);
            }
        }
    }
}

/* Where the load has more columns than were sampled, the file's later ones may be among the others. */
static bool has_only_columns_of(const struct column_sample *own, const struct column_sample *loaded) {
    size_t compared = loaded->count < SAMPLED_COLUMNS ? own->count : MIN(own->count, SAMPLED_COLUMNS / 2);
    for (size_t i = 0; i < compared; i++)
        if (place_of(loaded->hashes, loaded->count, own->hashes[i]) == loaded->count)
            return false;
    return compared > 0;
}

void record_samples_search_narrowed(const struct record_sample *samples, struct sightings *sightings, size_t count,
                                    const struct column_batch *batch, int64_t before) {
    for (size_t i = 0; i < count; i++) {
        const struct column_sample *loaded = &samples[i].columns;
        for (size_t row = 0; batch->root->child_count < loaded->width && row + loaded->records <= batch->root->length &&
                             before + (int64_t)row < WIDENED_ROWS;
             row++) {
            struct column_sample own = sample_columns(batch, row, loaded->records, NULL);
            for (size_t k = 0; k < loaded->records && has_only_columns_of(&own, loaded); k++)
                note_record(&samples[i], &sightings[i], samples[i].hashes[k], before + (int64_t)(row + k) + 1);
        }
    }
}

/* What was seen of the records at one end of a sample. */
struct end_seen {
    int64_t count, earliest, latest;
};

static struct end_seen seen_from(const struct sightings *sightings, size_t start) {
    struct end_seen seen = {.earliest = INT64_MAX};
    for (size_t i = start; i < start + SAMPLE_END; i++) {
        seen.count += sightings->first[i] > 0;
        seen.earliest = sightings->first[i] ? MIN(seen.earliest, sightings->first[i]) : seen.earliest;
        seen.latest = MAX(seen.latest, sightings->first[i]);
    }
    return seen;
}

static int count_distinct(const struct sightings *sightings) {
    int distinct = 0;
    for (size_t i = 0; i < SAMPLE_SIZE; i++) {
        size_t earlier = 0;
        while (sightings->first[earlier] != sightings->first[i])
            earlier++;
        distinct += sightings->first[i] && earlier == i;
    }
    return distinct;
}

/* Where the sample is not all of the load, this errs upwards: asking an operator is better than doubling rows. */
static int64_t estimate_shared(const struct sightings *sightings, const struct record_sample *sample, int64_t loaded,
                               int64_t in_file) {
    struct end_seen head = seen_from(sightings, 0), tail = seen_from(sightings, SAMPLE_END);
    int64_t seen = head.count + tail.count;
    if (loaded <= sample->count)
        return MIN(seen, sightings->matches);
    if (2 * seen > sample->count)
        return loaded;
    /* Records were changed or dropped throughout. */
    int64_t shared = MAX(sightings->matches, loaded / SAMPLE_END * MIN(head.count, tail.count));
    /* The two overlap: from where the load's first records are, or up to where its last ones are. */
    if (2 * head.count > SAMPLE_END)
        shared = MAX(shared, in_file - head.earliest + 1);
    if (2 * tail.count > SAMPLE_END)
        shared = MAX(shared, tail.latest);
    return shared;
}

bool sightings_are_most(const struct sightings *sightings, const struct record_sample *sample, int64_t loaded_records,
                        int64_t file_records) {
    return count_distinct(sightings) >= MIN_SHARED &&
           estimate_shared(sightings, sample, loaded_records, file_records) > MIN(loaded_records, file_records) / 2;
}
