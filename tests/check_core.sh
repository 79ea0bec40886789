#!/bin/sh
# The keeper's core reads no clock and makes no system call. Its object files, which are the arguments, may call only
# each other, the ledger, and these functions that work in memory.
set -eu

memory='XXH3_.*|arena_.*|buf_.*|error_(set|prefix)|escape_json|job_copy_settings|options_(assign|describe|free|parse)'
memory="$memory|parse_(duration|time)|path_(is_within|names_container)|(name|path)_without_endings"
memory="$memory|shard_owns|url_without_end_slashes"
memory="$memory|(__)?(mem|str)[a-z]*(_chk)?|__(asan|ubsan|stack_chk)_.*|_GLOBAL_OFFSET_TABLE_"
memory="$memory|g_(array|ptr_array|tree|hash_table|queue|string|regex|match_info|ascii|utf8|int64|assertion)_.*"
memory="$memory|g_(str.*|malloc.*|realloc_n|memdup2|free|error_free|canonicalize_filename)"
# routing/compile.c resolves paths, before the core is opened.
memory="$memory|routing_(free|section)|ledger_.*"

defined=$(nm --defined-only --format=just-symbols "$@")
if nm --undefined-only --format=just-symbols "$@" | sort -u | grep -Fxv "$defined" | grep -Exv "$memory"; then
    echo "the core may not call these: ask through state/core/world.h, or make it a step of a task" >&2
    exit 1
fi
