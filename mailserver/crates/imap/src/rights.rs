//! The rights and identifiers of RFC 4314 §2, as commands have them.

use store::{Identifier, Rights, RightsUpdate};

use crate::completion::Failure;

pub fn parse_update(text: &[u8]) -> Result<RightsUpdate, Failure> {
    let parse = |letters| Rights::from_letters(letters).ok_or(Failure::Bad("Unknown right"));
    match text {
        [b'+', rest @ ..] => parse(rest).map(RightsUpdate::Add),
        [b'-', rest @ ..] => parse(rest).map(RightsUpdate::Remove),
        _ => parse(text).map(RightsUpdate::Set),
    }
}

pub fn parse_identifier(text: &[u8]) -> Result<Identifier, Failure> {
    Ok(Identifier::parse(str::from_utf8(text).map_err(|_| Failure::Bad("The identifier is not UTF-8"))?)?)
}
