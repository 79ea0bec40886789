/* One line per event on standard error, as text or JSON. Messages are escaped here, so callers pass raw names. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

enum log_level { LOG_LEVEL_INFO, LOG_LEVEL_PROBLEM, LOG_LEVEL_OFF };

/* Call before any thread starts. Lines below `least` are dropped. */
void log_configure(enum log_level least, bool json);
/* `event` is a short fixed word, such as "commit", for machines to select on. */
void log_line(enum log_level level, const char *event, const char *format, ...) PRINTF_LIKE(3, 4);
