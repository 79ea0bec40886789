/* The filesystem underneath does slow work on a large file at moments when we hold a lock that all producers need.
 * These move that work to where it holds up nobody else. */
#pragma once

/* A file's blocks are freed when its last name and descriptor have gone. If it is large, this keeps it until the
 * request has been answered. `fd` may be an O_PATH descriptor, or -1. */
void large_file_keep(int fd);
/* Once the request has been answered: a descriptor to close, or -1. */
int large_file_take_kept(void);

/* ext4 writes a file out when it takes another's name, and when it is closed after a truncation. Call this before
 * either, with no hold. */
void large_file_write_out(int fd);
