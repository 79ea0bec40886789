#include "tests/sim/parts.h"

#include "tests/sim/oracle.h"
#include "tests/sim/worker.h"

static const char *const types[] = {"even", "odd"};

const char *parts_sections(void) {
    if (!history.plan.has_parts)
        return "";
    return "[types]\npath = **/*.jsonl*/{type}\ntable = {type}\n[t]\npath = **\n";
}

struct bytes bytes_of_part(const struct bytes *content, const char *part) {
    struct bytes chosen = {0};
    for (int i = 0; i < content->count; i++)
        if (!part || g_str_equal(part, types[content->cells[i].value % 2]))
            bytes_add(&chosen, &content->cells[i], 1);
    return chosen;
}

void worker_split(const struct job *job, const struct inode *file, struct reply *reply, struct arena *arena) {
    if (!reply->outcomes) {
        reply->outcomes = arena_alloc(arena, job->input_count * sizeof *reply->outcomes);
        reply->objects = arena_alloc(arena, job->input_count * G_N_ELEMENTS(types) * sizeof *reply->objects);
    }
    const struct job_input *input = &job->inputs[reply->outcome_count];
    struct outcome *outcome = &reply->outcomes[reply->outcome_count++];
    struct bytes stored, content;
    bool is_read = worker_take_bytes(input, file, &stored, &content, outcome);
    for (size_t i = 0; is_read && i < G_N_ELEMENTS(types); i++) {
        int64_t size = bytes_of_part(&content, types[i]).count * CELL_SIZE;
        if (size > 0)
            reply->objects[reply->object_count++] = (struct found_object){.path = types[i], .size = size};
        outcome->rows += size > 0;
    }
    if (is_read)
        TELL("  worker splits %s @%s: %s", input->path, input->id, is_read ? bytes_text(&content) : outcome->reason);
}
