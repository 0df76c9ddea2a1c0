# The packages can be made, and the README's programs work in new projects outside the checkout.
. tests/steps/lib.sh

need git git
need openssl openssl
need_node
node --test tests/manual/newcomer.test.mjs
