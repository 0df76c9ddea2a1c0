//! Runs the program natively: `portable ID ORIGIN…`.

fn main() -> okwire::Result<()> {
    let mut arguments = std::env::args().skip(1);
    let (id, origins) = (arguments.next().unwrap_or_default(), arguments.collect::<Vec<_>>());
    println!("{}", smol::block_on(okwire_portable::run(okwire_smol::builder, &id, &origins))?);
    Ok(())
}
