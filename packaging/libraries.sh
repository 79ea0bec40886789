#!/bin/sh
# libraries.sh NAME[:LEAST_VERSION]...: names each library that pkg-config lacks, or has too old.
status=0
for wanted; do
    name=${wanted%%:*}
    if ! found=$("$PKG_CONFIG" --modversion "$name" 2>/dev/null); then
        echo "The library $name is missing; \`make setup\` installs it." >&2
        status=1
    elif [ "$name" != "$wanted" ] && ! "$PKG_CONFIG" --atleast-version="${wanted#*:}" "$name"; then
        echo "The library $name is too old: landfs needs ${wanted#*:} or later, and this is $found." >&2
        status=1
    fi
done
exit "$status"
