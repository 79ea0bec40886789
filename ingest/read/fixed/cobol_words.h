/* The words of a COBOL copybook, in fixed or free source format. */
#pragma once

#include "base/arena.h"

struct cobol_word {
    const char *text; /* "." ends an entry, and "" the copybook; a literal is only its opening quote */
    size_t line;
};

/* In fixed format, only columns 8 to 72 hold code. Returns a GArray of words whose last is "". */
GArray *cobol_split_words(struct span source, bool is_fixed_format, struct arena *arena);
