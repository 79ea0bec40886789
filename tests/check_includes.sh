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

# stack PARENT SHARED FOLDER...: each folder may include what is in SHARED, and the folders before it.
stack() {
    parent=$1
    shared=$2
    shift 2
    for found in "$parent"/*/; do
        case " $* " in
        *" $(basename "$found") "*) ;;
        *) echo "$found has no place in the order of $0" >&2 && status=1 ;;
        esac
    done
    for job; do
        # shellcheck disable=SC2086 # a list of words
        layer "$parent/$job" $shared
        shared="$shared $parent/$job"
    done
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
layer ingest/codec ingest/simd base
layer ingest/store base
layer ingest/json ingest/simd ingest/column base
layer ingest/columnar ingest/codec ingest/store ingest/json ingest/simd ingest/column base
formats="ingest/columnar ingest/codec ingest/store ingest/json ingest/simd ingest/column base"
# shellcheck disable=SC2086 # lists of words
{
    layer ingest/parquet $formats
    layer ingest/schema ingest/json ingest/simd ingest/column base
    layer ingest/read ingest/schema/value ingest/parquet $formats
    layer ingest/delta ingest/schema ingest/parquet $formats
    layer ingest/iceberg ingest/delta ingest/schema ingest/parquet $formats
}
# Inside these four, the headers that are named here are the interface, which any of their folders may include.
stack ingest/store "base ingest/store/store.h ingest/store/backend.h ingest/store/blob.h" http auth bucket
stack ingest/schema "ingest/schema/shape.h ingest/json ingest/simd ingest/column base" \
    value types sql rules infer convert
stack ingest/read "ingest/read/reader.h ingest/read/format.h ingest/schema/value ingest/parquet $formats" \
    input output tabular csv fixed excel log json xml text avro orc parquet split
stack ingest/delta "ingest/delta/table.h ingest/delta/inspect.h ingest/delta/upkeep.h ingest/schema ingest/parquet $formats" \
    types sql log manifest data change write maintain erase

# A tag has one definition, so that a search or a debugger finds the right one. options.h has a macro's `enum field`.
twice=$(grep -rhoE --include='*.[ch]' --exclude=options.h '(struct|union|enum) \w+ \{' base state fs ingest tools tests |
    cut -d' ' -f2 | sort | uniq -d)
if [ -n "$twice" ]; then
    printf 'these tags are defined more than once; give each a name of its own:\n%s\n' "$twice" >&2
    status=1
fi
exit "$status"
