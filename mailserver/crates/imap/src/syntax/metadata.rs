//! The arguments of GETMETADATA and SETMETADATA (RFC 5464 §5). Names come out in lower case.

use winnow::Parser;
use winnow::ascii::Caseless;
use winnow::combinator::{alt, opt, preceded, separated_pair};

use super::primitive::{Input, Parsed, argument, astring, list, literal, nstring, number, one_or_list, refuse, space};
use crate::limits::MAX_ENTRY_NAMES;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct GetMetadata {
    pub mailbox: Vec<u8>,
    pub names: Vec<String>,
    /// How many levels below each name are wanted too.
    pub depth: usize,
    pub max_size: Option<usize>,
}

pub fn get_metadata(input: &mut Input<'_>) -> Parsed<GetMetadata> {
    let mut request = GetMetadata::default();
    options(input, &mut request)?;
    request.mailbox = argument(input, astring)?;
    // The RFC's examples have them here.
    options(input, &mut request)?;
    request.names = argument(input, one_or_list(entry_name))?;
    if request.names.len() > MAX_ENTRY_NAMES {
        return refuse(input, "Too many entries");
    }
    Ok(request)
}

fn options(input: &mut Input<'_>, request: &mut GetMetadata) -> Parsed<()> {
    let depth = alt(('0'.value(0), '1'.value(1), Caseless("infinity").value(usize::MAX)));
    let option = alt((
        preceded(Caseless("MAXSIZE "), number).map(|size| request.max_size = Some(size)),
        preceded(Caseless("DEPTH "), depth).map(|depth| request.depth = depth),
    ));
    opt((space, list(1, option))).void().parse_next(input)
}

pub fn new_values(input: &mut Input<'_>) -> Parsed<Vec<(String, Option<Vec<u8>>)>> {
    let value = alt((nstring, preceded('~', literal).map(Some)));
    let values = list(1, separated_pair(entry_name, space, value)).parse_next(input)?;
    if values.len() > MAX_ENTRY_NAMES {
        return refuse(input, "Too many entries");
    }
    if values.iter().any(|(name, _)| name.matches('/').count() < 2) {
        return refuse(input, "An entry's name has at least two levels");
    }
    Ok(values)
}

/// RFC 5464 §3.2.
fn entry_name(input: &mut Input<'_>) -> Parsed<String> {
    let name = String::from_utf8_lossy(&astring(input)?).to_ascii_lowercase();
    if !store::Annotations::is_name(&name) {
        return refuse(input, "An entry's name is a short path in ASCII below /private or /shared");
    }
    Ok(name)
}
