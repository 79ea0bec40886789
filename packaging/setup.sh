#!/bin/sh
# setup.sh [deb] [fuzz] [test=DIR] [soak=DIR] [bench=DIR]: installs what is missing to build, and for each purpose.
set -eu

build_packages="build-essential pkg-config fuse3 libfuse3-dev libglib2.0-dev libsqlite3-dev libcjson-dev libinih-dev
    libxxhash-dev libpcre2-dev libexpat1-dev libsnappy-dev libzstd-dev liblz4-dev zlib1g-dev libisal-dev liblzma-dev
    libbz2-dev libbrotli-dev liblzo2-dev libarchive-dev libssl-dev libcurl4-openssl-dev libmicrohttpd-dev
    libsystemd-dev tzdata"
test_packages="systemd zsh man-db libcmocka-dev clang clang-format clang-tidy shellcheck bindfs rsync strace jq git sqlite3 logrotate
    gnupg openssl openssh-client openssh-sftp-server procps e2fsprogs btrfs-progs zstd bzip2 xz-utils lz4"
deb_packages="debhelper"
readers="polars pyarrow fastavro cramjam numpy"
checkers="zstandard pytest pytest-xdist pytest-timeout ruff mypy"

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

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

# install_python DIR VERSION PACKAGES: the independent readers, MinIO and those packages.
# shellcheck disable=SC2046,SC2086 # lists of words
install_python() {
    [ "$(cat "$1/.packages" 2>/dev/null)" != "$2 $readers $3" ] || return 0
    echo "Installing the independent readers into $1"
    set -f
    if command -v micromamba >/dev/null; then
        micromamba create -y -q -p "$1" -c conda-forge "python=$2" deltalake=1.5 python-duckdb minio-server $readers $3
    else
        install_debian python3-venv
        python3 -m venv "$1"
        "$1/bin/pip" install -q 'deltalake==1.5.*' duckdb $readers $(echo "$3" | sed 's/moto/moto[server]/')
    fi
    set +f
    echo "$2 $readers $3" >"$1/.packages"
}

# Neither Debian nor pip has it.
check_minio() {
    [ -x "$1/bin/minio" ] || command -v minio >/dev/null ||
        echo "The tests of object stores will fail until the program minio is on PATH." >&2
}

install_azurite() {
    [ ! -x "$1/azurite/node_modules/.bin/azurite" ] || return 0
    echo "Installing Azurite into $1"
    command -v npm >/dev/null || install_debian npm
    npm install --silent --no-audit --no-fund --ignore-scripts --omit=dev --prefix "$1/azurite" azurite@3
}

install_spark() {
    command -v java >/dev/null || install_debian default-jre-headless
    ! "$1/bin/python" -c 'import pyspark' 2>/dev/null || return 0
    echo "Installing Spark into $1"
    if command -v micromamba >/dev/null; then
        micromamba install -y -q -p "$1" -c conda-forge pyspark
    else
        "$1/bin/pip" install -q pyspark
    fi
}

# Only the checker is wanted: installing Debian's package would start a Prometheus server.
install_promtool() {
    [ ! -x "$1/bin/promtool" ] && ! command -v promtool >/dev/null || return 0
    if apt-cache show promtool >/dev/null 2>&1; then
        install_debian promtool
        return
    fi
    download=$(mktemp -d)
    as_root apt-get update -qq
    # apt downloads as the user _apt, who could not write into that folder.
    (cd "$download" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" prometheus && dpkg-deb --extract prometheus_*.deb .)
    install "$download/usr/bin/promtool" "$1/bin"
    rm -r "$download"
}

if ! command -v apt-get >/dev/null; then
    echo "setup knows Debian and Ubuntu only. Install the like of these by hand: $build_packages" >&2
    exit 1
fi
install_debian "$build_packages"
for purpose; do
    case $purpose in
    deb) install_debian "$deb_packages" ;;
    fuzz) install_debian libclang-rt-dev ;;
    test=*)
        install_debian "$test_packages $deb_packages"
        install_python "$(realpath -m "${purpose#test=}")" 3.12 "$checkers moto"
        install_promtool "${purpose#test=}"
        command -v node >/dev/null || install_debian nodejs
        command -v javac >/dev/null || install_debian default-jdk-headless
        install_azurite "${purpose#test=}"
        check_minio "${purpose#test=}"
        ;;
    bench=*)
        install_debian bindfs
        install_python "$(realpath -m "${purpose#bench=}")" 3.11 fastexcel
        install_spark "$(realpath -m "${purpose#bench=}")"
        check_minio "${purpose#bench=}"
        ;;
    soak=*) install_spark "$(realpath -m "${purpose#soak=}")" ;;
    esac
done
