# shellcheck shell=bash
# For scripts that fetch another architecture's packages without installing them.

# foreign_apt_open ARCH FOLDER: fetches the lists. Packages will arrive in FOLDER/archives.
foreign_apt_open() {
    debian_arch=${1/aarch64/arm64}
    debian_arch=${debian_arch/x86_64/amd64}
    mkdir -p "$2"/{lists,archives}/partial
    : >"$2/status"
    apt_options=(-o "Dir::State=$2" -o "Dir::State::status=$2/status" -o "Dir::Cache=$2"
        -o "APT::Architecture=$debian_arch" -o "APT::Architectures=$debian_arch"
        -o Dir::Cache::pkgcache=pkgcache.bin -o Acquire::Languages=none -o Debug::NoLocking=true
        -o "APT::Sandbox::User=$(id -un)")
    foreign apt-get -qq update
}

# foreign apt-get|apt-cache ARGUMENT...
foreign() {
    "$1" "${apt_options[@]}" "${@:2}"
}
