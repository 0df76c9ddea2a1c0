# Each feature builds alone. The workspace's own builds have them all at once, which would hide a missing `cfg`.
. tests/steps/lib.sh

need_component clippy clippy
need jq jq

lint() {
  echo "$*"
  cargo clippy --locked --quiet --no-default-features "$@" -- -D warnings
}

for crate in okwire-core okwire okwire-native; do
  features=$(features_of $crate)
  for feature in '' $features; do lint -p $crate --features="$feature"; done
done

# These only pass features on, and must offer all of them.
for crate in okwire-smol okwire-async-std okwire-blocking; do
  diff <(features_of okwire-native) <(features_of $crate) || fail "$crate lacks a feature of okwire-native."
done
runtimes=(-p okwire-smol -p okwire-async-std -p okwire-blocking)
lint "${runtimes[@]}"
lint "${runtimes[@]}" --all-features

features=$(features_of okwire-fetch)
for feature in '' $features; do
  tests/wasm-toolchain cargo clippy --locked --quiet --target wasm32-unknown-unknown -p okwire-fetch --features="$feature" -- -D warnings
done
