/* Which task is next: see core_next_task. */
#pragma once

struct dispatch *dispatch_new(void);
void dispatch_free(struct dispatch *dispatch);
