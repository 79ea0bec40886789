/* A container is a file whose parts have sections of their own: a zip, a workbook, records of several types. Its
 * delivery has the bytes and no table. Each part is a delivery with a table and no bytes, and is compared, loaded and
 * refused like a file. No manifest tells of a container: one that the ledger has lost is split again, and its parts are
 * then found to have loaded.
 *
 * P1. A container is owed, as STAGE_SPLIT, for as long as one of its parts may yet load. A part is pending only while
 *     its container is split.
 * P2. A container is due for clean-up only after the clean-up of each part's feed has reached that part. So K1 holds
 *     for every table. */
#pragma once

#include "state/core/deliveries.h"

static inline bool delivery_is_part(const struct delivery *delivery) {
    return delivery->storage == STORAGE_CONTAINER;
}

/* The delivery that has its bytes: its container, or else itself. */
struct delivery delivery_holder(struct core *core, const struct delivery *delivery);
/* The key that its manifest entry has in `alias`. A part's stands for this very version of its container. */
int64_t delivery_alias(const struct delivery *delivery);

/* In order of number. */
#define FOR_EACH_PART(name, core, container_number) \
    for (struct delivery name = {0}; ledger_next_part((core)->ledger, container_number, &(name), &(core)->scratch);)
/* The container's own path if `name` is NULL. */
const char *part_path_in(struct core *core, const struct delivery *container, const char *name);
/* The last of its parts with that name, in one of these stages. */
bool part_named(struct core *core, const struct delivery *container, const char *name, stage_set stages,
                struct delivery *part);
/* Whether a later version of its file has loaded this part. */
bool part_was_replaced(struct core *core, const struct delivery *part);
/* Whether a load of its path is of a later version of its file, while it has not loaded itself. */
bool part_is_behind(struct core *core, const struct delivery *part, const struct delivery *load);
/* Sections change, and a file cannot be compared with its parts. So this finds a load into the delivery's table that
 * may have its rows in the other form. */
bool parts_find_other_form(struct core *core, const struct delivery *delivery, struct delivery *load);

/* The feed whose settings clean a container up at the time `due`, or NULL. The most careful of its parts' sections has
 * its way. */
struct feed *parts_cleaning_feed(struct core *core, struct delivery *container, int64_t *due);
/* delivery_arm_cleanup for a container: it arms the parts. */
void parts_arm_cleanup(struct core *core, struct delivery *container);
/* Clean-up has reached this part, and would take it if it were a file. */
void part_clear(struct core *core, struct delivery *part);
