# Every public item is documented, and every link in rustdoc resolves.
. tests/steps/lib.sh

export RUSTDOCFLAGS='-D warnings'
cargo doc --locked --no-deps --all-features -p okwire-core -p okwire -p okwire-native -p okwire-smol -p okwire-async-std -p okwire-blocking
tests/wasm-toolchain cargo doc --locked --no-deps --all-features --target wasm32-unknown-unknown -p okwire-fetch
