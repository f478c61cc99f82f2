//! Sizes as people write them.

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a size: give a whole number and perhaps a unit, as in 512k, 50M or 2G")]
pub struct InvalidSize(String);

/// Units are powers of 1024, however they are spelled: `M`, `MB`, `Mi` and `MiB` are the same.
pub fn parse_size(text: &str) -> Result<u64, InvalidSize> {
    let invalid = || InvalidSize(text.to_owned());
    let text = text.trim();
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let unit = unit.trim_start().to_ascii_lowercase();
    let shift = match unit.strip_suffix('b').unwrap_or(&unit) {
        "" => 0,
        "k" | "ki" => 10,
        "m" | "mi" => 20,
        "g" | "gi" => 30,
        "t" | "ti" => 40,
        _ => return Err(invalid()),
    };
    number.parse::<u64>().ok().and_then(|number| number.checked_mul(1 << shift)).ok_or_else(invalid)
}
