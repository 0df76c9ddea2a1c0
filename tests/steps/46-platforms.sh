# The native crates compile for other systems. The features with C in them are left out, as they would need each
# system's C compiler; no code of ours under them depends on the system.
. tests/steps/lib.sh

need_component clippy clippy
need jq jq

features=$(features_of okwire-native | grep -vxE 'aws-lc-rs|ring|zstd')
for target in x86_64-pc-windows-msvc aarch64-apple-darwin; do
  if [ ! -d "$(rustc --print target-libdir --target $target)" ] && ! rustup target add $target; then
    echo "Skipped $target: Rust's standard library for it cannot be had."
    continue
  fi
  cargo clippy --locked --target $target -p okwire-smol -p okwire-async-std -p okwire-blocking \
    --no-default-features --features "$features" -- -D warnings
done
