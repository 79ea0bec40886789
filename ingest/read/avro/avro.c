/* Avro object container files: a header, then blocks that each end in the header's marker. A part starts at a block. */
#include "base/escape.h"
#include "ingest/codec/block.h"
#include "ingest/columnar/magic.h"
#include "ingest/json/repair.h"
#include "ingest/read/avro/decode.h"
#include "ingest/read/format.h"
#include "ingest/read/input/stream.h"
#include "ingest/read/output/union_members.h"

#include <inttypes.h>
#include <isa-l/crc.h>

enum {
    MARKER_SIZE = 16,
    BLOCK_HEAD_SIZE = 2 * VARINT_MAX_SIZE,
    BATCH_BYTES = 128 << 10,
    BATCH_ROWS = 4096,
    BATCH_CELLS = 1 << 20,
    FREE_RECORDS = 1 << 16, /* how many more records than bytes a block may have */
    DEEPEST_RECURSION = 15,
};

struct avro_block {
    int64_t position, records;
    size_t start, end; /* of what is left of it in `plain` */
};

struct header {
    struct span schema, codec, spark_version;
    bool legacy_calendar;
};

struct avro_file {
    struct stream *stream;
    struct read_facts *facts;
    bool as_is, finished, announced;
    enum codec codec;
    uint8_t marker[MARKER_SIZE];
    int64_t stop;
    size_t next_block;
};

struct avro {
    const struct options *options;
    struct arena reader_arena, plan_arena;
    const struct avro_type *reader_schema;
    struct buf schema_text; /* of the plan, which files of the same schema share; empty if there is none */
    struct avro_plan plan;
    struct avro_decoder decoder;
    struct buf plain, dialect;
    GArray *blocks;
    struct column *rescued;
    struct column_batch batch;
    int64_t positions[BATCH_ROWS];
    struct avro_file file;
};

static void avro_destroy(void *state) {
    struct avro *avro = state;
    arena_free(&avro->reader_arena);
    arena_free(&avro->plan_arena);
    arena_free(&avro->decoder.arena);
    buf_free(&avro->decoder.rescued);
    buf_free(&avro->decoder.scratch);
    buf_free(&avro->schema_text);
    buf_free(&avro->plain);
    buf_free(&avro->dialect);
    g_array_unref(avro->blocks);
    column_free(avro->plan.root);
    column_free(avro->rescued);
    g_free(avro);
}

static int avro_create(const struct options *options, void **state, struct error *err) {
    if (options->recursive_field_max_depth > DEEPEST_RECURSION)
        return error_set(err, ERR_SETTING, "recursiveFieldMaxDepth must be from 1 to %d", DEEPEST_RECURSION);
    struct avro *avro = g_new0(struct avro, 1);
    avro->options = options;
    avro->decoder.max_depth = json_limits_of(options).depth;
    avro->blocks = g_array_new(false, false, sizeof(struct avro_block));
    avro->rescued = column_new("", (struct type){.kind = TYPE_STRING});
    buf_reserve(&avro->plain, 1);
    if (options->avro_schema && avro_parse_schema(span_of(options->avro_schema), JSON_DEEPEST, &avro->reader_arena,
                                                  &avro->reader_schema, err) < 0) {
        avro_destroy(avro);
        return error_prefix(err, ERR_SETTING, "avroSchema");
    }
    *state = avro;
    return 0;
}

/* False if the text ends first. */
static bool parse_header(struct avro_cursor *in, struct header *header, uint8_t marker[static MARKER_SIZE]) {
    *header = (struct header){.codec = span_of("null")};
    avro_bytes(in, 4);
    for (int64_t count; (count = avro_entries(in, 0)) > 0;) {
        for (; count > 0 && !in->fault; count--) {
            struct span key = avro_bytes(in, (uint64_t)avro_long(in)), value = avro_bytes(in, (uint64_t)avro_long(in));
            if (span_equal(key, span_of("avro.schema")))
                header->schema = value;
            else if (span_equal(key, span_of("avro.codec")))
                header->codec = value;
            else if (span_equal(key, span_of("org.apache.spark.version")))
                header->spark_version = value;
            header->legacy_calendar |= span_equal(key, span_of("org.apache.spark.legacyDateTime"));
        }
    }
    memcpy(marker, avro_bytes(in, MARKER_SIZE).data, MARKER_SIZE);
    return !in->fault;
}

static int choose_codec(struct span name, enum codec *codec, struct error *err) {
    static const struct {
        const char *name;
        enum codec codec;
    } CODECS[] = {{"null", CODEC_NONE},      {"deflate", CODEC_DEFLATE}, {"snappy", CODEC_SNAPPY},
                  {"zstandard", CODEC_ZSTD}, {"bzip2", CODEC_BZIP2},     {"xz", CODEC_XZ}};
    for (size_t i = 0; i < G_N_ELEMENTS(CODECS); i++) {
        *codec = CODECS[i].codec;
        if (span_equal(name, span_of(CODECS[i].name)))
            return 0;
    }
    g_autofree char *excerpt = escape_name(name);
    return error_set(err, ERR_BAD_DATA, "the Avro codec `%s` is not a standard one", excerpt);
}

/* Spark wrote Julian dates before its version 3, and says so when it still does. */
static enum datetime_rebase calendar_of(const struct header *header, const struct options *options) {
    struct span version = header->spark_version;
    if (header->legacy_calendar || (version.len > 1 && version.data[0] < '3' && version.data[1] == '.'))
        return DATETIME_LEGACY;
    return version.len > 0 ? DATETIME_CORRECTED : options->datetime_rebase;
}

static int adopt_schema(struct avro *avro, struct span text, struct error *err) {
    if (text.len > 0 && span_equal(text, buf_span(&avro->schema_text)))
        return 0;
    avro->schema_text.len = 0;
    g_clear_pointer(&avro->plan.root, column_free);
    arena_reset(&avro->plan_arena);
    const struct avro_type *writer;
    /* A level of records is three of JSON, and four with a union. */
    TRY(avro_parse_schema(text, 4 * avro->decoder.max_depth + 4, &avro->plan_arena, &writer, err));
    TRY(avro_plan(writer, avro->reader_schema, avro->options, &avro->plan_arena, &avro->plan, err));
    buf_append(&avro->schema_text, text.data, text.len);
    avro->batch =
        (struct column_batch){.root = avro->plan.root, .layout = batch_new_layout(), .positions = avro->positions};
    return 0;
}

static int avro_open(void *state, const struct read_request *request, struct stream *stream, struct read_facts *facts,
                     struct error *err) {
    struct avro *avro = state;
    struct avro_file *file = &avro->file;
    *file = (struct avro_file){.stream = stream, .facts = facts, .as_is = request->as_is, .stop = INT64_MAX};
    g_array_set_size(avro->blocks, 0);
    TRY(stream_fill(stream, BATCH_BYTES, err));
    if (stream->len == 0 || memcmp(stream->data, AVRO_MAGIC, MIN(stream->len, 4)) != 0)
        return error_set(err, ERR_BAD_DATA,
                         "it does not start as an Avro container file does; set format if it is something else");
    struct header header;
    struct avro_cursor in;
    while (in = (struct avro_cursor){.rest = {stream->data, stream->len}}, !parse_header(&in, &header, file->marker)) {
        if (stream->ends)
            return error_set(err, ERR_CUT, "the file ends inside its Avro header");
        TRY(stream_grow(stream, err));
    }
    TRY(choose_codec(header.codec, &file->codec, err));
    TRY(adopt_schema(avro, header.schema, err));
    TRY(union_members_match(avro->plan.root, request->known, avro->options, err));
    avro->decoder.calendar = calendar_of(&header, avro->options);
    avro->dialect.len = 0;
    buf_printf(&avro->dialect, "avro codec=%.*s", SPAN_PRINTF(header.codec));
    facts->dialect = buf_text(&avro->dialect);
    facts->splittable = true;
    stream_consume(stream, stream->len - in.rest.len);
    facts->begin = facts->end = stream->position;
    return 0;
}

/* Moves the stream past the next marker, or to its end. */
static int pass_marker(struct avro_file *file, struct error *err) {
    struct stream *stream = file->stream;
    for (;;) {
        TRY(stream_fill(stream, BATCH_BYTES, err));
        const uint8_t *found = memmem(stream->data, stream->len, file->marker, MARKER_SIZE);
        if (found || stream->ends) {
            stream_consume(stream, found ? (size_t)(found - stream->data) + MARKER_SIZE : stream->len);
            return 0;
        }
        stream_consume(stream, stream->len - (MARKER_SIZE - 1));
    }
}

static int avro_select(void *state, int64_t begin, int64_t end, bool exact, struct error *err) {
    struct avro_file *file = &((struct avro *)state)->file;
    file->stop = end;
    if (begin > file->stream->position) {
        TRY(stream_seek(file->stream, exact ? begin : begin - MARKER_SIZE, err));
        if (!exact)
            TRY(pass_marker(file, err));
    }
    file->facts->begin = file->facts->end = file->stream->position;
    return 0;
}

static char *avro_locate(void *state, int64_t position) {
    (void)state;
    return g_strdup_printf("the block at byte %" PRId64, position);
}

static int blame_block(int code, int64_t position, struct error *err) {
    g_autofree char *place = avro_locate(NULL, position);
    return error_prefix(err, code, "%s", place);
}

static int unpack(struct avro *avro, struct span packed, struct error *err) {
    size_t start = avro->plain.len, limit = (size_t)avro->options->max_record_size;
    bool checked = avro->file.codec == CODEC_SNAPPY;
    if (checked && packed.len < 4)
        return error_set(err, ERR_BAD_DATA, "it has no checksum");
    packed.len -= checked ? 4 : 0;
    TRY(error_prefix(err, codec_decompress(avro->file.codec, packed, limit, &avro->plain, err),
                     "it is damaged, or larger than maxRecordSize"));
    if (checked && crc32_gzip_refl(0, avro->plain.data + start, avro->plain.len - start) !=
                       GUINT32_FROM_BE(load32(packed.data + packed.len)))
        return error_set(err, ERR_BAD_DATA, "its checksum is wrong");
    return 0;
}

static int read_block(struct avro *avro, struct error *err) {
    struct stream *stream = avro->file.stream;
    struct avro_cursor in = {.rest = {stream->data, stream->len}};
    struct avro_block block = {.position = stream->position, .records = avro_long(&in), .start = avro->plain.len};
    int64_t size = avro_long(&in);
    if (in.fault ? stream->len >= BLOCK_HEAD_SIZE : block.records < 0 || size < 0)
        return error_set(err, ERR_BAD_DATA, "its head is damaged");
    if (size > avro->options->max_record_size)
        return error_set(err, ERR_BAD_DATA, "it is damaged, or larger than maxRecordSize");
    size_t head = stream->len - in.rest.len, len = head + (size_t)size + MARKER_SIZE;
    while (stream->len < len && !stream->ends)
        TRY(stream_fill(stream, MIN(len, 2 * stream->len + BATCH_BYTES), err));
    if (stream->len < len)
        return error_set(err, ERR_CUT, "the file ends inside it");
    if (memcmp(stream->data + len - MARKER_SIZE, avro->file.marker, MARKER_SIZE) != 0)
        return error_set(err, ERR_BAD_DATA, "it does not end in the file's marker");
    TRY(unpack(avro, (struct span){stream->data + head, (size_t)size}, err));
    block.end = avro->plain.len;
    if ((uint64_t)block.records > block.end - block.start + FREE_RECORDS)
        return error_set(err, ERR_BAD_DATA, "it counts more records than it can hold");
    g_array_append_val(avro->blocks, block);
    stream_consume(stream, len);
    return 0;
}

static int read_blocks(struct avro *avro, struct error *err) {
    struct avro_file *file = &avro->file;
    g_array_set_size(avro->blocks, 0);
    file->next_block = avro->plain.len = 0;
    while (!file->finished && avro->plain.len < BATCH_BYTES && avro->blocks->len < BATCH_ROWS) {
        TRY(stream_fill(file->stream, BLOCK_HEAD_SIZE, err));
        file->finished = file->stream->len == 0 || file->stream->position >= file->stop;
        int rc = file->finished ? 0 : read_block(avro, err);
        if (rc == ERR_CUT && file->as_is && file->stream->ends) {
            file->finished = file->facts->keep_source = true;
            file->facts->remark = "its last block is cut and was not loaded, so the file is kept";
            stream_consume(file->stream, file->stream->len);
        } else if (rc < 0) {
            return blame_block(rc, file->stream->position, err);
        }
        file->facts->end = file->stream->position;
    }
    return 0;
}

static void keep_rescued(struct avro *avro) {
    struct span members = arena_copy(&avro->decoder.arena, buf_span(&avro->decoder.rescued));
    column_pad(avro->rescued, avro->plan.root->length - 1);
    column_append(avro->rescued, TAG_VALUE, &members);
}

/* Stops when the block is done or the batch is full. */
static int decode_block(struct avro *avro, struct avro_block *block, int64_t *cells, struct error *err) {
    struct avro_decoder *decoder = &avro->decoder;
    struct column *root = avro->plan.root;
    int64_t budget = CLAMP(avro->options->max_record_size / 4, BATCH_CELLS, INT32_MAX);
    decoder->in = (struct avro_cursor){.rest = {avro->plain.data + block->start, block->end - block->start}};
    decoder->fault_path = NULL;
    for (; block->records > 0 && root->length < BATCH_ROWS && *cells < BATCH_CELLS; block->records--) {
        avro->positions[root->length] = block->position;
        decoder->in.budget = budget;
        decoder->rescued.len = 0;
        avro_decode(decoder, &avro->plan.step);
        if (G_UNLIKELY(decoder->in.fault)) {
            g_autofree char *path = escape_name(span_of(decoder->fault_path ? decoder->fault_path : ""));
            return error_set(err, ERR_BAD_DATA, "field `%s`: %s", path, decoder->in.fault);
        }
        if (G_UNLIKELY(decoder->rescued.len > 0))
            keep_rescued(avro);
        *cells += (int64_t)avro->plan.width + budget - decoder->in.budget;
    }
    block->start = block->end - decoder->in.rest.len;
    if (block->records == 0 && block->start < block->end)
        return error_set(err, ERR_BAD_DATA, "bytes are left after its last record");
    return 0;
}

static int avro_next(void *state, const struct column_batch **batch, struct error *err) {
    struct avro *avro = state;
    struct avro_file *file = &avro->file;
    struct column *root = avro->plan.root;
    column_truncate(root, 0);
    arena_reset(&avro->decoder.arena);
    avro->rescued->length = 0;
    int64_t cells = 0;
    while (root->length == 0 && (file->next_block < avro->blocks->len || !file->finished)) {
        if (file->next_block == avro->blocks->len)
            TRY(read_blocks(avro, err));
        for (; file->next_block < avro->blocks->len; file->next_block++) {
            struct avro_block *block = &g_array_index(avro->blocks, struct avro_block, file->next_block);
            int rc = decode_block(avro, block, &cells, err);
            if (rc < 0)
                return blame_block(rc, block->position, err);
            if (block->records > 0)
                break;
        }
    }
    if (root->length == 0 && file->announced)
        return 0;
    file->announced = true;
    avro->batch.rescued = avro->rescued->length > 0 ? avro->rescued : NULL;
    if (avro->batch.rescued)
        column_pad(avro->rescued, root->length);
    *batch = &avro->batch;
    return 1;
}

const struct format_reader avro_reader = {
    .name = "avro",
    .input = INPUT_BYTES,
    .create = avro_create,
    .destroy = avro_destroy,
    .open = avro_open,
    .select = avro_select,
    .next = avro_next,
    .locate = avro_locate,
};
