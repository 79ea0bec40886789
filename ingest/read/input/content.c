#include "ingest/read/input/content.h"

#include "ingest/read/input/decompress.h"
#include "ingest/read/input/stream.h"
#include "ingest/read/input/tar.h"

enum { STEP = 256 << 10 };

void content_offer(struct content *content, int64_t offset, struct span bytes) {
    struct content_sink *sink = content->request->sink;
    int64_t known = content->given - offset;
    content->is_tar |= content->may_be_tar && content->given == 0 && offset == 0 && tar_has_magic(bytes);
    if (content->is_tar || known < 0 || known >= (int64_t)bytes.len)
        return;
    if (sink)
        sink->take(sink, (struct span){bytes.data + known, bytes.len - (size_t)known});
    content->given = offset + (int64_t)bytes.len;
}

static bool wants_more(const struct content *content) {
    request_count_step(content->request);
    return !content->ended && !content->is_tar && !(content->request->sink && content->request->sink->has_enough);
}

static int copy_rest(struct content *content, struct error *err) {
    AUTO_BUF scratch = {0};
    while (wants_more(content)) {
        struct span bytes;
        TRY(blob_view(content->blob, content->given, MIN(content->blob->size - content->given, STEP), &scratch, &bytes,
                      err));
        content_offer(content, content->given, bytes);
        content->ended = content->given == content->blob->size;
    }
    return 0;
}

static int unpack_rest(struct content *content, struct decompressor *decompressor, int64_t allowance,
                       struct error *err) {
    AUTO_BUF scratch = {0};
    uint8_t *room = buf_reserve(&scratch, STEP);
    for (int64_t offset = 0; wants_more(content);) {
        size_t got = 0;
        int rc = decompressor_read(decompressor, room, STEP, &got, err);
        content_offer(content, offset, (struct span){room, got});
        if (rc < 0 && !(rc == ERR_CUT && content->request->as_is))
            return rc;
        if ((offset += (int64_t)got) > allowance)
            return expansion_refuse(err);
        content->ended = got < STEP;
    }
    return 0;
}

int content_finish(struct content *content, bool unpacks, int64_t allowance, struct error *err) {
    if (content->ended)
        return 0;
    uint8_t magic[CODEC_MAGIC_SIZE];
    struct span start = {magic, unpacks ? MIN((size_t)content->blob->size, sizeof magic) : 0};
    TRY(blob_read(content->blob, 0, magic, start.len, err));
    const struct stream_codec *codec = codec_of_content(start);
    if (!codec)
        return content->derived ? copy_rest(content, err) : 0;
    struct decompressor *decompressor = decompressor_new();
    decompressor_start(decompressor, codec, content->blob, allowance);
    int rc = unpack_rest(content, decompressor, allowance, err);
    decompressor_free(decompressor);
    return rc;
}
