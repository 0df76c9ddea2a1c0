# Installs the npm package that judges the exported HAR files in the tests.
. tests/steps/lib.sh

need_node
[ -d "$TOOLS/har-validator/node_modules/har-validator" ] ||
  npm install --silent --ignore-scripts --prefix "$TOOLS/har-validator" har-validator@5.1.5
