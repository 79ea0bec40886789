/* What the promises say should be in the tables. It sees what producers do and what is committed, and shares no code
 * with the core. Each written line has a number, which its copies keep wherever the rule for what is new relates them.
 *
 * Whole: a commit holds only versions that their writers finished.
 * Once: no line is in the tables twice, unless the rule says that its file is a new delivery.
 * Nothing vanishes: a line that is owed has loaded, or is still on the disk.
 * Clean-up takes only a file whose lines have all loaded. */
#pragma once

#include "state/actions.h"
#include "tests/sim/calls.h"
#include "tests/sim/tables.h"

void oracle_reset(void);

/* Adds a record with a value of its own. */
void oracle_add_record(struct bytes *bytes);
/* Makes these lines of their own, with the same values: they are to load although equal ones have. */
void oracle_make_twins(struct bytes *bytes);
/* The rule may rightly take these lines for the equal ones. */
void oracle_may_merge(const struct bytes *bytes);
/* These lines may load, even if a job that failed once wrote them. */
void oracle_vouch_for(const struct bytes *bytes);
/* The rule may rightly miss that one more file repeats these lines; or with -1, no longer. */
void oracle_may_repeat(const struct bytes *bytes, int times);
/* Whether a manifest tells of the file as it is. */
bool oracle_has_seen(const struct inode *file);
/* Some file may rightly wait for an operator. */
void oracle_may_hold(void);
bool oracle_allows_holding(void);

enum change_kind { CHANGE_APPENDS, CHANGE_EDITS, CHANGE_TRUNCATES };
enum job_end { JOB_SUCCEEDED, JOB_FAILED, JOB_INTERRUPTED };

void oracle_read(struct producer *producer, const struct inode *file);
void oracle_will_change(struct producer *producer, const struct inode *file, enum change_kind kind);
void oracle_written(const struct producer *producer);
void oracle_closed(const struct producer *producer);
/* `successor` takes the name, or is NULL. */
void oracle_will_lose_name(const struct inode *file, const char *path, const struct inode *successor);
void oracle_named(const struct inode *file, const char *from, const char *to);
void oracle_touched(const struct inode *file);
void oracle_job_ended(int64_t job, enum job_end end);

void oracle_keeper_started(void);
void oracle_ledger_failed(void);
void oracle_worker_failed(void);
void oracle_ledger_put_back(void);
void oracle_files_synced(void);
void oracle_power_cut(void);
void oracle_clock_stepped(void);
void oracle_ordered(enum action_kind kind, const char *id, const struct bytes *bytes);
bool oracle_is_released(const char *id);

void oracle_will_commit(const struct sim_table *table, const struct entry *entry);
void oracle_will_remove_rows(const struct entry *entry);
void oracle_will_clean_up(const struct inode *file, const char *path);
/* After every step. */
void oracle_check(void);
/* The value of a line that is owed and has not loaded, or 0. */
int oracle_first_missing(void);
int oracle_rows(void);
int oracle_next_line(void);
