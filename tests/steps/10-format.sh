# Every Rust file is formatted, those of the separate workspaces too.
. tests/steps/lib.sh

need_component fmt rustfmt
cargo fmt --all --check
for manifest in tests/*/Cargo.toml; do
  if grep -q '^\[workspace\]' "$manifest"; then cargo fmt --all --check --manifest-path "$manifest"; fi
done
