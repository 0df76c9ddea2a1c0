# No compiler or Clippy warning, in tests and examples either.
. tests/steps/lib.sh

need_component clippy clippy
cargo clippy --locked --workspace --all-targets -- -D warnings
