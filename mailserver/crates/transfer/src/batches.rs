use store::portable::Item;

const MAX_MESSAGES: usize = 256;
/// One message by itself may have more.
const MAX_BYTES: u64 = 8 << 20;

/// Runs of items whose contents are to be in memory together.
pub fn batches(items: &[Item]) -> impl Iterator<Item = &[Item]> {
    runs(items, |item| item.size, MAX_MESSAGES, MAX_BYTES)
}

/// The same, with further limits.
pub(crate) fn runs<T>(mut rest: &[T], size: fn(&T) -> u64, messages: usize, bytes: u64) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || {
        let mut sum = 0u64;
        let fits = |item: &&T| {
            sum = sum.saturating_add(size(item));
            sum <= bytes.min(MAX_BYTES)
        };
        let count = rest.iter().take(messages.min(MAX_MESSAGES)).take_while(fits).count();
        rest.split_off(..count.max(1))
    })
}
