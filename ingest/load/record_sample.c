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
    /* Each is below or above every digit. */
    SPREAD_MARK = '+',
    MEMBERS_MARK = '/',
    COLUMNS_MARK = '~',
    FIRST_DIGIT = '0',
    ROWS_AT_ONCE = 256,
    WIDENED_ROWS = 64,
    SIEVE_SIZE = 4096,
    MIN_SHARED = 3,
    SHORTEST_STRETCH = 8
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

/* How so many records are divided for the spread. The length doubles as they grow, which joins stretches in pairs. */
struct stretches {
    int64_t length;
    size_t count;
};

static struct stretches stretches_of(int64_t records) {
    int64_t last = records - SAMPLE_END - 1, length = SHORTEST_STRETCH;
    while (last / SPREAD_SIZE >= length)
        length *= 2;
    return (struct stretches){length, last < 0 ? 0 : (size_t)(last / length) + 1};
}

/* The record that stands for a stretch. Its place there varies, so as not to fall in step with a pattern of records. */
static int64_t chosen_record(struct stretches stretches, size_t number, int64_t records) {
    int64_t start = SAMPLE_END + (int64_t)number * stretches.length;
    uint64_t draw = (number + 1) * XXH_PRIME64_1 >> 32;
    return start + (int64_t)((uint128_t)draw * (uint64_t)MIN(stretches.length, records - start) >> 32);
}

/* The hash of that record, or of one near it. */
static uint32_t hash_near(const struct record_sample *sample, int64_t record) {
    return record < SAMPLE_END ? sample->hashes[record]
                               : sample->spread[(record - SAMPLE_END) / stretches_of(sample->records).length];
}

/* For `added` more records, which are a batch or else those of a later sample. */
static void extend_spread(struct record_sample *sample, int64_t added, const struct column_batch *batch,
                          const struct record_sample *later) {
    int64_t before = sample->records;
    struct stretches stretches = stretches_of(before + added);
    size_t i = 0;
    for (; i < stretches.count && SAMPLE_END + (int64_t)i * stretches.length < before; i++)
        sample->spread[i] = hash_near(sample, chosen_record(stretches, i, before));
    for (sample->records += added; i < stretches.count; i++) {
        int64_t record = chosen_record(stretches, i, sample->records) - before;
        if (batch)
            hash_records(batch, (size_t)record, 1, &sample->spread[i]);
        else
            sample->spread[i] = hash_near(later, record);
    }
    memset(sample->spread + i, 0, (SPREAD_SIZE - i) * sizeof *sample->spread);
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
    extend_spread(sample, (int64_t)rows, batch, NULL);
}

uint32_t record_sample_hash_member(const char *name, const struct column_batch *batch) {
    const char *slash = strrchr(name, '/'), *base = slash ? slash + 1 : name;
    uint32_t hashes[SAMPLE_END], hash = (uint32_t)XXH3_64bits(base, strlen(base));
    size_t rows = MIN(batch->root->length, SAMPLE_END);
    hash_records(batch, 0, rows, hashes);
    for (size_t row = 0; row < rows; row++)
        hash = hash * XXH_PRIME32_1 + hashes[row];
    return hash;
}

void record_sample_add_member(struct record_sample *sample, uint32_t member) {
    if (sample->member_count < SAMPLED_MEMBERS)
        sample->members[sample->member_count++] = member;
}

bool record_sample_has_member(const struct record_sample *sample, uint32_t member) {
    return place_of(sample->members, sample->member_count, member) < sample->member_count;
}

void record_sample_join(struct record_sample *sample, const struct record_sample *later) {
    if (sample->records == 0) {
        *sample = *later;
        return;
    }
    if (sample->count == 0)
        sample->columns = later->columns;
    append(sample, later->hashes, later->count);
    extend_spread(sample, later->records, NULL, later);
    for (size_t i = 0; i < later->member_count; i++)
        record_sample_add_member(sample, later->members[i]);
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

/* `mark` may be 0 for none. */
static void write_hashes(char **text, char mark, const uint32_t *hashes, size_t count) {
    if (mark && count > 0)
        *(*text)++ = mark;
    for (size_t i = 0; i < count; i++)
        write_digits(text, hashes[i], DIGITS);
}

static uint32_t read_hashes(const char **text, char mark, uint32_t *hashes, uint32_t most) {
    uint32_t count = 0;
    if (mark && **text != mark)
        return 0;
    for (*text += mark != 0; count < most && **text >= FIRST_DIGIT && **text < FIRST_DIGIT + (1 << DIGIT_BITS);)
        hashes[count++] = read_digits(text, DIGITS);
    return count;
}

void record_sample_write(const struct record_sample *sample, char text[static SAMPLE_TEXT_SIZE]) {
    const struct column_sample *columns = &sample->columns;
    write_hashes(&text, 0, sample->hashes, sample->count);
    write_hashes(&text, SPREAD_MARK, sample->spread, stretches_of(sample->records).count);
    write_hashes(&text, MEMBERS_MARK, sample->members, sample->member_count);
    if (columns->count > 0) {
        *text++ = COLUMNS_MARK;
        write_digits(&text, columns->records, 1);
        write_digits(&text, columns->width, COLUMN_DIGITS);
    }
    for (size_t i = 0; i < columns->count; i++)
        write_digits(&text, columns->hashes[i], COLUMN_DIGITS);
    *text = 0;
}

struct record_sample record_sample_read(const char *text, int64_t records) {
    struct record_sample sample = {.records = MAX(records, 0)};
    struct column_sample *columns = &sample.columns;
    text = text ? text : "";
    sample.count = read_hashes(&text, 0, sample.hashes, SAMPLE_SIZE);
    read_hashes(&text, SPREAD_MARK, sample.spread, SPREAD_SIZE);
    sample.member_count = read_hashes(&text, MEMBERS_MARK, sample.members, SAMPLED_MEMBERS);
    if (*text++ != COLUMNS_MARK)
        return sample;
    uint32_t first_records = read_digits(&text, 1);
    columns->records = MIN(first_records, SAMPLE_END);
    columns->width = read_digits(&text, COLUMN_DIGITS);
    while (*text && columns->count < SAMPLED_COLUMNS)
        columns->hashes[columns->count++] = read_digits(&text, COLUMN_DIGITS);
    return sample;
}

bool record_sample_starts_like(const struct record_sample *sample, const struct record_sample *loaded) {
    size_t count = MIN(sample->count, SAMPLE_END);
    return count > 0 && count <= loaded->count && (int64_t)sample->count <= loaded->records &&
           memcmp(sample->hashes, loaded->hashes, count * sizeof *sample->hashes) == 0;
}

static void note_record(const struct record_sample *sample, struct sightings *sightings, uint32_t hash,
                        int64_t number) {
    bool matches = false;
    for (size_t i = 0; i < SAMPLE_SIZE + SPREAD_SIZE; i++) {
        bool is_it = i < SAMPLE_SIZE ? i < sample->count && sample->hashes[i] == hash
                                     : hash && sample->spread[i - SAMPLE_SIZE] == hash;
        matches |= is_it;
        if (is_it && !sightings->first[i])
            sightings->first[i] = number;
    }
    sightings->matches += matches;
}

void record_samples_search(const struct record_sample *samples, struct sightings *sightings, size_t count,
                           const struct column_batch *batch, int64_t before) {
    bool sieve[SIEVE_SIZE] = {0};
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < samples[i].count; k++)
            sieve[samples[i].hashes[k] % SIEVE_SIZE] = true;
        for (size_t k = 0; k < SPREAD_SIZE; k++)
            sieve[samples[i].spread[k] % SIEVE_SIZE] = true;
    }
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
    for (size_t i = 0; i < G_N_ELEMENTS(sightings->first); i++)
        if (!sightings->first[i] && later->first[i])
            sightings->first[i] = before + later->first[i];
    sightings->matches += later->matches;
    sightings->repeats_member |= later->repeats_member;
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

static int count_distinct_from(const struct sightings *sightings, size_t start) {
    int distinct = 0;
    for (size_t i = start; i < G_N_ELEMENTS(sightings->first); i++) {
        size_t earlier = start;
        while (sightings->first[earlier] != sightings->first[i])
            earlier++;
        distinct += sightings->first[i] && earlier == i;
    }
    return distinct;
}

/* Each record of the spread stands for its stretch. One or two may be there by chance, and stand for nothing. */
static int64_t estimate_from_spread(const struct sightings *sightings, const struct record_sample *sample) {
    int64_t length = stretches_of(sample->records).length, shared = length / 2;
    for (size_t i = 0; i < SPREAD_SIZE; i++)
        shared += sightings->first[SAMPLE_SIZE + i] ? length : 0;
    return count_distinct_from(sightings, SAMPLE_SIZE) >= MIN_SHARED ? shared : 0;
}

/* Where the sample is not all of the load, this errs upwards: asking an operator is better than doubling rows. */
static int64_t estimate_shared(const struct sightings *sightings, const struct record_sample *sample, int64_t in_file) {
    struct end_seen head = seen_from(sightings, 0), tail = seen_from(sightings, SAMPLE_END);
    int64_t seen = head.count + tail.count, loaded = sample->records;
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
    return MAX(shared, estimate_from_spread(sightings, sample));
}

bool sightings_are_most(const struct sightings *sightings, const struct record_sample *sample, int64_t file_records) {
    return count_distinct_from(sightings, 0) >= MIN_SHARED &&
           estimate_shared(sightings, sample, file_records) > MIN(sample->records, file_records) / 2;
}
