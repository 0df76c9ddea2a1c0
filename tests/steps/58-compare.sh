# okwire, OkHttp and curl against the same scripted servers. Each difference must be in the docs.
. tests/steps/lib.sh

need curl curl
need javac default-jdk-headless
# A jar is not on PATH, so `need` would always install it.
[ -e /usr/share/java/okhttp.jar ] || need okhttp.jar libokhttp-java
cargo run --locked --package okwire-compare
