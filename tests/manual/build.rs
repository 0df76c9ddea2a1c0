//! Makes each page the documentation of a module, so that `cargo test` compiles its examples.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    println!("cargo::rerun-if-changed={}", root.join("docs").display());
    let mut pages = vec![root.join("README.md")];
    for entry in fs::read_dir(root.join("docs"))? {
        pages.push(entry?.path());
    }
    let module = |page: &Path| {
        let name = page.file_stem()?.to_str()?.to_lowercase().replace('-', "_");
        (page.extension()? == "md")
            .then(|| format!("#[doc = include_str!({page:?})]\nmod {name} {{}}\n"))
    };
    let out = env::var_os("OUT_DIR").expect("Cargo sets it");
    fs::write(
        Path::new(&out).join("pages.rs"),
        pages.iter().filter_map(|page| module(page)).collect::<String>(),
    )
}
