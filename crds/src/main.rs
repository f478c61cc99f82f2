//! Prints the CustomResourceDefinitions, or with the argument `reference` the manual's page on them.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    match std::env::args().nth(1).as_deref() {
        None => print!("{}", crds::manifest()?),
        Some("reference") => print!("{}", crds::reference()?),
        Some(_) => return Err("the only argument is `reference`".into()),
    }
    Ok(())
}
