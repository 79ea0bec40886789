#include "ingest/read/csv/late_evidence.h"

#include "ingest/read/input/lines.h"

struct csv_dialect csv_revised_dialect(struct csv_dialect detected, enum late_evidence evidence) {
    if (evidence == LATE_BACKSLASHES)
        detected.escape = detected.escape_escape = '\\';
    if (evidence == LATE_APOSTROPHES)
        detected.quote = '\'';
    return detected;
}

static bool is_sound_with(struct csv_head *head, enum late_evidence evidence, struct csv_witness witness,
                          struct arena *arena) {
    struct csv_dialect dialect = csv_revised_dialect(head->detected, evidence);
    return csv_parse(&dialect, witness.rest, witness.ends, arena, &head->record) == CSV_RECORD &&
           head->record.strays == 0 && head->record.width == head->table.record_width;
}

enum late_evidence csv_weigh_record(struct csv_head *head, const struct options *options, enum late_evidence so_far,
                                    struct csv_witness witness, struct arena *arena) {
    if (so_far == LATE_BACKSLASHES || so_far == LATE_APOSTROPHES)
        return is_sound_with(head, LATE_NONE, witness, arena) ? LATE_CONTRADICTED : so_far;
    int64_t end = witness.position + (int64_t)witness.len;
    if (!options->escape && head->detected.escape == CSV_NONE && end >= head->examined &&
        memchr(witness.rest.data, '\\', witness.len) && is_sound_with(head, LATE_BACKSLASHES, witness, arena))
        return LATE_BACKSLASHES;
    if (!options->given.quote && !options->given.stray_quotes && head->detected.quote == '"' && !head->uses_quotes &&
        end > head->sampled && memchr(witness.rest.data, '\'', witness.len) &&
        is_sound_with(head, LATE_APOSTROPHES, witness, arena))
        return LATE_APOSTROPHES;
    return so_far;
}
