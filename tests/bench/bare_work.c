/* bare_work: does the part of a load that no parser can spare. Each line of its input is "ACTION OFFSET LENGTH PATH".
 * It reads that range of the file, and hashes it (h) or compresses it with Snappy (c). */
#include <err.h>
#include <fcntl.h>
#include <snappy-c.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

enum { STEP = 128 << 10 };

int main(void) {
    static char plain[STEP], packed[2 * STEP], line[8192];
    unsigned long sum = 0;
    while (fgets(line, sizeof line, stdin)) {
        char *rest = line + 1;
        long offset = strtol(rest, &rest, 10), end = offset + strtol(rest, &rest, 10);
        const char *path = strtok(rest + 1, "\n");
        int fd = open(path, O_RDONLY);
        for (ssize_t got; offset < end; offset += got) {
            if ((got = pread(fd, plain, end - offset < STEP ? end - offset : STEP, offset)) <= 0)
                err(1, "%s", path);
            size_t size = sizeof packed;
            sum += *line == 'h' ? XXH3_128bits(plain, got).low64 : snappy_compress(plain, got, packed, &size) + size;
        }
        close(fd);
    }
    printf("%lu\n", sum);
    return 0;
}
