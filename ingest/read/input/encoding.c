#include "ingest/read/input/encoding.h"

#include <glib.h>

/* Matched against the name in capitals, without its punctuation or Java's "x-". */
static const struct {
    const char *pattern, *name;
} spellings[] = {
    {"^(UTF8(SIG|BOM)?|CP65001)$", "UTF-8"},
    {"^UTF(16|32)([LB]E|)$", "UTF-\\1\\2"},
    {"^UNICODE(B|L)(IG|ITTLE)UNMARKED$", "UTF-16\\1E"},
    {"^(LATIN\\d+|ISO8859\\d\\d?|ISO2022(JP|KR|CN)|EUC(JP|KR|CN|TW)|KOI8[RU]|BIG5HKSCS)$", "\\1"},
    {"^(?:WINDOWS|WIN|MS|CP)(125\\d|874|93[26]|949|950)$", "CP\\1"},
    {"^(?:IBM|CP)0*(037|277|943|114\\d)$", "IBM\\1"},
    {"^SHIFTJIS$", "SHIFT_JIS"},
    {"^USASCII$", "ASCII"},
    {"^MACROMAN$", "MACINTOSH"},
};

const char *encoding_for_iconv(const char *name) {
    if (!name || !g_str_is_ascii(name))
        return name;
    if (g_ascii_strcasecmp(name, MIXED_ENCODING) == 0)
        return "UTF-16LE";
    g_autoptr(GString) bare = g_string_new(NULL);
    for (const char *at = name + (g_ascii_strncasecmp(name, "x-", 2) == 0 ? 2 : 0); *at; at++)
        if (*at != '-' && *at != '_' && *at != ' ')
            g_string_append_c(bare, g_ascii_toupper(*at));
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        g_autoptr(GRegex) pattern = g_regex_new(spellings[i].pattern, 0, 0, NULL);
        g_autoptr(GMatchInfo) match = NULL;
        if (g_regex_match(pattern, bare->str, 0, &match)) {
            g_autofree char *known = g_match_info_expand_references(match, spellings[i].name, NULL);
            return g_str_equal(known, "UTF-8") ? NULL : g_intern_string(known);
        }
    }
    return name;
}

bool encoding_is_ebcdic(const char *encoding) {
    g_autofree char *zero = encoding ? g_convert("\xf0", 1, "UTF-8", encoding, NULL, NULL, NULL) : NULL;
    return g_strcmp0(zero, "0") == 0;
}
