/* What goes wrong. */
#pragma once

#include <stdbool.h>

/* One of the plan's faults comes, or one that lasts comes to its end. */
void faults_strike(void);
void faults_end(void);
/* A mount, or if the plan allows it a `load`. */
void faults_start_landfs(void);
/* Stops landfs, and starts it again without its ledger. */
void faults_rebuild_ledger(void);
