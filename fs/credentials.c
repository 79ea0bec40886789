#include "fs/credentials.h"

#include <linux/capability.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

struct capabilities {
    struct __user_cap_header_struct header;
    struct __user_cap_data_struct words[_LINUX_CAPABILITY_U32S_3];
};

static _Thread_local bool has_other_identity, has_fewer_rights;

/* The process's own ids are cached: they never change, and every new file needs them. */
static uid_t own_user;
static gid_t own_group;
static struct capabilities own_rights = {.header.version = _LINUX_CAPABILITY_VERSION_3};

__attribute__((constructor)) static void note_own_identity(void) {
    own_user = geteuid();
    own_group = getegid();
    syscall(SYS_capget, &own_rights.header, own_rights.words);
}

bool credentials_are_root(void) {
    return own_user == 0;
}

static bool set_rights(uint32_t without) {
    struct capabilities rights = own_rights;
    rights.words[0].effective &= ~without;
    return syscall(SYS_capset, &rights.header, rights.words) == 0;
}

/* Neither call reports failure, but each returns the value in force. */
static bool set_identity(uid_t user, gid_t group) {
    setfsgid(group);
    setfsuid(user);
    return (gid_t)setfsgid(group) == group && (uid_t)setfsuid(user) == user;
}

static int borrow(uid_t user, gid_t group, bool held_back) {
    if (own_user != 0)
        return 0;
    has_other_identity = user != 0 || group != own_group;
    has_fewer_rights = held_back;
    /* In this order, because leaving root takes the rights of access away. */
    if ((!has_other_identity || set_identity(user, group)) &&
        (!held_back || set_rights(CAP_TO_MASK(CAP_FSETID) | CAP_TO_MASK(CAP_SYS_RESOURCE))))
        return 0;
    credentials_return();
    return -EPERM;
}

int credentials_borrow(uid_t user, gid_t group) {
    return borrow(user, group, user != 0);
}

int credentials_borrow_for_all(uid_t user, gid_t group) {
    return borrow(user, group, true);
}

void credentials_return(void) {
    if (has_other_identity) {
        setfsuid(0);
        setfsgid(own_group);
    }
    if (has_fewer_rights)
        set_rights(0);
    has_other_identity = has_fewer_rights = false;
}

bool credentials_may_inspect(uid_t user, gid_t group) {
    return (user == own_user && group == own_group) ||
           own_rights.words[CAP_TO_INDEX(CAP_SYS_PTRACE)].effective & CAP_TO_MASK(CAP_SYS_PTRACE);
}
