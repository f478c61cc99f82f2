//! Prints the CustomResourceDefinitions.

fn main() -> Result<(), serde_yaml::Error> {
    print!("{}", crds::manifest()?);
    Ok(())
}
