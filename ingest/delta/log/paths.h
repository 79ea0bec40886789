/* How the keys of data files are named, and how the log spells them.
 *
 * Engines compare paths as strings, each in its own spelling. Spark's VACUUM deletes a live file whose logged path
 * differs from how Java spells it: `Z%C3%BCrich` for `Zürich`. delta-rs fails to remove a file that is logged as Java
 * does, and so doubles its rows. A key therefore holds only characters that all of them spell alike. */
#pragma once

#include "base/buf.h"

enum { MAX_FOLDER_NAME = 255 };

/* Between a key and the URI that the log has for it. The caller frees the result. */
char *path_of_key(const char *key);
char *key_of_path(const char *path);
/* The file name: what follows the key's last slash. */
const char *key_name(const char *key);
/* Whether every engine spells this logged path as it stands. */
bool path_is_portable(const char *path);

/* `column=value`; a NULL value is null. The caller frees it. */
char *partition_folder(const char *column, const char *value);
/* Whether the key starts with a folder that landfs, in any release, makes for that column. */
bool key_has_partition_folder(const char *key, const char *column);
