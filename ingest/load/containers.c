#include "ingest/load/containers.h"

#include "base/escape.h"
#include "base/io.h"
#include "ingest/load/outcome.h"
#include "ingest/load/prefetch.h"
#include "ingest/load/thread_pool.h"
#include "ingest/load/unfinished.h"
#include "ingest/load/unpacked.h"
#include "ingest/read/split/record_types.h"

enum { WORTH_KEEPING = 256 << 10 }; /* a smaller file on a disk is as quickly read again */

struct container {
    const struct job_input *job;
    size_t first_input; /* of the job, that is it or a part of it */
    struct parts parts;
    struct piece_result verdict;
    int unpacked_fd; /* that the keeper had for it, or -1 */
    struct blob unpacked;
};

struct containers {
    struct load *load;
    GPtrArray *all;
    struct temp_buffer buffer;
    struct blob spooled;
    int64_t room;
    /* Of the containers that have to be read. */
    struct job job;
    GPtrArray *read;
    struct load_host host;
    /* For the settings that the last one was split by. */
    char *settings;
    struct options *options;
    struct reader *reader;
    struct buf file_bytes, scratch;
};

static void container_free(void *pointer) {
    struct container *container = pointer;
    g_clear_pointer(&container->parts.wanted, g_hash_table_unref);
    parts_clear(&container->parts);
    reading_clear(&container->verdict);
    io_close(&container->unpacked_fd);
    g_free(container);
}

static struct containers *containers_new(struct load *load) {
    struct containers *containers = g_new(struct containers, 1);
    *containers = (struct containers){.load = load,
                                      .all = g_ptr_array_new_with_free_func(container_free),
                                      .read = g_ptr_array_new(),
                                      .room = INT64_MAX};
    return containers;
}

void containers_free(struct containers *containers) {
    g_ptr_array_unref(containers->all);
    g_ptr_array_unref(containers->read);
    temp_buffer_clear(&containers->buffer);
    reader_free(containers->reader);
    g_clear_pointer(&containers->options, options_free);
    g_free(containers->settings);
    g_free(containers->job.inputs);
    buf_free(&containers->file_bytes);
    buf_free(&containers->scratch);
    g_free(containers);
}

static struct container *add_container(struct containers *containers, const struct job_input *job, size_t input) {
    struct container *container = g_new(struct container, 1);
    *container = (struct container){.job = job, .first_input = input, .unpacked_fd = -1};
    parts_init(&container->parts);
    g_ptr_array_add(containers->all, container);
    return container;
}

static int use_settings(struct containers *containers, const struct job_input *job, struct error *err) {
    g_autofree char *settings =
        job_settings_key(&(struct job){.setting_count = job->setting_count, .settings = job->settings});
    if (g_strcmp0(settings, containers->settings) == 0)
        return 0;
    g_clear_pointer(&containers->reader, reader_free);
    g_clear_pointer(&containers->options, options_free);
    TRY(options_parse(job->settings, job->setting_count, &containers->options, err));
    TRY(reader_new(containers->options, &containers->reader, err));
    g_free(containers->settings);
    containers->settings = g_steal_pointer(&settings);
    return 0;
}

/* A marker vouches for the whole file. */
static int check_marker(struct containers *containers, const struct container *container, const struct blob *blob,
                        struct error *err) {
    const struct job_input *job = container->job;
    const GPtrArray *parts = container->parts.all;
    if (job->expected_rows >= 0 && parts->len > 0 && !part_is_records(parts->pdata[0]))
        return error_set(err, ERR_BAD_DATA,
                         "its marker states a count of rows, which cannot be checked across members or sheets; take "
                         "the group out of markerPattern, or `landfs release` loads it unchecked");
    if (job->expected_rows >= 0 && parts->len > 0)
        TRY(record_types_check_count(&container->parts, job->expected_rows, "marker", err));
    if (!job->expected_sha256)
        return 0;
    struct digest digest = {0};
    digest_begin(&digest, true);
    int rc = 0;
    for (; rc == 0 && digest.length < blob->size; containers->load->steps_done++)
        rc = digest_advance(&digest, blob, MIN(blob->size, digest.length + (64 << 20)), &containers->scratch, err);
    bool matches = digest_end(&digest, job->expected_sha256).sha256_matches;
    return rc < 0 || matches ? rc : error_set(err, ERR_CUT, WRONG_SHA256);
}

static int read_container(struct containers *containers, size_t number, struct error *err) {
    struct container *container = containers->read->pdata[number];
    const struct job_input *job = container->job;
    struct parts *parts = &container->parts;
    TRY(use_settings(containers, job, err));
    bool is_dear = job->stamp || containers->options->decode;
    parts->buffer =
        parts->wanted || (containers->room > 0 && (is_dear || job->size >= WORTH_KEEPING)) ? &containers->buffer : NULL;
    parts->room = containers->room;
    parts->is_sequential = is_dear;
    struct source_file file;
    TRY(input_file_open(&containers->host, &containers->job, number, &containers->file_bytes, &file, err));
    struct read_request request = {.blob = &file.blob,
                                   .path = job->path,
                                   .is_object = job->stamp != 0,
                                   .modified = job->modified,
                                   .cut_sign = unfinished_sign(job, containers->options),
                                   .needs_line_end = containers->options->final_line_end == FINAL_LINE_END_REQUIRED,
                                   .ends_in_hole = file.ends_in_hole,
                                   .as_is = job->as_is,
                                   .steps = &containers->load->steps_done};
    escape_withhold_excerpts(containers->options->exclude->len > 0);
    int rc = reader_split(containers->reader, &request, parts, err);
    escape_withhold_excerpts(false);
    if (rc == 0 && !parts->wanted && !job->as_is)
        rc = check_marker(containers, container, &file.blob, err);
    /* If the file changed while it was read, report that instead of any error in its content. */
    struct error unsteady;
    return input_file_close(&file, &unsteady) < 0 ? error_set(err, -ESTALE, "%s", unsteady.message) : rc;
}

static int ask_for_container(void *context, size_t number, struct error *err) {
    const struct containers *containers = context;
    const struct load_host *host = containers->load->host;
    return host->ask_for_input(host->context, ((struct container *)containers->read->pdata[number])->first_input, err);
}

static int read_containers(struct load *load, struct error *err) {
    struct containers *containers = load->containers;
    const struct load_host *host = load->host;
    size_t count = containers->read->len;
    containers->job = (struct job){.input_count = count, .inputs = g_new(struct job_input, count)};
    for (size_t i = 0; i < count; i++)
        containers->job.inputs[i] = *((struct container *)containers->read->pdata[i])->job;
    g_autoptr(Fetch) fetch = NULL;
    if (count > 0 && (containers->job.inputs->stamp || containers->load->job->archive))
        TRY(prefetch_start(host->bucket, &containers->job, &fetch, err));
    containers->host = (struct load_host){containers, host->source, ask_for_container, .fetch = fetch};
    for (size_t i = 0; i < count; i++) {
        struct container *container = containers->read->pdata[i];
        int rc = read_container(containers, i, err);
        TRY(reading_judge(&container->verdict, &(struct input){.job = container->job}, rc, err));
        containers->load->steps_done++;
    }
    return 0;
}

static int split_all(struct load *load, struct error *err) {
    struct containers *containers = load->containers;
    TRY(thread_pool_run_helped(load, read_containers, err));
    g_autoptr(GVariantBuilder) index = unpacked_index_new();
    bool has_any = false;
    for (size_t i = 0; i < containers->all->len; i++) {
        const struct container *container = containers->all->pdata[i];
        has_any |= !container->verdict.verdict && unpacked_index_add(index, container->job, &container->parts);
    }
    if (!has_any)
        return 0;
    int fd = unpacked_finish(&containers->buffer, index, err);
    return fd < 0 ? fd : load->host->keep_unpacked(load->host->context, fd, err);
}

static void describe_parts(const struct containers *containers, struct reply *reply, struct arena *memory) {
    g_autoptr(GArray) objects = g_array_new(false, false, sizeof(struct found_object));
    reply->outcome_count = containers->all->len;
    reply->outcomes = arena_alloc(memory, reply->outcome_count * sizeof *reply->outcomes);
    for (size_t i = 0; i < reply->outcome_count; i++) {
        const struct container *container = containers->all->pdata[i];
        int verdict = container->verdict.verdict;
        bool blames_writer =
            container->verdict.is_cut_by_sign && unfinished_blames_writer(container->job, containers->options);
        reply->outcomes[i] = (struct outcome){.kind = verdict ? outcome_kind_of(verdict) : OUTCOME_LOADED,
                                              .reason = arena_strdup(memory, container->verdict.reason),
                                              .blames_writer = blames_writer,
                                              .rows = verdict ? 0 : container->parts.all->len};
        for (int64_t number = 0; number < reply->outcomes[i].rows; number++) {
            const struct part *part = container->parts.all->pdata[number];
            g_array_append_val(objects, ((struct found_object){arena_strdup(memory, part->name), .size = part->size}));
        }
    }
    reply->object_count = objects->len;
    reply->objects = arena_alloc(memory, objects->len * sizeof *reply->objects);
    for (size_t i = 0; i < objects->len; i++)
        reply->objects[i] = g_array_index(objects, struct found_object, i);
}

int containers_split(const struct job *job, const struct load_host *host, struct reply *reply, struct arena *memory,
                     struct error *err) {
    struct load load = {.job = job,
                        .host = host,
                        .threads = g_get_num_processors(),
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .changed = PTHREAD_COND_INITIALIZER};
    struct containers *containers = load.containers = containers_new(&load);
    containers->room = host->keep_unpacked ? unpacked_room() : 0;
    for (size_t i = 0; i < job->input_count; i++)
        g_ptr_array_add(containers->read, add_container(containers, &job->inputs[i], i));
    int rc = thread_pool_oversee(&load, split_all, err);
    if (rc == 0)
        describe_parts(containers, reply, memory);
    containers_free(containers);
    return rc;
}

/* True if the keeper has a file with all of its parts. */
static bool find_unpacked(const struct load_host *host, struct container *container) {
    container->unpacked_fd =
        host->ask_for_unpacked ? host->ask_for_unpacked(host->context, container->first_input, &(struct error){0}) : -1;
    return container->unpacked_fd >= 0 &&
           unpacked_read(container->unpacked_fd, container->job, &container->unpacked, &container->parts);
}

static void give_part(struct containers *containers, const struct container *container, struct input *input) {
    struct part *part = parts_find(&container->parts, input->job->part);
    struct error err;
    int rc = container->verdict.verdict ? error_set(&err, container->verdict.verdict, "%s", container->verdict.reason)
             : part && part->fault      ? error_set(&err, part->fault, "%s", part->fault_message)
             : !part || part->size != input->job->size
                 ? error_set(&err, ERR_BAD_DATA,
                             "its file no longer splits as it did; if the settings have changed, retry the whole file")
                 : 0;
    if (rc < 0) {
        input->unpacking_verdict = rc;
        input->unpacking_reason = arena_strdup(&containers->load->arena, err.message);
        return;
    }
    part->store = part->store ? part->store : &containers->spooled;
    input->part = part;
}

int containers_unpack(struct load *load, struct error *err) {
    g_autoptr(GHashTable) by_number = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (struct input *input = load->inputs; input < load->inputs + load->job->input_count; input++) {
        struct job_input *job = input->job->container;
        if (!job)
            continue;
        load->containers = load->containers ? load->containers : containers_new(load);
        struct container *container = g_hash_table_lookup(by_number, &job->number);
        if (!container) {
            g_hash_table_insert(by_number, &job->number,
                                container = add_container(load->containers, job, input->number));
            container->parts.wanted = g_hash_table_new(g_str_hash, g_str_equal);
        }
        g_hash_table_add(container->parts.wanted, (char *)input->job->part);
    }
    struct containers *containers = load->containers;
    if (!containers)
        return 0;
    for (size_t i = 0; i < containers->all->len; i++)
        if (!find_unpacked(load->host, containers->all->pdata[i]))
            g_ptr_array_add(containers->read, containers->all->pdata[i]);
    TRY(thread_pool_run_helped(load, read_containers, err));
    TRY(temp_buffer_blob(&containers->buffer, &containers->spooled, err));
    for (struct input *input = load->inputs; input < load->inputs + load->job->input_count; input++)
        if (input->job->container)
            give_part(containers, g_hash_table_lookup(by_number, &input->job->container->number), input);
    return 0;
}

int input_open(const struct load *load, const struct input *input, struct buf *memory, struct source_file *file,
               struct error *err) {
    if (!input->job->container)
        return input_file_open(load->host, load->job, input->number, memory, file, err);
    if (!input->part)
        return error_set(err, input->unpacking_verdict, "%s", input->unpacking_reason);
    *file = (struct source_file){.blob = part_blob(input->part), .input = input->job, .fd = -1};
    return 0;
}
