#include "fs/credentials.h"

#include <linux/capability.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

struct capabilities {
    struct __user_cap_header_struct header;
    struct __user_cap_data_struct words[_LINUX_CAPABILITY_U32S_3];
};

static _Thread_local bool borrowed;

/* They never change, and every new file asks for them. */
static uid_t own_user;
static gid_t own_group;

__attribute__((constructor)) static void note_own_identity(void) {
    own_user = geteuid();
    own_group = getegid();
}

bool credentials_are_root(void) {
    return own_user == 0;
}

static struct capabilities read_capabilities(void) {
    struct capabilities held = {.header.version = _LINUX_CAPABILITY_VERSION_3};
    syscall(SYS_capget, &held.header, held.words);
    return held;
}

int credentials_borrow(uid_t user, gid_t group) {
    if (own_user != 0 || (user == 0 && group == own_group))
        return 0;
    struct capabilities held = read_capabilities();
    borrowed = true;
    setfsgid(group);
    setfsuid(user);
    /* Neither reports failure, but each returns the value in force. Leaving root has taken the capabilities away. */
    if ((gid_t)setfsgid(group) == group && (uid_t)setfsuid(user) == user &&
        syscall(SYS_capset, &held.header, held.words) == 0)
        return 0;
    credentials_return();
    return -EPERM;
}

void credentials_return(void) {
    if (!borrowed)
        return;
    borrowed = false;
    setfsuid(0);
    setfsgid(own_group);
}

bool credentials_may_inspect(uid_t user, gid_t group) {
    return (user == own_user && group == own_group) ||
           read_capabilities().words[CAP_TO_INDEX(CAP_SYS_PTRACE)].effective & CAP_TO_MASK(CAP_SYS_PTRACE);
}
