/* What /proc tells of the process behind a request. A request names a thread, or 0 for one that is outside our PID
 * namespace. Any thread may call these. */
#pragma once

#include "base/buf.h"

#include <sys/types.h>

enum { PROGRAM_SIZE = 32, WRITER_NAME_SIZE = 128 };

struct processes;

struct processes *processes_new(void);
void processes_free(struct processes *processes);

/* Returns the thread's process, or 0. `name`, unless NULL, becomes "alice (rsync)". */
pid_t process_describe(struct processes *processes, pid_t thread, uid_t user, char name[WRITER_NAME_SIZE]);

enum closing_kind {
    CLOSING_CALLED, /* by close(), dup2() or exec */
    CLOSING_EXITED,
    CLOSING_KILLED,
    CLOSING_UNSEEN,
};

struct closing {
    enum closing_kind kind;
    int number;                 /* the exit status or the signal */
    char program[PROGRAM_SIZE]; /* of a process that is ending */
    const char *obstacle;       /* to seeing it */
};

/* Why a thread that is waiting for its FLUSH closes the file. */
struct closing process_closing(struct processes *processes, pid_t thread, uid_t user, gid_t group);

/* The process that a thread belongs to, and that process's parent; 0 if unknown. */
pid_t process_of(pid_t thread);
pid_t process_parent(pid_t thread);
/* Where it last ran, or -1. Never ask while it waits for a FLUSH, which exec may have sent: see process_closing. */
int process_core(pid_t thread);
/* Its real user; root if unknown. */
uid_t process_user(pid_t thread);
/* Whether process ids mean the same to that thread as to us. */
bool process_shares_namespace(pid_t thread);
/* "?" if unknown. */
void process_program(pid_t process, char program[static PROGRAM_SIZE]);
