# The published crates depend on nothing that deny.toml bans, and only on its licences.
. tests/steps/lib.sh

need_crate cargo-deny 0.19.0
cargo deny --locked --workspace --exclude-unpublished check bans licenses

# The test kit does use tokio, so with it counted in the same ban must fail.
if report=$(cargo deny --locked --workspace --color never check bans 2>&1); then
  fail "The ban on tokio did not notice the test kit's tokio."
fi
grep -q "crate 'tokio = .*' is explicitly banned" <<<"$report" || fail "$report"
