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
    allowed=$(printf '%s/|' "$folder" "$@")
    if grep -rn --include='*.[ch]' '^#include "' "$folder" | grep -Ev "#include \"(${allowed%|})"; then
        echo "$folder may include only: $*" >&2
        status=1
    fi
}

layer base
layer state base
layer fs state base
layer ingest base
layer ingest/simd base
layer ingest/column base
layer ingest/store base
layer ingest/json ingest/simd ingest/column base
layer ingest/parquet ingest/store ingest/json ingest/simd ingest/column base
layer ingest/schema ingest/json ingest/simd ingest/column base
layer ingest/read ingest/parquet ingest/store ingest/json ingest/simd ingest/column base
layer ingest/delta ingest/schema ingest/parquet ingest/store ingest/json ingest/column base
layer ingest/iceberg ingest/delta ingest/schema ingest/parquet ingest/store ingest/json ingest/column base
exit "$status"
