/* producer FOLDER FILES WRITES SIZE: makes FILES files of WRITES writes of SIZE bytes, and prints nothing. */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc != 5)
        errx(2, "usage: producer FOLDER FILES WRITES SIZE");
    long files = strtol(argv[2], NULL, 10), writes = strtol(argv[3], NULL, 10), size = strtol(argv[4], NULL, 10);
    char *lines = malloc(size);
    if (!lines || chdir(argv[1]) < 0)
        err(1, "%s", argv[1]);
    for (long i = 0; i < size; i++)
        lines[i] = (size - i) % 32 == 1 ? '\n' : i < 32 ? 'x' : '1'; /* a header, then numbers */
    for (long file = 0; file < files; file++) {
        char name[64];
        snprintf(name, sizeof name, "%d-%ld.csv", getpid(), file);
        int fd = open(name, O_WRONLY | O_CREAT | O_TRUNC, 0644);
        for (long i = 0; i < writes; i++)
            if (write(fd, lines, size) != size)
                err(1, "%s", name);
        if (close(fd) < 0)
            err(1, "%s", name);
    }
    free(lines);
    return 0;
}
