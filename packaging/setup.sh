#!/bin/sh
# setup.sh [deb] [fuzz] [test=DIR] [interop=DIR] [soak=DIR] [bench=DIR]
# Installs what is missing to build, and for each purpose. Run it from the top of the tree.
set -eu
. packaging/installers.sh

build_packages="build-essential pkg-config fuse3 libfuse3-dev libglib2.0-dev libsqlite3-dev libcjson-dev
    libxxhash-dev libpcre2-dev libexpat1-dev libsnappy-dev libzstd-dev liblz4-dev zlib1g-dev libisal-dev liblzma-dev
    libbz2-dev libbrotli-dev liblzo2-dev libarchive-dev libssl-dev libcurl4-openssl-dev libmicrohttpd-dev
    libsystemd-dev tzdata"
dnf_packages="gcc make pkgconf-pkg-config fuse3 fuse3-devel glib2-devel sqlite-devel cjson-devel xxhash-devel pcre2-devel
    expat-devel snappy-devel libzstd-devel lz4-devel zlib-devel isa-l-devel xz-devel bzip2-devel brotli-devel lzo-devel
    libarchive-devel openssl-devel libcurl-devel libmicrohttpd-devel systemd-devel tzdata glibc-gconv-extra"
test_packages="systemd zsh man-db libcmocka-dev shellcheck bindfs rsync strace jq git sqlite3 logrotate
    gnupg openssl openssh-client openssh-sftp-server procps e2fsprogs btrfs-progs zstd bzip2 xz-utils lz4
    tinyproxy-bin aria2 curl faketime libwrap0 acl attr smbclient libnfs-utils iproute2 zip gnucobol"
deb_packages="debhelper"
# The upgrade tests and the benchmark build 0.1.0 too.
first_release_packages="libinih-dev"
# Pinned, so that a new release of one of them cannot fail the tests.
delta_rs=deltalake==1.5.0
readers="$delta_rs duckdb==1.5.1 polars==1.44.* pyarrow==25.* fastavro==1.12.* cramjam==2.* xlwt==1.3.* numpy==2.*"
checkers="pyyaml zstandard google-crc32c pytest==9.* pytest-xdist==3.* pytest-timeout==2.* ruff==0.16.9 mypy==1.20.0 moto[server]==5.1.22"

# install_python DIR VERSION PACKAGES: the independent readers and those packages. VERSION is for micromamba.
# shellcheck disable=SC2046,SC2086 # lists of words
install_python() {
    [ "$(cat "$1/.packages" 2>/dev/null)" != "$2 $readers $3" ] || return 0
    echo "Installing the independent readers into $1"
    set -f
    if [ ! -e "$1/bin/python" ] && command -v micromamba >/dev/null; then
        micromamba create -y -q -p "$1" -c conda-forge "python=$2" pip \
            $(echo "$readers $3" | sed "s/$delta_rs//; s/duckdb/python-duckdb/; s/\[server]//")
        install_pip "$1" "$delta_rs" # conda-forge's build is several times slower than its makers'
    else
        [ -e "$1/bin/python" ] || create_venv "$1"
        install_pip "$1" $readers $3
    fi
    set +f
    echo "$2 $readers $3" >"$1/.packages"
}

# The tests need Python 3.11 or later, which on Ubuntu 22.04 is not the default one.
create_venv() {
    install_debian python3-venv
    python=/usr/bin/python3
    if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
        install_debian python3.11-venv
        python=/usr/bin/python3.11
    fi
    "$python" -m venv "$1"
}

# Each version of clang's tools lays code out, and warns, in its own way. Newer distributions no longer have this one.
install_clang_tools() {
    if apt-cache show clang-tidy-14 >/dev/null 2>&1; then
        install_debian "clang-format-14 clang-tidy-14"
    else
        install_pip "$1" clang-format==14.0.6 clang-tidy==14.0.6
    fi
}

install_azurite() {
    [ ! -x "$1/azurite/node_modules/.bin/azurite" ] || return 0
    echo "Installing Azurite into $1"
    command -v npm >/dev/null || install_debian npm
    npm install --silent --no-audit --no-fund --ignore-scripts --omit=dev --prefix "$1/azurite" azurite@3.35.0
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

# extract_program DIR PACKAGE PATH: for a package that would start a server if it were installed.
extract_program() {
    [ ! -x "$1/bin/${3##*/}" ] && ! command -v "${3##*/}" >/dev/null || return 0
    download=$(mktemp -d)
    as_root apt-get update -qq
    # apt downloads as the user _apt, who could not write into that folder.
    (cd "$download" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$2" && dpkg-deb --extract ./*.deb .)
    install "$download/$3" "$1/bin"
    rm -r "$download"
}

# extract_servers DIR PACKAGE...: the same for whole packages, which go into DIR/opt/servers.
extract_servers() {
    tree=$1/opt/servers
    shift
    [ "$(cat "$tree/.packages" 2>/dev/null)" != "$*" ] || return 0
    mkdir -p "$tree"
    download=$(mktemp -d)
    as_root apt-get update -qq
    (cd "$download" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$@")
    find "$download" -name '*.deb' -exec dpkg-deb --extract {} "$tree" ';'
    rm -r "$download"
    echo "$*" >"$tree/.packages"
}

install_promtool() {
    if apt-cache show promtool >/dev/null 2>&1; then
        install_debian promtool
    else
        extract_program "$1" prometheus usr/bin/promtool
    fi
}

if ! command -v apt-get >/dev/null && command -v dnf >/dev/null; then
    install_dnf "$dnf_packages"
    [ $# -gt 0 ] || exit 0
    echo "With dnf, setup installs only what the build needs. Tests, benchmarks and the package need Debian or Ubuntu." >&2
    exit 1
fi
if ! command -v apt-get >/dev/null; then
    echo "setup knows apt and dnf only. Install the like of these by hand: $build_packages" >&2
    exit 1
fi
install_debian "$build_packages"
for purpose; do
    case $purpose in
    deb) install_debian "$deb_packages" ;;
    fuzz) install_debian "clang libclang-rt-dev" ;;
    test=*)
        install_debian "$test_packages $deb_packages $first_release_packages"
        install_python "$(realpath -m "${purpose#test=}")" 3.12 "$checkers"
        install_clang_tools "${purpose#test=}"
        install_promtool "${purpose#test=}"
        extract_program "${purpose#test=}" vsftpd usr/sbin/vsftpd
        extract_servers "${purpose#test=}" nginx openssh-server samba samba-common-bin samba-vfs-modules rsyslog libestr0 libfastjson4 \
            nfs-ganesha nfs-ganesha-vfs libntirpc4.3 liburcu8 libnfsidmap1
        command -v node >/dev/null || install_debian nodejs
        command -v javac >/dev/null || install_debian default-jdk-headless
        install_azurite "${purpose#test=}"
        ;;
    interop=*)
        for script in tests/interop/setup_*.sh; do
            "$script" "$(realpath -m "${purpose#interop=}")"
        done
        ;;
    bench=*)
        install_debian "bindfs strace $first_release_packages"
        install_python "$(realpath -m "${purpose#bench=}")" 3.11 "fastexcel pytest"
        install_pip "${purpose#bench=}" chdb==4.4.0
        install_spark "$(realpath -m "${purpose#bench=}")"
        tests/interop/setup_spark.sh "$(realpath -m "${purpose#bench=}")"
        install_conda "$(realpath -m "${purpose#bench=}")" minio minio-server
        ;;
    soak=*)
        install_debian mmdebstrap
        install_spark "$(realpath -m "${purpose#soak=}")"
        ;;
    esac
done
