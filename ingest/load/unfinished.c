#include "ingest/load/unfinished.h"

enum { BLOCK = 1024, MIN_IN_BLOCKS = 4 * BLOCK, MIN_TRANSFERRED = 32 * BLOCK, KEPT_OF_A_NAME = 15 };

#define TRANSFER_PROGRAMS "curl,wget,wget2,rsync,vsftpd,proftpd,pure-ftpd,in.ftpd,ftpd,sftpgo,smbd"
#define REMEDY "; have it sent again, or release it if its sender never ends the last line"

enum cut_sign { SIGN_NONE, SIGN_EPOCH, SIGN_REQUIRED, SIGN_TRANSFER, SIGN_BLOCKS };

static const char *const sign_texts[] = {
    [SIGN_EPOCH] = "it is dated 1970-01-01, as rsync dates the part of a transfer that broke off; finish the transfer",
    [SIGN_REQUIRED] = "finalLineEnd is `required`; have it sent again",
    [SIGN_TRANSFER] = "a transfer program wrote it, so it may be an upload that was cancelled" REMEDY,
    [SIGN_BLOCKS] = "its size is a multiple of 1 KiB, as that of an upload that was cancelled is" REMEDY,
};

/* A writer is "USER (PROGRAM)". Samba and others put a client's address after their name. */
static bool is_among(const char *writer, const char *programs) {
    const char *program = strchr(writer, '(');
    g_auto(GStrv) names = g_strsplit(programs, ",", 0);
    for (char **name = names; program && *name; name++) {
        g_autofree char *base = g_path_get_basename(g_strstrip(*name));
        size_t len = MIN(strlen(base), KEPT_OF_A_NAME);
        if (strncmp(program + 1, base, len) == 0 && strchr(")[: ", program[1 + len]))
            return true;
    }
    return false;
}

static enum cut_sign sign_of_cut_upload(const struct job_input *input, const struct options *options) {
    if (input->size >= MIN_TRANSFERRED && input->writer &&
        (is_among(input->writer, TRANSFER_PROGRAMS) || is_among(input->writer, options->must_close)))
        return SIGN_TRANSFER;
    return input->size >= MIN_IN_BLOCKS && input->size % BLOCK == 0 ? SIGN_BLOCKS : SIGN_NONE;
}

static bool expects_line_end(const struct job_input *input, const struct options *options) {
    return options->final_line_end == FINAL_LINE_END_REQUIRED ||
           (options->final_line_end == FINAL_LINE_END_AUTO && !input->line_end_waived);
}

static enum cut_sign sign_of(const struct job_input *input, const struct options *options) {
    /* A checksum tells for certain. */
    if (input->growing || input->expected_sha256)
        return SIGN_NONE;
    if (input->part && options->final_line_end != FINAL_LINE_END_REQUIRED)
        return SIGN_NONE; /* its container has been looked at */
    /* rsync zeroes the seconds, and keeps the nanoseconds. */
    if (input->modified >= 0 && input->modified < G_TIME_SPAN_SECOND)
        return SIGN_EPOCH;
    if (options->final_line_end == FINAL_LINE_END_REQUIRED)
        return SIGN_REQUIRED;
    return expects_line_end(input, options) && !options->whole_text ? sign_of_cut_upload(input, options) : SIGN_NONE;
}

const char *unfinished_sign(const struct job_input *input, const struct options *options) {
    return sign_texts[sign_of(input, options)];
}

bool unfinished_is_waived_by(const struct job_input *input, const struct options *options) {
    enum cut_sign sign = input->released ? sign_of(input, options) : SIGN_NONE;
    return sign == SIGN_TRANSFER || sign == SIGN_BLOCKS;
}

bool unfinished_blames_writer(const struct job_input *input, const struct options *options) {
    return sign_of(input, options) == SIGN_TRANSFER;
}

/* A header is remembered as its separator, a line feed and its text. */
static char **names_in(const char *header) {
    const char *text = strchr(header, '\n');
    g_autofree char *sep = g_strndup(header, text ? (size_t)(text - header) : 0);
    char **names = *sep ? g_strsplit(text + 1, sep, 0) : g_new0(char *, 1);
    for (char **name = names; *name; name++)
        g_strstrip(g_strdelimit(*name, "\"", ' '));
    return names;
}

static bool share_a_name(const char *header, const char *other) {
    g_auto(GStrv) names = names_in(header), others = names_in(other);
    for (char **name = names; *name; name++)
        if (**name && g_strv_contains((const char *const *)others, *name))
            return true;
    return g_str_equal(header, other);
}

int unfinished_refuse_rest(const struct job_input *input, const struct load_mark *last, const struct options *options,
                           const struct read_facts *facts, struct error *err) {
    /* With no header to miss, only `>>` tells the rest of a file from a new one. */
    bool goes_on = input->continues_path || (input->may_resume && last->header);
    if (!last->open_ended || !goes_on || facts->starts_new_line || input->as_is || input->size == 0 ||
        options->tail > 0 || !expects_line_end(input, options))
        return 0;
    if (last->header && facts->header && !dialect_is_remembered(facts->dialect) &&
        share_a_name(facts->header, last->header))
        return 0;
    return error_set(
        err, ERR_BAD_DATA,
        "the last file of this name had no final line end, and this looks like the rest of the record that "
        "was cut; have the whole file sent again, and it takes the cut one's place");
}
