#!/bin/sh
# setup_readers.sh DIR: installs ClickHouse, and a DuckDB with its Delta extension.
set -eu
. packaging/installers.sh

# They are kept apart: ClickHouse needs pandas, which would change how pyarrow converts values for every other test.
[ -d "$1/opt/readers/chdb" ] ||
    install_pip "$1" --no-compile --no-warn-conflicts --target "$1/opt/readers" chdb==4.4.0 duckdb==1.5.5 duckdb-extension-delta==1.5.5
