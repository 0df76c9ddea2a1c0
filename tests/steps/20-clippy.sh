# No compiler or Clippy warning, in tests, examples and the separate workspaces either.
. tests/steps/lib.sh

need_component clippy clippy
cargo clippy --locked --workspace --all-targets -- -D warnings

# With the main workspace's directory and profile, the dependencies that they share are checked once.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target} CARGO_PROFILE_DEV_DEBUG=false
for manifest in tests/*/Cargo.toml; do
  grep -q '^\[workspace\]' "$manifest" || continue
  cargo clippy --locked --manifest-path "$manifest" --workspace --all-targets -- -D warnings
done
