/* Numbers under which the ledger files a delivery, besides its path and its inode. None is 0, unless it says so. */
#pragma once

#include "state/model/file_stat.h"

/* The inode and its birth time. Manifests hold it. 0 without a birth time, since an inode alone is reused. */
int64_t key_of_file(const struct file_stat *file);
/* For a file on another filesystem than the source's, one version of it wherever that is mounted; else 0. */
int64_t key_across_mounts(const struct file_stat *file);
/* What a file keeps when its whole directory is copied. */
int64_t key_of_size_and_time(const struct file_stat *file);
int64_t key_of_version(int64_t number, int64_t modified);
/* Of what a container is known by, for one of its parts. */
int64_t key_of_part(int64_t container_key, const char *part);
/* These take a path's stem: see log_names.h. */
int64_t key_of_stem(const char *stem);
int64_t key_of_stem_and_time(const char *stem, int64_t modified);
/* For an unfinished version that is in the spool until its path has loaded a whole one. */
int64_t key_of_partial(const char *path);

/* For GLib's hash tables of struct file_stat, which go by same_file. */
unsigned file_identity_hash(const void *file);
int file_identities_equal(const void *a, const void *b);
