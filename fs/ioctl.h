/* What a verb asks of a mount through an open directory of it. So the kernel says who is asking, any producer may ask,
 * and the mount learns of the asker's death. */
#pragma once

#include <linux/ioctl.h>
#include <stdint.h>

struct ioctl_text {
    char text[512];
};

/* The latest restart that has ended. */
struct ioctl_restart {
    int64_t began; /* on the monotonic clock; 0 if there was none */
    int32_t code, keeper;
    char message[1024];
};

enum { IOCTL_FAMILY = 0xDB };

/* The holder's process id, or 0 if it has another for the caller. */
#define IOCTL_DAEMON _IOR(IOCTL_FAMILY, 1, int32_t)
/* Only for root and the user who mounted. */
#define IOCTL_RESTART _IOR(IOCTL_FAMILY, 4, struct ioctl_restart)
/* From now on, what the caller's descendants write is held. The text is the job's command. */
#define IOCTL_JOB_BEGIN _IOW(IOCTL_FAMILY, 2, struct ioctl_text)
/* The text is empty if the job succeeded, and otherwise says how it ended. */
#define IOCTL_JOB_END _IOW(IOCTL_FAMILY, 3, struct ioctl_text)
