#include "tools/verb.h"

extern const struct verb mount_verb, unmount_verb, restart_verb, check_verb, keeper_verb, load_verb, wait_verb,
    run_verb, status_verb, files_verb, why_verb, retry_verb, release_verb, dismiss_verb, reload_verb, retract_verb,
    rebuild_verb, preview_verb, show_verb, optimize_verb, vacuum_verb, erase_verb, verify_verb, reset_verb, adopt_verb,
    help_verb, worker_verb;

const struct verb *const verb_table[] = {
    &mount_verb,   &unmount_verb, &restart_verb, &check_verb, &load_verb,     &wait_verb,    &run_verb,
    &status_verb,  &files_verb,   &why_verb,     &retry_verb, &release_verb,  &dismiss_verb, &reload_verb,
    &retract_verb, &rebuild_verb, &preview_verb, &show_verb,  &optimize_verb, &vacuum_verb,  &erase_verb,
    &verify_verb,  &reset_verb,   &adopt_verb,   &help_verb,  &worker_verb,   &keeper_verb,  NULL,
};
