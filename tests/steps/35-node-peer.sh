# The WebSocket server, the form parser and the proxy that tests/tests/bodies talks to.
. tests/steps/lib.sh

need tinyproxy tinyproxy-bin
need_node
npm ci --silent --prefix tests/tests/bodies/peer
