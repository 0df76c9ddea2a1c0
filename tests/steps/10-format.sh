# Every Rust file is formatted, in whichever workspace.
. tests/steps/lib.sh

need_component fmt rustfmt
find . \( -name target -o -name node_modules \) -prune -o -name '*.rs' -print0 | xargs -0 rustfmt --check --edition 2024
