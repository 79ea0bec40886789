/* One history: a seed decides the settings, what producers do, which faults come, and the order of everything. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "state/core/world.h"

#define MILLISECOND G_TIME_SPAN_MILLISECOND
#define SECOND G_TIME_SPAN_SECOND

enum fault {
    FAULT_KEEPER_DIES, /* and the holder starts another */
    FAULT_HOLDER_DIES,
    FAULT_STOP, /* whatever runs is stopped, and a mount or a `load` may follow */
    FAULT_POWER_CUT,
    FAULT_LEDGER_LOST, /* or put back from a backup */
    FAULT_LEDGER_FAILS,
    FAULT_DISK_FULL,
    FAULT_CLOCK_STEPS,
    FAULT_TABLE_HANGS,
    FAULT_WORKER_FAILS,
    FAULT_WRITER_DIES,
    FAULT_COUNT,
};

enum clean_up { CLEAN_UP_OFF, CLEAN_UP_DELETE, CLEAN_UP_MOVE };
enum rewrite { REWRITES_ASK, REWRITES_ADD, REWRITES_REPLACE, REWRITES_REFUSED };
enum twins { TWINS_BY_PATH, TWINS_LOAD, TWINS_BY_CONTENT };

/* Each history has only some of the habits and faults, so that the few that it has meet often. */
struct plan {
    int64_t settle;
    enum clean_up clean_up;
    enum rewrite rewrites;
    enum twins twins;
    enum write_mode write_mode;
    bool tails, has_small_batches, has_passthrough, has_operator, copies_logs, has_parts;
    bool has_past;          /* producers are at work before landfs first starts */
    bool is_always_mounted; /* and so may have two tables */
    uint32_t habits, faults;
    int calls_per_fault;
};

struct history {
    uint64_t seed;
    struct plan plan;
    struct arena strings;
    int64_t time; /* true time, which no clock shows */
    int64_t wall_offset, booted_at;
    bool was_set_back; /* the wall clock */
    bool is_calm;      /* faults have stopped */
    bool has_faulted;  /* in a way that may leave a whole file in doubt */
    bool has_orders;
    bool is_told;
    uint64_t digest; /* of the story, whether or not it is told */
    char *violation; /* the first */
};

extern struct history history;

/* Returns the first violation, or NULL. It lasts until the next history. */
const char *history_run(uint64_t seed, bool is_told);

/* From 0 to `bound` - 1. */
int random_below(int bound);
bool one_in(int odds);
/* The clock has been set back, and the ledger, which would know better, may be lost. */
bool times_may_mislead(void);
bool may_fault(enum fault fault);

int64_t wall_now(void);
struct moment moment_of_history(void);

#define FORMAT(...) arena_printf(&history.strings, __VA_ARGS__)
#define COPY(text) arena_strdup(&history.strings, text)
/* The arguments are evaluated only if the story is told. */
#define TELL(...) (history_mark(__LINE__), history.is_told ? history_tell(__VA_ARGS__) : (void)0)
void history_mark(int line);
void history_tell(const char *format, ...) PRINTF_LIKE(1, 2);
void violate(const char *format, ...) PRINTF_LIKE(1, 2);

/* The keeper does all that falls due in that time. */
void pass_time(int64_t duration);
/* Between two calls of a producer: time passes, the keeper works, faults come, and other producers have a turn. */
void meanwhile(void);
