# The npm package: its Rust and its scripts are clean, it builds, and it works in Node, Chromium and Vite.
. tests/steps/lib.sh

need_node
need chromium chromium

clippy=(tests/wasm-toolchain cargo clippy --locked --target wasm32-unknown-unknown -p okwire-wasm)
for build in engine servers cache events; do
  "${clippy[@]}" --no-default-features --features "$build" -- -D warnings
done

cd wasm
npm ci --no-audit --no-fund
npm run lint
# This runs tsc too.
npm run build
npx tsc -p ../examples/browser
npm test
