#include "ingest/schema/value/locale.h"

static const char *const commas[] = {",", NULL};
static const char *const spaces[] = {" ", "\u00a0", "\u202f", NULL};
static const char *const dots_or_spaces[] = {".", " ", "\u00a0", "\u202f", NULL};
static const char *const apostrophes[] = {"'", "\u2019", NULL};

/* The first row that lists the whole tag decides, or else the first that lists its language. */
static const struct {
    const char *tags;
    struct number_style style;
} number_styles[] = {
    {" en us ja ko zh th he ms fil sw ga es-mx es-us es-pe es-pr es-gt es-do es-hn es-ni es-pa es-sv ",
     {'.', commas, false}},
    {" hi en-in ta te ", {'.', commas, true}},
    {" de-ch de-li it-ch ", {'.', apostrophes, false}},
    {" de es it pt nl da tr id ro el hr sl sr vi is ca ", {',', dots_or_spaces, false}},
    {" fr sv nb nn no fi pl cs sk hu ru uk bg lt lv et en-za ", {',', spaces, false}},
};

static const struct {
    const char *tags, *names;
} month_names[] = {
    {" en us ", "january february march april may june july august september october november december"},
    {" de ", "januar|jänner februar märz|mrz april mai juni juli august september oktober november dezember"},
    {" fr ", "janvier février mars avril mai juin juillet août septembre octobre novembre décembre"},
    {" es ", "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre"},
    {" it ", "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre"},
    {" pt ", "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro"},
    {" nl ", "januari februari maart|mrt april mei juni juli augustus september oktober november december"},
    {" sv ", "januari februari mars april maj juni juli augusti september oktober november december"},
    {" da ", "januar februar marts april maj juni juli august september oktober november december"},
    {" nb nn no ", "januar februar mars april mai juni juli august september oktober november desember"},
};

int locale_find(const char *tag, struct locale *locale, struct error *err) {
    g_autofree char *lower = g_strdelimit(g_ascii_strdown(tag, (gssize)strcspn(tag, ".")), "_ ", '-');
    g_autofree char *whole = g_strdup_printf(" %s ", lower);
    g_autofree char *language = g_strdup_printf(" %.*s ", (int)strcspn(lower, "-"), lower);
    *locale = (struct locale){0};
    for (size_t i = 0; i < G_N_ELEMENTS(month_names); i++)
        if (strstr(month_names[i].tags, language))
            locale->months = month_names[i].names;
    for (int exact = 1; exact >= 0; exact--) {
        for (size_t i = 0; i < G_N_ELEMENTS(number_styles); i++) {
            if (strstr(number_styles[i].tags, exact ? whole : language)) {
                locale->numbers = number_styles[i].style;
                return 0;
            }
        }
    }
    return error_set(err, ERR_SETTING,
                     "locale: \"%s\" is not known; choose one that writes numbers alike: en-US (1,234.5), de-DE "
                     "(1.234,5), fr-FR (1 234,5) or de-CH (1'234.5)",
                     tag);
}

size_t locale_read_month(const struct locale *locale, struct span text, int *month) {
    char word[32];
    size_t len = 0, word_len = 0, letters = 0;
    for (; len < text.len && word_len < sizeof word - 8; letters++) {
        const char *at = (const char *)text.data + len;
        gunichar letter = g_utf8_get_char_validated(at, (gssize)(text.len - len));
        if (letter > 0x10FFFF || !g_unichar_isalpha(letter))
            break;
        word_len += (size_t)g_unichar_to_utf8(g_unichar_tolower(letter), word + word_len);
        len += (size_t)g_utf8_skip[(uint8_t)*at];
    }
    int found = 0, number = 1;
    for (const char *name = locale->months; letters >= 3 && *name;) {
        if (strncmp(name, word, word_len) == 0) {
            if (found && found != number)
                return 0;
            found = number;
        }
        name += strcspn(name, " |");
        number += *name == ' ';
        name += *name != 0;
    }
    *month = found;
    return found ? len : 0;
}
