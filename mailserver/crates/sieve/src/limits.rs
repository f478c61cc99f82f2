//! Every bound. `docs/limits.md` lists them.

pub const MAX_SCRIPT_BYTES: usize = 1 << 20;
pub(crate) const MAX_COMPILED_BYTES: usize = 32 << 20;
/// Of blocks, and of tests.
pub(crate) const MAX_NESTING: usize = 32;
pub(crate) const MAX_REGEX_BYTES: usize = 256 << 10;

/// In one script, and global ones in one run.
pub(crate) const MAX_VARIABLES: usize = 255;
/// Holds the 4000 characters of RFC 5229 §6.
pub(crate) const MAX_VALUE_BYTES: usize = 16 << 10;
/// `${0}` to `${31}`.
pub(crate) const MAX_CAPTURES: usize = 32;
/// Of one argument, with its variables filled in.
pub(crate) const MAX_EXPANDED_BYTES: usize = 2 << 20;

/// That one test compares.
const MAX_VALUES: usize = 100_000;

pub(crate) const MAX_INCLUDES: usize = 255;
pub(crate) const MAX_INCLUDE_DEPTH: usize = 10;

/// Tests see so much of a header.
pub(crate) const MAX_HEADER_BYTES: u64 = 1 << 20;
pub(crate) const MAX_FIELDS: usize = 10_000;
pub(crate) const MAX_ADDED_BYTES: usize = 64 << 10;
pub(crate) const MAX_NOTIFY_RECIPIENTS: usize = 8;

pub(crate) const DAY: u64 = 86_400;
pub(crate) const MAX_VACATION_SECONDS: u64 = 365 * DAY;
pub(crate) const MAX_DUPLICATE_SECONDS: u64 = 7 * DAY;

/// Each holds for one script with all that it includes.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Commands, tests and turns of loops.
    pub steps: u64,
    /// A unit is about one byte that is decoded, copied or compared.
    pub work: u64,
    pub actions: usize,
    pub redirects: usize,
    pub notifications: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { steps: 200_000, work: 400_000_000, actions: 32, redirects: 4, notifications: 4 }
    }
}

pub(crate) fn check_values(count: usize) -> Result<(), String> {
    if count > MAX_VALUES { Err(format!("a test compares more than {MAX_VALUES} values")) } else { Ok(()) }
}

/// The work that is left. It stands in for time, so that the same run always ends the same way.
pub(crate) struct Budget(pub u64);

impl Budget {
    pub fn spend(&mut self, work: usize) -> Result<(), String> {
        let spent = || "the script does too much work on this message; use fewer or simpler tests".to_owned();
        self.0 = self.0.checked_sub(work as u64).ok_or_else(spent)?;
        Ok(())
    }
}
