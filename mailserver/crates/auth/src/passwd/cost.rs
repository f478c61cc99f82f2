//! What checking a hash may cost. Anyone who knows a name can start a check, and it cannot be stopped.
//!
//! Each bound is some seconds of one core, and above the strongest preset of the usual tools.

use std::num::NonZeroU32;

use super::password::MALFORMED;

const TOO_COSTLY: &str = "checking the password's hash would take too much time or memory; make it with a lower cost";

const MAX_MEMORY_BYTES: u64 = 1 << 30;
/// Its memory times its passes.
const MAX_ARGON2_WORK_BYTES: u64 = 4 << 30;
const MAX_BCRYPT_COST: u32 = 16;
const MAX_SHA_CRYPT_ROUNDS: u32 = 1_000_000;
const MAX_PBKDF2_ROUNDS: u32 = 5_000_000;

type Checked<T = ()> = Result<T, &'static str>;

fn afford(is_affordable: bool) -> Checked {
    if is_affordable { Ok(()) } else { Err(TOO_COSTLY) }
}

pub(super) fn pbkdf2_rounds(text: &str) -> Checked<NonZeroU32> {
    let rounds: NonZeroU32 = text.parse().map_err(|_| MALFORMED)?;
    afford(rounds.get() <= MAX_PBKDF2_ROUNDS).map(|()| rounds)
}

pub(super) fn sha_crypt_rounds(field: &str) -> Checked<sha_crypt::Params> {
    let rounds = field.strip_prefix("rounds=").and_then(|number| number.parse().ok()).ok_or(MALFORMED)?;
    afford(rounds <= MAX_SHA_CRYPT_ROUNDS)?;
    sha_crypt::Params::new(rounds).map_err(|_| MALFORMED)
}

pub(super) fn check_bcrypt(text: &str) -> Checked {
    afford(text.parse::<bcrypt::HashParts>().map_err(|_| MALFORMED)?.get_cost() <= MAX_BCRYPT_COST)
}

pub(super) fn check_argon2(text: &str) -> Checked {
    let parsed = argon2::PasswordHash::new(text).ok().filter(|parsed| parsed.hash.is_some()).ok_or(MALFORMED)?;
    let number = |name| parsed.params.get_decimal(name).map(u64::from).ok_or(MALFORMED);
    let (memory, passes, lanes) = (number("m")? << 10, number("t")?, number("p")?);
    // Each lane takes 8 KiB at least.
    if lanes << 13 > memory {
        return Err(MALFORMED);
    }
    afford(memory <= MAX_MEMORY_BYTES && memory.saturating_mul(passes) <= MAX_ARGON2_WORK_BYTES)
}

pub(super) fn check_yescrypt(setting: &str) -> Checked {
    // The flavour, N and r. What may follow multiplies the time, and crypt_gensalt(3) writes none of it.
    afford(setting.len() <= 3)?;
    let params: yescrypt::Params = setting.parse().map_err(|_| MALFORMED)?;
    afford(params.n().saturating_mul(128 * u64::from(params.r())) <= MAX_MEMORY_BYTES)
}
