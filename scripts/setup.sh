# shellcheck shell=bash
# What the scripts need on Debian or Ubuntu, and how they get it. Sourced from the project's root.

build_packages=(
    build-essential cmake ninja-build pkg-config
    libglib2.0-dev libjansson-dev libyaml-dev libsqlite3-dev libzstd-dev libxxhash-dev libssl-dev zlib1g-dev
    libpq-dev libmariadb-dev libavro-dev libsnappy-dev liblzma-dev librdkafka-dev libcurl4-openssl-dev
)
demo_packages=(postgresql sqlite3)
test_packages=(
    libcmocka-dev clang-format clang-tidy shellcheck python3-venv mariadb-server-core mariadb-client
    bzip2 ca-certificates curl git openssl time default-jdk-headless maven
)
bench_packages=(pgcopydb pgloader)

# Servers that the distribution does not have, by the name that the tests know them under.
declare -A conda_servers=(
    [postgres13]=postgresql=13
    [postgres18]=postgresql=18
    [mysql]=mysql-server=8.4
    [mysql9]=mysql-server=9.6
)

# Root runs PostgreSQL as the user postgres, who cannot read root's home. tests/e2e/harness/servers.py agrees.
if ((EUID == 0)); then
    cache=${SEAM_TEST_CACHE:-/var/cache/seam-test}
else
    cache=${SEAM_TEST_CACHE:-$HOME/.cache/seam-test}
fi

install_packages() {
    local package missing=() sudo=()
    for package in "$@"; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || sudo=(sudo)
    echo "Installing ${missing[*]}"
    "${sudo[@]}" apt-get update -qq
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qqy --no-install-recommends "${missing[@]}" >/dev/null
}

install_build_packages() { install_packages "${build_packages[@]}" "${demo_packages[@]}" "$@"; }

install_python() {
    if ! cmp -s tests/requirements.txt "$cache/venv/requirements.txt"; then
        /usr/bin/python3 -m venv "$cache/venv"
        "$cache/venv/bin/pip" install -qr tests/requirements.txt
        cp tests/requirements.txt "$cache/venv/"
    fi
    PATH=$cache/venv/bin:$PATH
}

install_micromamba() {
    PATH=$PATH:$cache/bin
    command -v micromamba >/dev/null && return
    local machine
    machine=$(uname -m)
    curl -fsSL "https://micro.mamba.pm/api/micromamba/linux-${machine/x86_64/64}/latest" | tar -xjC "$cache" bin/micromamba
}

install_servers() {
    local name
    for name in "${!conda_servers[@]}"; do
        [[ -e $cache/$name/.complete ]] && continue
        echo "Installing ${conda_servers[$name]} from conda-forge"
        install_micromamba
        rm -rf "${cache:?}/$name"
        micromamba create -qy --always-copy -p "$cache/$name" --override-channels -c conda-forge \
            "${conda_servers[$name]}" >/dev/null
        touch "$cache/$name/.complete"
    done
}

# The jars that each tests/java/NAME.xml asks for, from Maven Central.
install_jars() {
    local list folder
    for list in tests/java/*.xml; do
        folder=$cache/$(basename "$list" .xml)
        cmp -s "$list" "$folder/pom.xml" && continue
        echo "Installing $(basename "$folder") from Maven Central"
        rm -rf "$folder"
        mvn -q -B -f "$list" org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies \
            -DoutputDirectory="$folder"
        cp "$list" "$folder/pom.xml"
    done
}

install_test_tools() {
    umask 022
    mkdir -p "$cache"
    install_build_packages "${test_packages[@]}" "$@"
    install_python
    install_servers
    install_jars
}

install_bench_tools() { install_test_tools "${bench_packages[@]}"; }

# build FOLDER TARGET [CMAKE_OPTION...]
build() {
    local folder=$1 target=$2 generator=(-G Ninja)
    shift 2
    [[ -e $folder/CMakeCache.txt ]] && generator=()
    cmake -B "$folder" "${generator[@]}" "$@" >/dev/null
    cmake --build "$folder" --parallel "$(nproc)" --target "$target" | sed '/^\[[0-9]*\/[0-9]*\] /d; /^ninja: no work/d'
}
