mod command;
mod conversation;
mod errors;
mod reply;
mod transaction;
mod unstuff;
mod wire;

pub(crate) use command::unquoted;
pub(crate) use conversation::Conversation;
pub(crate) use reply::Reply;
