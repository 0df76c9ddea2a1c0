# Unit tests, the simulator, the behaviour suite, real servers and the examples in the docs.
. tests/steps/lib.sh

need curl curl
need microsocks microsocks
need nghttpd nghttp2-server
need nginx nginx
need node nodejs
need tinyproxy tinyproxy-bin
need xz xz-utils
cargo test --locked --workspace --no-fail-fast
