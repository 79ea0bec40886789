# shellcheck shell=sh
# Functions for packaging/setup.sh and tests/interop/setup_*.sh. Each installs only what is missing.

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# install_debian "PACKAGES"
install_debian() {
    missing=
    for package in $1; do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing="$missing $package"
    done
    [ -n "$missing" ] || return 0
    echo "Installing$missing"
    as_root apt-get update -qq
    # shellcheck disable=SC2086 # a list of words
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >/dev/null
}

# install_dnf "PACKAGES". It turns on no repository, since that is the owner's choice.
# shellcheck disable=SC2086 # a list of words
install_dnf() {
    ! rpm -q --whatprovides $1 >/dev/null 2>&1 || return 0
    as_root dnf install -y -q $1 && return 0
    echo "On RHEL 9 and its rebuilds, some of these are in CRB and EPEL; see docs/installing.md." >&2
    return 1
}

# install_pip DIR REQUIREMENT...
install_pip() {
    prefix=$1
    shift
    "$prefix/bin/python" -m pip install -q --disable-pip-version-check --root-user-action=ignore "$@"
}

# install_conda DIR PROGRAM PACKAGE: for a server that neither Debian nor PyPI has.
install_conda() {
    [ ! -x "$1/bin/$2" ] && ! command -v "$2" >/dev/null || return 0
    if ! command -v micromamba >/dev/null; then
        echo "The program $2 is needed. Put it on PATH, or put micromamba there to install it from conda-forge." >&2
        return 1
    fi
    echo "Installing $3 into $1"
    micromamba create -y -q -p "$1/opt/$3" -c conda-forge "$3"
    ln -sf "../opt/$3/bin/$2" "$1/bin/$2"
}

# install_jars FOLDER GROUP:ARTIFACT:VERSION[:CLASSIFIER]...: those jars from Maven Central, and all that they need.
install_jars() {
    folder=$1
    shift
    [ "$(cat "$folder/.artifacts" 2>/dev/null)" != "$*" ] || return 0
    echo "Installing $* into $folder"
    command -v mvn >/dev/null || install_debian maven
    rm -rf "$folder"
    mkdir -p "$folder"
    {
        echo '<project><modelVersion>4.0.0</modelVersion><groupId>landfs</groupId><artifactId>jars</artifactId>'
        echo '<version>1</version><dependencies>'
        printf '%s\n' "$@" | while IFS=: read -r group artifact version classifier; do
            echo "<dependency><groupId>$group</groupId><artifactId>$artifact</artifactId><version>$version</version>"
            echo "<classifier>$classifier</classifier></dependency>"
        done
        echo '</dependencies></project>'
    } >"$folder/pom.xml"
    mvn -q -B -f "$folder/pom.xml" org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies \
        -DoutputDirectory=. -DincludeScope=runtime -Dmdep.prependGroupId
    echo "$*" >"$folder/.artifacts"
}
