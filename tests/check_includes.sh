#!/bin/sh
# Includes point one way: each folder may include itself and only the folders named after it here.
set -eu
status=0

layer() {
    folder=$1
    shift
    if [ ! -d "$folder" ]; then
        echo "there is no folder $folder" >&2
        exit 1
    fi
    allowed=$(printf '%s[/"]|' "$folder" "$@")
    if grep -rn --include='*.[ch]' '^#include "' "$folder" | grep -Ev "#include \"(${allowed%|})"; then
        echo "$folder may include only: $*" >&2
        status=1
    fi
}

layer base
layer state base
# The keeper's folders, each of which may include those before it. The headers in state/ itself are its interface.
below="base state/keeper.h state/files.h state/actions.h"
for job in model routing ledger core intake loading operator dispatch source daemon; do
    # shellcheck disable=SC2086 # a list of words
    layer "state/$job" $below
    below="$below state/$job"
done
layer state/report state/control/settings.h state/ledger state/model state/routing state/keeper.h base
layer state/control state/report state/ledger state/model state/keeper.h state/actions.h base
layer fs state/files.h state/keeper.h state/actions.h state/control state/report base
layer ingest base
layer ingest/simd base
layer ingest/column base
layer ingest/store base
layer ingest/json ingest/simd ingest/column base
layer ingest/parquet ingest/store ingest/json ingest/simd ingest/column base
layer ingest/schema ingest/json ingest/simd ingest/column base
layer ingest/read ingest/schema/value ingest/parquet ingest/store ingest/json ingest/simd ingest/column base
layer ingest/delta ingest/schema ingest/parquet ingest/store ingest/json ingest/column base
layer ingest/iceberg ingest/delta ingest/schema ingest/parquet ingest/store ingest/json ingest/column base
exit "$status"
