# What the scripts in this directory share. Source it.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Installed parts live outside the checkout, so that a second run finds them.
PARTS=${ROCSCOPE_PARTS:-${XDG_CACHE_HOME:-$HOME/.cache}/rocscope-ci}
mkdir -p "$PARTS"
export ROCSCOPE_REFERENCE_DATA=${ROCSCOPE_REFERENCE_DATA:-$PWD/../shared/data}
TARGET=$(realpath -m "${CARGO_TARGET_DIR:-target}")

# A script installs its parts before its first cargo command. `run` gets them early, by ending the script there.
if [ -n "${ROCSCOPE_INSTALL_ONLY:-}" ]; then cargo() { exit 0; }; fi

fail() { echo "error: $*" >&2 && exit 1; }

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

# apt_install PACKAGE...: installs those that are missing.
apt_install() {
  local package missing=()
  for package; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>&1)" = installed ] || missing+=("$package")
  done
  [ ${#missing[@]} = 0 ] && return
  as_root flock "$PARTS/apt.lock" sh -ec 'apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null' sh "${missing[@]}"
}

# conda_install NAME ARGUMENT...: makes the environment $PARTS/NAME from conda-forge.
conda_install() {
  local prefix=$PARTS/$1
  shift
  [ "$(cat "$prefix/.installed" 2>/dev/null)" = "$*" ] && return
  command -v micromamba >/dev/null || fail "this step needs micromamba on the PATH"
  rm -rf "$prefix"
  micromamba create -q -y -p "$prefix" -c conda-forge "$@" >/dev/null
  echo "$*" >"$prefix/.installed"
}

# Installs what the simulated device needs.
install_runtimes() {
  apt_install gcc libc6-dev linux-libc-dev patchelf
  conda_install rocm-6.0.2 rocr-runtime=6.0.2
  conda_install rocm-6.3.3 rocr-runtime=6.3.3 hip-runtime-amd=6.3.3
  source .ci/debian.sh
  unpack_debian_rocm "$PARTS/rocm-debian" \
    libamdhip64-dev libhiprtc-builtins7 libhsa-runtime-dev libhsa-amd-aqlprofile64-1 libroctx-dev
  export ROCSCOPE_ROCM_6_0=$PARTS/rocm-6.0.2 ROCSCOPE_ROCM_6_3=$PARTS/rocm-6.3.3
  export ROCSCOPE_ROCM_7_2=$PARTS/rocm-debian/rocm
}

# get_artifacts TARGET_NAME ARGUMENT...: runs `cargo ARGUMENT...` and prints the output files of the cargo target
# TARGET_NAME, one per line. The layout of the build directory is not a stable interface. Needs jq.
get_artifacts() {
  cargo "${@:2}" --message-format json-render-diagnostics |
    jq -r --arg name "$1" 'select(.reason == "compiler-artifact" and .target.name == $name) | .filenames[]'
}

# published FILTER: applies a jq filter to the metadata of each crate that is published.
published() {
  cargo metadata --no-deps --format-version 1 | jq -r ".packages[] | select(.publish != []) | $1"
}

# Succeeds if the recordings are there, and otherwise says what is left out.
has_reference_data() {
  [ -d "$ROCSCOPE_REFERENCE_DATA" ] && return
  echo "LEFT OUT: $1, because $ROCSCOPE_REFERENCE_DATA is absent"
  return 1
}
