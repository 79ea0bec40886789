/* The ledger's format; schema.c has its tables. The keeper is the only writer, and reports read on connections of their
 * own. Times are microseconds since the epoch. Paths are raw bytes, relative to the source. Absent values are NULL. */
#pragma once

#define LEDGER_FILE "ledger.db"
enum { LEDGER_FORMAT = 2 }; /* PRAGMA user_version */

/* The index `agenda` sorts deliveries by state, queue and due. These are the queues of those that are waiting. A ready
 * delivery, and one that awaits clean-up, is in the queue of its feed. Every other is in queue 0. */
enum { QUEUE_SETTLE, QUEUE_MARKER, QUEUE_JOB, QUEUE_DECISION };
/* In the agenda, a ready delivery has one of these in place of a time. */
enum { RANK_ARRIVAL = 1, RANK_BACKLOG = 2 };

/* The statements that make an empty ledger: what is about tables, and what is about deliveries. */
extern const char ledger_tables_schema[], ledger_deliveries_schema[];
/* Of the virtual table in queued.c, which is not stored. */
extern const char ledger_queued_columns[];
