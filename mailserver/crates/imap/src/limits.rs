//! Every limit that a client can meet. `docs/limits.md` lists them.

use std::time::Duration;

/// A command with its literals, but without the message of an APPEND.
pub const MAX_COMMAND: usize = 1024 * 1024;
/// Room for the longest ID (RFC 2971 §3.3).
pub const MAX_COMMAND_BEFORE_LOGIN: usize = 32 * 1024;
/// A refused `{n+}` literal up to this size is read and dropped. A larger one ends the connection.
pub const MAX_DISCARDED_LITERAL: u64 = 1 << 30;
pub const MAX_TAG: usize = 128;
pub const MAX_FLAGS: usize = 256;
pub const MAX_FETCH_ITEMS: usize = 256;
/// Each decodes the part from its start.
pub const MAX_BINARY_ITEMS_OF_A_PART: usize = 8;
pub const MAX_FIELD_NAMES: usize = 256;
pub const MAX_SEARCH_KEYS: usize = 2000;
pub const MAX_SEARCH_DEPTH: usize = 100;
pub const MAX_LIST_PATTERN: usize = 2048;
pub const MAX_LIST_PATTERNS: usize = 64;
pub const MAX_ENTRY_NAMES: usize = 256;
pub const MAX_EVENT_GROUPS: usize = 32;
/// Further accounts that share with a NOTIFY client are looked at once a minute.
pub const MAX_WATCHED_ACCOUNTS: usize = 32;
/// Literals and URLs in one APPEND.
pub const MAX_UPLOAD_PARTS: usize = 10_000;
pub const MAX_URL: u64 = 8192;
/// Of the headers from which the URLs of one APPEND choose fields. What is not chosen counts against no other limit.
pub const MAX_URL_HEADER_BYTES: u64 = 32 << 20;
/// In a FLAGS response. Further keywords work all the same.
pub const MAX_ANNOUNCED_KEYWORDS: usize = 1000;
pub const MAX_BAD_COMMANDS_IN_A_ROW: u32 = 20;
pub const MAX_FAILED_LOGINS: u32 = 5;

/// Keeps the address translation in front of an idling client from forgetting it.
pub const IDLE_KEEPALIVE: Duration = Duration::from_secs(120);
