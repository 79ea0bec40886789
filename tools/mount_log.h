/* The log of a mount that runs in the background. Workers and hooks append to it too, so it is cut in place. */
#pragma once

/* A descriptor that is readable once the log has been written to, or -1. */
int mount_log_watch(const char *path);
/* Moves the lines of a log that has grown too long to `path`.1, in place of the ones before. */
void mount_log_trim(int watch_fd, const char *path);
