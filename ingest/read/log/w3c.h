/* W3C extended logs, as IIS and CloudFront write them. The last `#Fields:` line names the fields of those below it. */
#pragma once

#include "base/buf.h"

/* Whether the text starts with directives, one of which names fields that blanks separate; or has none, but goes on
 * from a load that remembered such a line. `remembered` may be NULL. */
bool w3c_recognises(struct span text, const char *remembered);
