/* bare_expat FILE...: parses each file with handlers that do nothing. */
#include <err.h>
#include <expat.h>
#include <fcntl.h>
#include <unistd.h>

enum { STEP = 64 << 10 };

static void on_start(void *context, const char *name, const char **attributes) {
    (void)context, (void)name, (void)attributes;
}

static void on_end(void *context, const char *name) {
    (void)context, (void)name;
}

static void on_text(void *context, const char *text, int len) {
    (void)context, (void)text, (void)len;
}

int main(int argc, char **argv) {
    XML_Parser parser = XML_ParserCreate(NULL);
    for (int i = 1; i < argc; i++) {
        XML_ParserReset(parser, NULL);
        XML_SetElementHandler(parser, on_start, on_end);
        XML_SetCharacterDataHandler(parser, on_text);
        int fd = open(argv[i], O_RDONLY);
        for (ssize_t got = 1; got > 0;) {
            got = read(fd, XML_GetBuffer(parser, STEP), STEP);
            if (got < 0 || XML_ParseBuffer(parser, (int)got, got == 0) != XML_STATUS_OK)
                errx(1, "cannot parse %s", argv[i]);
        }
        close(fd);
    }
    XML_ParserFree(parser);
    return 0;
}
