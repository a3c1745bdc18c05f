# Fetches packages from Debian sid and experimental without changing the system's apt state. Source it after lib.sh.
# Both suites change continuously, so a package's version cannot be pinned.

DEBIAN_STATE=$PARTS/debian-apt

# run_debian_apt TOOL ARGUMENT...: runs apt-get or apt-cache on the private state. Call update_debian_lists first.
# Packages come from sid, unless the arguments include `-t experimental`.
run_debian_apt() {
  "$1" -o Dir::Etc::SourceList="$DEBIAN_STATE/sources.list" -o Dir::Etc::SourceParts="$DEBIAN_STATE/empty" \
    -o Dir::Etc::Preferences=/dev/null -o Dir::Etc::PreferencesParts="$DEBIAN_STATE/empty" \
    -o Dir::State::Lists="$DEBIAN_STATE/lists" -o Dir::State::Status="$DEBIAN_STATE/status" \
    -o Dir::State::Extended_States="$DEBIAN_STATE/extended_states" -o Dir::Cache="$DEBIAN_STATE/cache" \
    -o APT::Sandbox::User="$(id -un)" -o Acquire::Languages=none -o Acquire::Retries=3 "${@:2}"
}

# Prints the URI of the Debian mirror that the system uses, or nothing if the system has no package lists.
get_debian_mirror() {
  apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Identifier: Packages' | sed -n 1p
}

# Downloads the package lists of sid and experimental, unless they are less than an hour old.
update_debian_lists() (
  mkdir -p "$DEBIAN_STATE"/{lists/partial,cache/archives/partial,empty}
  exec 9>"$DEBIAN_STATE/lock"
  flock 9
  [ -z "$(find "$DEBIAN_STATE" -maxdepth 1 -name updated -mmin -60)" ] || return 0

  [ -n "$(get_debian_mirror)" ] || as_root flock "$PARTS/apt.lock" apt-get update -qq
  mirror=$(get_debian_mirror)
  [ -n "$mirror" ] || fail "the system's apt sources have no Debian mirror"
  for suite in sid experimental; do
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
  done >"$DEBIAN_STATE/sources.list"
  # With an empty status file, apt resolves every dependency, including the C library.
  : >"$DEBIAN_STATE/status"
  run_debian_apt apt-get update -qq --error-on=any
  touch "$DEBIAN_STATE/updated"
)

# unpack_debian_packages PREFIX ARGUMENT...: unpacks the packages that `apt-get install ARGUMENT...` selects, with
# all their dependencies, into the directory PREFIX. No maintainer script runs. PREFIX/packages lists the versions.
# Does nothing if PREFIX was unpacked with the same arguments.
unpack_debian_packages() (
  prefix=$1
  shift
  exec 8>"$prefix.lock"
  flock 8
  [ "$(cat "$prefix/.installed" 2>/dev/null)" != "$*" ] || return 0

  update_debian_lists
  rm -rf "$prefix"
  mkdir -p "$prefix/archives/partial"
  run_debian_apt apt-get install -qq -y --download-only --no-install-recommends \
    -o Dir::Cache::Archives="$prefix/archives" "$@" >/dev/null
  find "$prefix/archives" -name '*.deb' -print0 | xargs -0 -P "$(nproc)" -I{} dpkg-deb -x {} "$prefix"
  find "$prefix/archives" -name '*.deb' -exec dpkg-deb -W {} \; | sort >"$prefix/packages"
  rm -r "$prefix/archives"
  echo "$*" >"$prefix/.installed"
)

# unpack_debian_rocm PREFIX PACKAGE...: unpacks packages of Debian's newest ROCm. PREFIX/rocm has the layout of
# /opt/rocm, and its lib directory also has the C library and the ELF interpreter that the packages need.
unpack_debian_rocm() {
  unpack_debian_packages "$1" -t experimental "${@:2}"
  [ ! -e "$1/rocm/lib" ] || return 0
  # The RUNPATH of libLLVM is $ORIGIN/../lib.
  ln -sfn x86_64-linux-gnu "$1/usr/lib/lib"
  mkdir -p "$1/rocm"
  ln -sfn ../usr/include "$1/rocm/include"
  ln -sfn ../usr/lib/x86_64-linux-gnu "$1/rocm/lib"
}
