//! Commands and their arguments. Mailbox names are still as the client spelled them.

use jiff::Timestamp;
use jiff::tz::Offset;
use winnow::Parser;
use winnow::ascii::{Caseless, space0};
use winnow::combinator::{alt, eof, opt, preceded, repeat, separated, separated_pair, terminated};
use winnow::token::{one_of, take_while};

use super::fetch::{FetchItem, fetch_items};
use super::primitive::{
    Input, Literal, Parsed, announcement, argument, astring, atom, date_time, is_atom_char, keyword, list,
    list_pattern, nstring, refuse, space, string,
};
use super::search::{SearchKey, search_program};
use super::sequence::{SequenceSet, sequence_set};
use crate::limits::MAX_TAG;

#[derive(Debug, PartialEq, Eq)]
pub enum Request {
    Capability,
    Noop,
    Logout,
    Id,
    StartTls,
    Login { name: Vec<u8>, password: Vec<u8> },
    Authenticate { mechanism: String, initial_response: Option<String> },
    Enable,
    Namespace,
    Select { mailbox: Vec<u8>, read_only: bool },
    Create { mailbox: Vec<u8> },
    Delete { mailbox: Vec<u8> },
    Rename { from: Vec<u8>, to: Vec<u8> },
    Subscribe { mailbox: Vec<u8>, subscribed: bool },
    List { reference: Vec<u8>, pattern: Vec<u8>, subscribed: bool, special_use: bool },
    Status { mailbox: Vec<u8>, items: Vec<StatusItem> },
    Append(Append),
    Idle,
    Check,
    Close,
    Unselect,
    Expunge { uids: Option<SequenceSet> },
    Search { numbering: Numbering, charset: Option<Vec<u8>>, key: SearchKey },
    Fetch { numbering: Numbering, set: SequenceSet, items: Vec<FetchItem> },
    Store { numbering: Numbering, set: SequenceSet, change: FlagChange, silent: bool, flags: Vec<Flag> },
    Copy { numbering: Numbering, set: SequenceSet, mailbox: Vec<u8>, moves: bool },
}

#[derive(Debug, PartialEq, Eq)]
pub struct Append {
    pub mailbox: Vec<u8>,
    pub flags: Vec<Flag>,
    pub received_at: Option<(Timestamp, Offset)>,
    pub message: Literal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numbering {
    Sequence,
    Uid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlagChange {
    Add,
    Remove,
    Replace,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatusItem {
    Messages,
    Recent,
    UidNext,
    UidValidity,
    Unseen,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Flag {
    Answered,
    Flagged,
    Deleted,
    Seen,
    Draft,
    Keyword(String),
}

impl Flag {
    /// `name` is in upper case and has no backslash.
    pub(super) fn system(name: &str) -> Option<Self> {
        match name {
            "ANSWERED" => Some(Self::Answered),
            "FLAGGED" => Some(Self::Flagged),
            "DELETED" => Some(Self::Deleted),
            "SEEN" => Some(Self::Seen),
            "DRAFT" => Some(Self::Draft),
            _ => None,
        }
    }
}

/// The tag to answer with, even if the rest of `command` cannot be read.
pub fn tag_of(mut command: &[u8]) -> Option<String> {
    let tag = terminated(tag, alt((space, eof.void()))).parse_next(&mut command).ok()?;
    Some(String::from_utf8_lossy(tag).into_owned())
}

/// The command's name in upper case, without `UID`, and the request; or else the text of a BAD.
pub fn parse(mut command: &[u8]) -> Result<(String, Request), &'static str> {
    let parsed = preceded((tag, space), terminated(named_request, (space0, eof))).parse_next(&mut command);
    parsed.map_err(|error| {
        let reason = error.into_inner().ok().and_then(|error| error.context().next().copied());
        reason.unwrap_or("The command or its arguments are malformed")
    })
}

/// Tells whether the literal announced at the end of `command` is the message of an APPEND.
pub fn parse_append(command: &[u8]) -> Option<Append> {
    preceded((tag, Caseless(" APPEND")), append).parse(command).ok()
}

fn tag<'a>(input: &mut Input<'a>) -> Parsed<&'a [u8]> {
    take_while(1..=MAX_TAG, |byte| (is_atom_char(byte) || byte == b']') && byte != b'+').parse_next(input)
}

fn named_request(input: &mut Input<'_>) -> Parsed<(String, Request)> {
    let numbering = opt(Caseless("UID ")).parse_next(input)?.map_or(Numbering::Sequence, |_| Numbering::Uid);
    let name = keyword(input)?;
    let request = match (name.as_str(), numbering) {
        ("EXPUNGE", Numbering::Uid) => Request::Expunge { uids: Some(argument(input, sequence_set)?) },
        ("SEARCH", _) => {
            let (charset, key) = argument(input, search_program)?;
            Request::Search { numbering, charset, key }
        }
        ("FETCH", _) => {
            Request::Fetch { numbering, set: argument(input, sequence_set)?, items: argument(input, fetch_items)? }
        }
        ("STORE", _) => store(input, numbering)?,
        ("COPY" | "MOVE", _) => {
            let (set, mailbox) = (argument(input, sequence_set)?, argument(input, astring)?);
            Request::Copy { numbering, set, mailbox, moves: name == "MOVE" }
        }
        (_, Numbering::Uid) => return refuse(input, "Unknown UID command"),
        (name, Numbering::Sequence) => request(input, name)?,
    };
    Ok((name, request))
}

fn request(input: &mut Input<'_>, name: &str) -> Parsed<Request> {
    Ok(match name {
        "CAPABILITY" => Request::Capability,
        "NOOP" => Request::Noop,
        "LOGOUT" => Request::Logout,
        "STARTTLS" => Request::StartTls,
        "NAMESPACE" => Request::Namespace,
        "IDLE" => Request::Idle,
        "CHECK" => Request::Check,
        "CLOSE" => Request::Close,
        "UNSELECT" => Request::Unselect,
        "EXPUNGE" => Request::Expunge { uids: None },
        "ID" => {
            let pairs = list(0, separated_pair(string, space, nstring));
            argument(input, alt((Caseless("NIL").void(), pairs.void()))).map(|()| Request::Id)?
        }
        "ENABLE" => repeat(1.., (space, atom).void()).map(|()| Request::Enable).parse_next(input)?,
        "LOGIN" => Request::Login { name: argument(input, astring)?, password: argument(input, astring)? },
        "AUTHENTICATE" => Request::Authenticate {
            mechanism: argument(input, atom)?,
            initial_response: opt(preceded(space, atom)).parse_next(input)?,
        },
        "SELECT" | "EXAMINE" => Request::Select { mailbox: argument(input, astring)?, read_only: name == "EXAMINE" },
        "CREATE" => Request::Create { mailbox: argument(input, astring)? },
        "DELETE" => Request::Delete { mailbox: argument(input, astring)? },
        "RENAME" => Request::Rename { from: argument(input, astring)?, to: argument(input, astring)? },
        "SUBSCRIBE" | "UNSUBSCRIBE" => {
            Request::Subscribe { mailbox: argument(input, astring)?, subscribed: name == "SUBSCRIBE" }
        }
        "LIST" => list_request(input)?,
        "LSUB" => {
            let (reference, pattern) = (argument(input, astring)?, argument(input, list_pattern)?);
            Request::List { reference, pattern, subscribed: true, special_use: false }
        }
        "STATUS" => {
            Request::Status { mailbox: argument(input, astring)?, items: argument(input, list(1, status_item))? }
        }
        "APPEND" => Request::Append(append(input)?),
        _ => return refuse(input, "Unknown command"),
    })
}

/// With the options of RFC 6154 §2 and RFC 3348, which ask for what is returned anyway.
fn list_request(input: &mut Input<'_>) -> Parsed<Request> {
    let selection = opt(preceded(space, list(0, Caseless("SPECIAL-USE")))).parse_next(input)?;
    let (reference, pattern) = (argument(input, astring)?, argument(input, list_pattern)?);
    let returned = list(0, alt((Caseless("SPECIAL-USE"), Caseless("CHILDREN"))));
    opt((Caseless(" RETURN "), returned)).parse_next(input)?;
    let special_use = selection.is_some_and(|options| !options.is_empty());
    Ok(Request::List { reference, pattern, subscribed: false, special_use })
}

fn status_item(input: &mut Input<'_>) -> Parsed<StatusItem> {
    Ok(match keyword(input)?.as_str() {
        "MESSAGES" => StatusItem::Messages,
        "RECENT" => StatusItem::Recent,
        "UIDNEXT" => StatusItem::UidNext,
        "UIDVALIDITY" => StatusItem::UidValidity,
        "UNSEEN" => StatusItem::Unseen,
        _ => return refuse(input, "Unknown status item"),
    })
}

fn append(input: &mut Input<'_>) -> Parsed<Append> {
    Ok(Append {
        mailbox: argument(input, astring)?,
        flags: opt(preceded(space, list(0, flag))).parse_next(input)?.into_iter().flatten().flatten().collect(),
        received_at: opt(preceded(space, date_time)).parse_next(input)?,
        message: argument(input, announcement)?,
    })
}

fn store(input: &mut Input<'_>, numbering: Numbering) -> Parsed<Request> {
    let set = argument(input, sequence_set)?;
    let (sign, _, silent) = argument(input, (opt(one_of(b"+-")), Caseless("FLAGS"), opt(Caseless(".SILENT"))))?;
    let change = match sign {
        Some(b'+') => FlagChange::Add,
        Some(_) => FlagChange::Remove,
        None => FlagChange::Replace,
    };
    let flags = argument(input, alt((list(0, flag), separated(1.., flag, space))))?.into_iter().flatten().collect();
    Ok(Request::Store { numbering, set, change, silent: silent.is_some(), flags })
}

/// `None` for `\Recent`, which tools that copy mail pass on as they fetched it.
fn flag(input: &mut Input<'_>) -> Parsed<Option<Flag>> {
    let (backslash, name) = (opt('\\'), atom).parse_next(input)?;
    if backslash.is_none() {
        return Ok(Some(Flag::Keyword(name)));
    }
    match name.to_ascii_uppercase().as_str() {
        "RECENT" => Ok(None),
        name => Flag::system(name).map_or_else(|| refuse(input, "Unknown system flag"), |flag| Ok(Some(flag))),
    }
}
