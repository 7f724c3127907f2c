# shellcheck shell=bash
# What the scripts share. Each sources this file, which moves to the repository's root.
#
# KRN_BUILD names the build folder; the default is build.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

build=${KRN_BUILD:-build}
python=$PWD/.venv/bin/python
apt_is_current=

as_root() {
    if [ "$(id -u)" -eq 0 ]; then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        echo "error: sudo is missing; run this as root, then try again: $*" >&2
        return 1
    fi
}

update_apt() {
    [ -z "$apt_is_current" ] || return 0
    as_root apt-get update -qq >&2
    apt_is_current=yes
}

# Installs those of the packages that are missing. On other systems, CMake says what it cannot find.
need_packages() {
    command -v apt-get >/dev/null || return 0
    local package missing=()
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    echo "Installing with apt-get: ${missing[*]}" >&2
    update_apt
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# For the tests and the examples: OpenGL without a display, MPI, Python's headers, Clang for other GPUs' assembly,
# clinfo for a device's true attributes, Neovim as the language server's client, and the tools that an installation is tried with.
need_test_packages() {
    need_packages oclgrind libegl-dev libopengl-dev libgl-dev libegl-mesa0 libgl1-mesa-dri libopenmpi-dev openmpi-bin \
        clang g++ git make pkg-config dpkg-dev file man-db python3-dev clinfo neovim
}

# Prefers the LLVM that PoCL uses, since two versions in one process can clash.
need_libclang() {
    command -v apt-get >/dev/null || return 0
    ! compgen -G '/usr/lib/llvm-*/include/clang-c/Index.h' >/dev/null || return 0
    update_apt
    local version
    version=$(apt-cache depends --recurse --important pocl-opencl-icd | sed -n 's/^libclang-cpp\([0-9]\+\).*/\1/p')
    version=${version%%$'\n'*}
    need_packages "libclang${version:+-$version}-dev"
}

# Installs scripts/requirements/NAME.txt into .venv, for each NAME, unless it is there as it stands.
need_python() {
    if [ ! -x .venv/bin/pip ]; then
        need_packages python3 python3-venv
        echo "Making a Python environment in .venv" >&2
        /usr/bin/python3 -m venv .venv
    fi
    local name
    for name in "$@"; do
        ! cmp -s "scripts/requirements/$name.txt" ".venv/$name.txt" || continue
        echo "Installing scripts/requirements/$name.txt into .venv" >&2
        "$python" -m pip install --quiet --disable-pip-version-check -r "scripts/requirements/$name.txt" >&2
        cp "scripts/requirements/$name.txt" ".venv/$name.txt"
    done
}

# Configures the build folder. Any arguments go to CMake.
configure() {
    need_packages gcc libc6-dev cmake ninja-build re2c bison libpng-dev libjpeg-dev libminizip-dev libjansson-dev \
        libcmocka-dev libxxhash-dev opencl-c-headers ocl-icd-libopencl1 pocl-opencl-icd
    need_libclang
    CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja} cmake -S . -B "$build" --log-level=WARNING "$@" >/dev/null
}

# Builds the targets, or with none everything.
compile() {
    cmake --build "$build" --parallel "$(nproc)" ${1:+--target} "$@"
}

# Prints a script's opening comment.
show_help() {
    sed -n '2,/^[^#]/s/^# \?//p' "scripts/$1"
}
