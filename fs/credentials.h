/* The calling thread's identity. */
#pragma once

#include "base/buf.h"

#include <sys/types.h>

bool credentials_are_root(void);

/* Until credentials_return, what this thread creates belongs to that user and group from its first moment. It keeps
 * root's rights, since the kernel has checked the user's, with groups that are not known here. */
MUST_CHECK int credentials_borrow(uid_t user, gid_t group);
void credentials_return(void);

/* Whether /proc shows us the exit status of that user's processes. */
bool credentials_may_inspect(uid_t user, gid_t group);
