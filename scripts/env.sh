# shellcheck shell=sh
# Sourced by the other scripts: where scripts/setup keeps what it installs, and where Rust is.
tools=${XDG_CACHE_HOME:-$HOME/.cache}/recut-dev
PATH=$tools/rust/bin:$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
