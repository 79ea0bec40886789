#include "tests/sim/worker.h"

#include "base/rule.h"
#include "tests/sim/parts.h"
#include "tests/sim/write_modes.h"

#include <xxhash.h>

enum { MAX_LOADS = 32, LEAST_SHARED = 3 };

struct reading {
    const struct job_input *input;
    struct bytes stored, content;
    bool is_append; /* to the first load */
    size_t count;
    struct related_load loads[MAX_LOADS];
    enum likeness likenesses[MAX_LOADS];
};

static struct content_hash hash_of(const struct bytes *bytes, int64_t size) {
    uint16_t values[MAX_CELLS][2] = {0};
    for (int i = 0; i < size / CELL_SIZE; i++) {
        values[i][0] = bytes->cells[i].kind;
        values[i][1] = bytes->cells[i].value;
    }
    XXH128_hash_t hash = XXH3_128bits(values, size);
    return (struct content_hash){hash.high64, hash.low64};
}

/* The value of each record, as one character. A simulated file is so short that its sample is all of it. */
static const char *sample_of(const struct bytes *content) {
    AUTO_BUF sample = {0};
    for (int i = 0; i < content->count; i++)
        if (content->cells[i].kind == CELL_END)
            buf_append_byte(&sample, (uint8_t)(content->cells[i].value % 255 + 1));
    return COPY(buf_text(&sample));
}

static bool share_most(const char *own, const char *loaded) {
    size_t shared = 0, distinct = 0;
    for (const char *record = loaded; *record; record++) {
        shared += strchr(own, *record) != NULL;
        distinct += strchr(own, *record) && strchr(loaded, *record) == record;
    }
    return distinct >= LEAST_SHARED && shared > MIN(strlen(own), strlen(loaded)) / 2;
}

static bool is_start_of(const struct reading *reading, const struct related_load *load, const char *sample) {
    return load->is_compared && load->mark.content_size > reading->content.count * CELL_SIZE && *sample &&
           g_str_has_prefix(load->mark.sample, sample);
}

static enum likeness measure(const struct reading *reading, const struct related_load *load, const char *sample) {
    const struct load_mark *mark = &load->mark;
    int64_t size = reading->content.count * CELL_SIZE;
    /* With the hasher's state, the old bytes are not read. */
    bool is_trusted = reading->is_append && load == reading->loads && mark->hasher_state;
    if (mark->content_size == 0 && size == 0)
        return LIKENESS_DIFFERENT;
    if (mark->content_size > 0 && mark->content_size <= size &&
        (is_trusted || hashes_equal(hash_of(&reading->content, mark->content_size), mark->content_hash)))
        return mark->content_size == size ? LIKENESS_SAME : LIKENESS_EXTENDS;
    if (load->is_tailed_log && is_start_of(reading, load, sample))
        return LIKENESS_SAME;
    return share_most(sample, mark->sample) ? LIKENESS_SIMILAR : LIKENESS_DIFFERENT;
}

static void relate(struct reading *reading, const struct job *job, const GArray *entries) {
    const struct job_input *input = reading->input;
    int64_t before = input->follows;
    while (before >= 0 && g_array_index(entries, struct entry, before).outcome.kind > OUTCOME_ADOPTED)
        before = job->inputs[before].follows;
    reading->is_append = input->is_append && before == input->follows;
    if (before >= 0)
        reading->loads[reading->count++] =
            (struct related_load){.number = job->inputs[before].number,
                                  .mark = g_array_index(entries, struct entry, before).outcome.mark,
                                  .is_compared = true,
                                  .is_earlier_version = true};
    for (size_t i = 0; i < input->related_count; i++)
        if (before < 0 || !input->related[i].yields)
            reading->loads[reading->count++] = input->related[i];
}

static bool is_as_described(const struct job_input *input, const struct inode *file) {
    if (!file || file->bytes.count * CELL_SIZE < input->size)
        return false;
    return input->guarded || input->growing ||
           (!file->writers && file->bytes.count * CELL_SIZE == input->size && file->modified == input->modified);
}

/* False if it ends in the middle of a record, or of its compressed stream. */
static bool take_bytes(const struct job_input *input, const struct inode *file, struct bytes *stored,
                       struct bytes *content) {
    *stored = file->bytes;
    stored->count = (int)input->size / CELL_SIZE;
    if (bytes_are_packed(stored) && (input->growing || stored->cells[stored->count - 1].kind != CELL_PACKED_END))
        return false;
    while (input->growing && stored->count > 0 && stored->cells[stored->count - 1].kind != CELL_END)
        stored->count--;
    *content = bytes_unpacked(stored);
    return input->as_is || content->count == 0 || content->cells[content->count - 1].kind == CELL_END;
}

bool worker_take_bytes(const struct job_input *input, const struct inode *file, struct bytes *stored,
                       struct bytes *content, struct outcome *outcome) {
    if (!is_as_described(input, file)) {
        outcome->kind = OUTCOME_CHANGED;
        outcome->reason = "it changed";
    } else if (!take_bytes(input, file, stored, content)) {
        outcome->kind = OUTCOME_INCOMPLETE;
        outcome->reason = "it ends within a record";
    }
    return !outcome->reason;
}

static void count_rows(struct entry *entry) {
    const struct cell *cells = entry->content.cells;
    for (int i = 0; i < entry->content.count; i++) {
        bool is_new = i >= entry->first_cell;
        entry->outcome.mark.next_row_index += cells[i].kind == CELL_END;
        entry->outcome.rows += is_new && cells[i].kind == CELL_END;
        entry->outcome.corrupt_rows +=
            is_new && cells[i].kind == CELL_START && (i + 1 == entry->content.count || cells[i + 1].kind != CELL_END);
    }
}

static void accept(const struct reading *reading, struct ruling ruling, struct entry *entry) {
    struct outcome *outcome = &entry->outcome;
    int64_t size = reading->stored.count * CELL_SIZE, content_size = reading->content.count * CELL_SIZE;
    outcome->mark.size = size;
    outcome->mark.hash = hash_of(&reading->stored, size);
    outcome->mark.content_size = content_size;
    outcome->mark.content_hash = hash_of(&reading->content, content_size);
    outcome->mark.hasher_state = size == content_size ? "kept" : NULL;
    entry->content = reading->content;
    if (ruling.kind == RULING_DUPLICATE) {
        outcome->kind = OUTCOME_DUPLICATE;
        outcome->offset = size;
        outcome->keep_source = ruling.load->mark.content_size != content_size;
        entry->first_cell = entry->content.count;
    } else if (ruling.kind == RULING_REST) {
        outcome->kind = OUTCOME_APPENDED;
        outcome->offset = size == content_size ? ruling.load->mark.content_size : size;
        entry->first_cell = (int)ruling.load->mark.content_size / CELL_SIZE;
    } else {
        outcome->kind = OUTCOME_LOADED;
        outcome->replaces = ruling.kind == RULING_REPLACE ? ruling.load->number : 0;
    }
    outcome->continues = outcome->kind == OUTCOME_LOADED ? reading->input->resumes : ruling.load->number;
    count_rows(entry);
    write_mode_decide(reading->input, entry);
}

static void read_file(const struct job *job, const struct inode *file, const GArray *entries, struct entry *entry) {
    struct reading reading = {.input = &job->inputs[entries->len]};
    struct outcome *outcome = &entry->outcome;
    const struct job_input *container = reading.input->container;
    if (!worker_take_bytes(container ? container : reading.input, file, &reading.stored, &reading.content, outcome))
        return;
    if (container) {
        reading.stored = reading.content = bytes_of_part(&reading.content, reading.input->part);
        if (reading.stored.count * CELL_SIZE != reading.input->size) {
            outcome->kind = OUTCOME_FAILED;
            outcome->reason = "its file no longer splits as it did";
            return;
        }
    }
    relate(&reading, job, entries);
    outcome->mark.sample = sample_of(&reading.content);
    for (size_t i = 0; i < reading.count; i++)
        reading.likenesses[i] = measure(&reading, &reading.loads[i], outcome->mark.sample);
    struct ruling ruling = rule_decide(reading.input->policy, reading.loads, reading.likenesses, reading.count);
    bool only_repeats = false;
    for (const struct related_load *load = reading.loads; load < reading.loads + reading.count; load++)
        only_repeats |= reading.input->growing && (load->is_tailed_log || load->is_earlier_version) &&
                        is_start_of(&reading, load, outcome->mark.sample);
    if (only_repeats) {
        outcome->kind = OUTCOME_INCOMPLETE;
        outcome->reason = "so far it only repeats an earlier load";
    } else if (ruling.kind == RULING_ASK || ruling.kind == RULING_OVERWRITE) {
        outcome->kind = ruling.kind == RULING_ASK ? OUTCOME_UNDECIDED : OUTCOME_FAILED;
        outcome->continues = ruling.kind == RULING_ASK ? ruling.load->number : 0;
        outcome->reason = "it rewrites an earlier load";
    } else {
        accept(&reading, ruling, entry);
    }
}

void worker_read(const struct job *job, const struct inode *file, GArray *entries) {
    const struct job_input *input = &job->inputs[entries->len];
    struct entry entry = {.outcome = {.id = COPY(input->id),
                                      .path = COPY(input->path),
                                      .modified = input->modified,
                                      .file_key = input->file_key,
                                      .alias = input->alias},
                          .part = COPY(input->part),
                          .container_id = input->container ? COPY(input->container->id) : NULL,
                          .serial = file ? file->serial : 0,
                          .was_spooled = file && !disk_name_of(file),
                          .was_whole = !input->growing && !input->as_is};
    read_file(job, file, entries, &entry);
    entry.is_void = outcome_is_void(input, &entry.outcome);
    TELL("  worker reads %s @%s, with %d related loads%s: %s", input->path, input->id, (int)input->related_count,
         input->follows >= 0 ? " and one before it" : "", entry.outcome.reason ? entry.outcome.reason : "accepted");
    g_array_append_val(entries, entry);
}
