# The core and the runtime-neutral client build for browsers. Each is built alone, or Cargo would
# unify the native features into it.
. tests/steps/lib.sh

build=(tests/wasm-toolchain cargo build --locked --target wasm32-unknown-unknown)
"${build[@]}" -p okwire-core --no-default-features
"${build[@]}" -p okwire
"${build[@]}" -p okwire --features cache
