# shellcheck shell=sh
# Installs what the other scripts need and lack. They source this file from the repository's root.

# Servers are often off an ordinary user's PATH, and rustup's folder is until the next login.
PATH="$PATH:/usr/sbin:/usr/libexec:/opt/homebrew/bin:/usr/local/bin:/home/linuxbrew/.linuxbrew/bin"
PATH="$PATH:/opt/homebrew/opt/mysql@8.4/bin:/usr/local/opt/mysql@8.4/bin:${CARGO_HOME:-$HOME/.cargo}/bin"
export PATH

say() {
    printf '%s\n' "$*" >&2
}

fail() {
    say "error: $*"
    exit 1
}

have() {
    command -v "$1" >/dev/null 2>&1
}

as_root() {
    if [ "$(id -u)" -eq 0 ]; then
        "$@"
    elif have sudo; then
        sudo "$@"
    else
        fail "there is no sudo here. Run this as root, then try again: $*"
    fi
}

refresh_apt_lists() {
    if [ -z "${apt_lists_are_fresh:-}" ]; then
        # One unreachable source fails the update, though the lists that matter may be fine.
        as_root apt-get update -qq || say "apt-get update failed; trying the package lists at hand."
        apt_lists_are_fresh=yes
    fi
}

apt_install() {
    refresh_apt_lists
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-remove --no-install-recommends "$@" >&2
}

# install_packages WHAT APT_PACKAGES BREW_FORMULA
install_packages() {
    if have apt-get; then
        say "$1 is not installed. Installing it with apt: $2"
        # shellcheck disable=SC2086 # a list of words
        apt_install $2
    elif have brew && [ -n "$3" ]; then
        say "$1 is not installed. Installing it with Homebrew: $3"
        brew install "$3" >&2
    else
        fail "$1 is not installed. Install it with your package manager, then try again."
    fi
}

# need PROGRAM APT_PACKAGES [BREW_FORMULA]
need() {
    have "$1" || install_packages "$1" "$2" "${3:-}"
}

need_rust() {
    have cargo || fail "Rust is not installed. Get it from https://rustup.rs, then try again."
    need cc "gcc libc6-dev"
}

# The core packages hold the programs alone: no system service and no data folder.
need_mariadb() {
    have mariadbd || install_packages MariaDB "mariadb-server-core mariadb-client-core" mariadb
}

need_server() {
    [ -n "${RHUMB_MYSQLD:-}" ] || have mysqld || need_mariadb
}

# Either client will do, and installing one over the other's package would remove that.
need_client() {
    have mysql || need mariadb mariadb-client-core mariadb
    have mysqldump || need mariadb-dump mariadb-client mariadb
}

need_sysbench() {
    need sysbench sysbench sysbench
}

need_java() {
    # macOS has a javac that only says that there is none.
    javac -version >/dev/null 2>&1 || install_packages Java default-jdk-headless openjdk
    need mvn maven maven
}

need_php() {
    php -m 2>/dev/null | grep -q pdo_mysql || install_packages "PHP with PDO" "php-cli php-mysql" php
}

need_python() {
    python3 -c 'import ensurepip' 2>/dev/null || install_packages "Python with venv" python3-venv python
}

# Debian's package would also start a Prometheus service, so only this program is taken out of it.
need_promtool() {
    tools="${XDG_CACHE_HOME:-$HOME/.cache}/rhumb/prometheus"
    PATH="$PATH:$tools/usr/bin"
    have promtool && return
    have apt-get || { install_packages promtool "" prometheus && return; }
    say "promtool is not installed. Unpacking it into $tools"
    refresh_apt_lists
    apt-cache show promtool 2>/dev/null | grep -q . && package=promtool || package=prometheus
    mkdir -p "$tools"
    (cd "$tools" && rm -f ./*.deb && apt-get download -qq "$package" && dpkg-deb --extract ./*.deb . && rm ./*.deb) >&2
}

# npm_install FOLDER
npm_install() {
    need npm npm node
    [ -n "$(find "$1/node_modules" -prune -newer "$1/package-lock.json" 2>/dev/null)" ] ||
        npm --prefix "$1" ci --silent --no-audit --no-fund >&2
}

# RHUMB_CHROMIUM may name one that is not on the PATH.
need_browser() {
    [ -n "${RHUMB_CHROMIUM:-}" ] || need chromium chromium
    npm_install tests/browser
}

# For the tests that `scripts/test --all` adds. It fetches and builds their clients, which is quick when that is done.
need_other_languages() {
    need_promtool
    need_java
    need_php
    need_python
    need go golang-go go
    need faketime faketime libfaketime
    npm_install tests/drivers/node
    need_browser
    (
        cd tests/drivers || exit
        # Running a group with no tests fetches the runner too.
        mvn --batch-mode --quiet --file .. test -Dgroups=nothing
        for version in 2.5.0 3.2.0 3.3.2; do
            mvn --batch-mode --quiet --file ../xxl-job dependency:build-classpath -Dxxl.version=$version \
                -Dmdep.outputFile=target/clients/$version
        done
        go -C go test -vet=off -c -o /dev/null
        [ -x python/.venv/bin/pip ] || python3 -m venv python/.venv
        python/.venv/bin/pip install --quiet --disable-pip-version-check --no-compile --requirement python/requirements.txt
    ) >&2
}
