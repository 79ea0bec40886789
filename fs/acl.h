/* The kernel knows nothing of the ACLs underneath, and a mode alone can allow more than they do: with an ACL, the group
 * bits are a mask, and a named user may have fewer rights than everybody else. */
#pragma once

#include <sys/stat.h>

/* Takes from the mode of the entry `name` of the directory `fd` whatever its ACL denies to anybody whom those bits
 * would let in. With a NULL name, `fd` is the file itself. */
void acl_narrow_mode(int fd, const char *name, struct stat *st);
