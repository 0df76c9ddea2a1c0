# The outside suite http-cache-tests, through the npm package that an earlier step has built.
. tests/steps/lib.sh

need_node
cd tests/cache-suite
npm install --no-audit --no-fund
node --test suite.test.mjs
