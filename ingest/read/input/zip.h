/* The members of a zip file, each as a blob that is cheap to read in order and slow to read backwards. A member's
 * checksum is verified when its last byte is read. */
#pragma once

#include "ingest/store/blob.h"

struct zip;

/* Whether a file that starts with these bytes is one. */
bool zip_has_magic(struct span start);
/* Members that together state more than `allowance` bytes are refused. `blob` must outlive the zip. */
MUST_CHECK int zip_open(const struct blob *blob, int64_t allowance, struct zip **zip, struct error *err);
void zip_close(struct zip *zip);

/* Of regular files only, in the order stored. */
size_t zip_count(const struct zip *zip);
const char *zip_name(const struct zip *zip, size_t index);
int64_t zip_size(const struct zip *zip, size_t index);
/* By name in any letter case; -1 if there is none. */
ssize_t zip_find(const struct zip *zip, const char *name);
/* `*member` lasts until the next call. */
MUST_CHECK int zip_member(struct zip *zip, size_t index, struct blob *member, struct error *err);
/* Reads what is left of the member, for its checksum. */
MUST_CHECK int zip_verify_member(struct zip *zip, struct error *err);
