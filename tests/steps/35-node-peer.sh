# The WebSocket server and the form parser that tests/tests/bodies talks to.
. tests/steps/lib.sh

need node nodejs
need npm npm
npm ci --silent --prefix tests/tests/bodies/peer
