/* The calling thread's identity. */
#pragma once

#include "base/buf.h"

#include <sys/types.h>

bool credentials_are_root(void);

/* Until credentials_return, this thread acts as that user and group. What it creates is theirs from its first moment,
 * quotas and reserved blocks hold it back, and its writes clear the set-ID bits. It keeps root's rights of access,
 * since the kernel has checked the user's, with groups that are not known here. */
MUST_CHECK int credentials_borrow(uid_t user, gid_t group);
/* Like credentials_borrow, but even root is held back: for rights that other users will come to share. */
MUST_CHECK int credentials_borrow_for_all(uid_t user, gid_t group);
void credentials_return(void);

/* Whether /proc shows us the exit status of that user's processes. */
bool credentials_may_inspect(uid_t user, gid_t group);
