# Each optional feature for the cache, cookies, bodies, streams and spans builds alone. The workspace's own builds have
# them all at once, which would hide a missing `cfg`.
. tests/steps/lib.sh

need_component clippy clippy
for feature in brotli cache compress cookies download event-stream multipart nacos progress tracing websocket zstd; do
  cargo clippy --locked --quiet -p okwire --features "$feature" -- -D warnings
done
tests/wasm-toolchain cargo check --locked --target wasm32-unknown-unknown -p okwire --features event-stream,multipart,progress
