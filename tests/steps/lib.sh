# Sourced by every step. Steps run from the root of the repository.
set -euo pipefail

# Tools that are not system packages live here, a directory each.
TOOLS=${XDG_CACHE_HOME:-$HOME/.cache}/okwire
PATH=$PATH:/usr/sbin

have() { command -v "$1" >/dev/null; }

fail() {
  echo "$*" >&2
  exit 1
}

# need PROGRAM DEBIAN_PACKAGE...: installs the packages unless PROGRAM is there already.
need() {
  local program=$1
  shift
  have "$program" && return
  have apt-get || fail "Please install $program (on Debian: $*)."
  local sudo=
  [ "$(id -u)" = 0 ] || sudo=sudo
  $sudo bash "$(dirname "${BASH_SOURCE[0]}")/apt-install.sh" "$@"
}

# conda_install DIRECTORY PACKAGE...: installs from conda-forge into $TOOLS/DIRECTORY.
conda_install() {
  local prefix=$TOOLS/$1
  shift
  micromamba create --quiet --yes --prefix "$prefix" --override-channels -c conda-forge "$@" >&2
}

# need_crate PROGRAM VERSION: puts a tool written in Rust on PATH. It comes ready-built from
# conda-forge where that is possible, and is compiled otherwise.
need_crate() {
  PATH=$TOOLS/$1/bin:$PATH
  have "$1" && return
  have micromamba && conda_install "$1" "$1=$2" && return
  cargo install --locked --root "$TOOLS/$1" --version "$2" "$1"
}

# need_component SUBCOMMAND COMPONENT: makes `cargo SUBCOMMAND` work.
need_component() {
  cargo "$1" --version >/dev/null 2>&1 || rustup component add "$2"
}

# need_node: puts Node 20.19 or later, and npm, on PATH. Debian 12's is too old for the tools in wasm/.
need_node() {
  PATH=$TOOLS/node/bin:$PATH
  has_node && return
  if have micromamba; then conda_install node nodejs=22; else need npm nodejs npm; fi
  hash -r
  has_node || fail "Please install Node 20.19 or later, with npm."
}

has_node() {
  have node && have npm && printf 'v20.19\n%s\n' "$(node --version)" | sort --version-sort --check=quiet
}

# features_of CRATE: its features, one a line.
features_of() {
  cargo metadata --no-deps --format-version 1 |
    jq --raw-output --arg crate "$1" '.packages[] | select(.name == $crate) | .features | keys - ["default"] | .[]'
}
