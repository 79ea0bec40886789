/* producer FOLDER FILES WRITES SIZE: makes FILES files of WRITES writes of SIZE bytes, and prints the longest time that
 * one took, in seconds. If FILES is -1, it makes one a millisecond until its input ends. */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int input_ends(void) {
    return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 1);
}

int main(int argc, char **argv) {
    if (argc != 5)
        errx(2, "usage: producer FOLDER FILES WRITES SIZE");
    long files = strtol(argv[2], NULL, 10), writes = strtol(argv[3], NULL, 10), size = strtol(argv[4], NULL, 10);
    char *lines = malloc(size);
    if (!lines || chdir(argv[1]) < 0)
        err(1, "%s", argv[1]);
    for (long i = 0; i < size; i++)
        lines[i] = (size - i) % 32 == 1 ? '\n' : i < 32 ? 'x' : '1'; /* a header, then numbers */
    double longest = 0;
    for (long file = 0; files < 0 ? !input_ends() : file < files; file++) {
        char name[64];
        snprintf(name, sizeof name, "%d-%ld.csv", getpid(), file);
        double start = now();
        int fd = open(name, O_WRONLY | O_CREAT | O_TRUNC, 0644);
        for (long i = 0; i < writes; i++)
            if (write(fd, lines, size) != size)
                err(1, "%s", name);
        if (close(fd) < 0)
            err(1, "%s", name);
        double taken = now() - start;
        longest = taken > longest ? taken : longest;
    }
    printf("%f\n", longest);
    free(lines);
    return 0;
}
