# The manual's links resolve, and its TypeScript fits the npm package that an earlier step has built.
. tests/steps/lib.sh

need_node
node --test tests/manual/pages.test.mjs
