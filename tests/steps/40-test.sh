# Unit tests, the simulator, the behaviour suite, real servers and the examples in the docs.
. tests/steps/lib.sh

need curl curl
need nginx nginx
cargo test --locked --workspace --no-fail-fast
