/* Which task is next: see core_next_task. */
#pragma once

/* g_free frees it. */
struct dispatch *dispatch_new(void);
