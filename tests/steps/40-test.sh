# Unit tests, the simulator, the behaviour suite, real servers and the examples in the docs.
. tests/steps/lib.sh

need curl curl
need microsocks microsocks
need nghttpd nghttp2-server
need nginx nginx
need_node
need tinyproxy tinyproxy-bin
need xz xz-utils
# Unoptimised, r-nacos builds in a few minutes and is fast enough.
PATH=$TOOLS/rnacos/bin:$PATH
have rnacos || CARGO_PROFILE_DEV_DEBUG=0 cargo install --locked --debug --root "$TOOLS/rnacos" --version 0.8.8 rnacos
cargo test --locked --workspace --no-fail-fast
