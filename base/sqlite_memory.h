#pragma once

/* Has SQLite end the process when it is out of memory, as GLib does. It would otherwise bind or read NULL in place of a
 * value, which looks like data. Call it before any other use of SQLite. */
void sqlite_require_memory(void);
