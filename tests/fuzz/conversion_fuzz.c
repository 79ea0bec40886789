/* The first byte chooses the token and the locale; the rest is a value's text. */
#include "tests/support/values.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const settings[] = {"locale=de-DE", "timeZone=Europe/Berlin"};
    static struct options *options[2];
    static struct value_parser parsers[2];
    struct error err;
    for (size_t i = 0; i < 2 && !options[i]; i++)
        g_assert(options_parse(settings, 2 * i, &options[i], &err) == 0 &&
                 notation_init(&parsers[i].notation, options[i], &err) == 0);
    if (size > 0)
        check_conversions(&parsers[data[0] & 1], data[0] & 2 ? TAG_VALUE : TAG_STRING,
                          (struct span){data + 1, size - 1});
    return 0;
}
