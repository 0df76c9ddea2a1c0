# The Rust adapter for browsers is clean, and one program runs alike natively and in Chromium.
. tests/steps/lib.sh

need_node
need chromium chromium
[ -d wasm/node_modules ] || npm ci --prefix wasm --no-audit --no-fund

export CARGO_TARGET_DIR=$PWD/target/wasm
wasm=(--locked --target wasm32-unknown-unknown --lib -p okwire-portable)
tests/wasm-toolchain cargo clippy "${wasm[@]}" -p okwire-fetch --all-features -- -D warnings
tests/wasm-toolchain cargo build "${wasm[@]}"
module=$CARGO_TARGET_DIR/wasm32-unknown-unknown/debug/okwire_portable.wasm
unset CARGO_TARGET_DIR

cargo run --locked --quiet -p okwire-bind -- "$module" wasm/generated/portable
node --test tests/portable/browser.test.mjs
