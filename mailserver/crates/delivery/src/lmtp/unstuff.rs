//! The message inside DATA (RFC 5321, 4.5.2). Only CRLF ends a line: a dot next to a bare LF or CR
//! is content, or a message could end early and have its rest run as commands.

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Unstuffer {
    #[default]
    LineStart,
    AfterDot,
    AfterDotCr,
    InLine,
    AfterCr,
    Ended,
}

impl Unstuffer {
    /// Adds the content to `output`, and returns how much of `input` belonged to the message.
    pub fn feed(&mut self, input: &[u8], output: &mut Vec<u8>) -> usize {
        let mut rest = input;
        while let Some(&byte) = rest.first() {
            let (used, next) = match (*self, byte) {
                (Self::Ended, _) => break,
                (Self::LineStart, b'.') => (1, Self::AfterDot),
                (Self::AfterDot, b'\r') => (1, Self::AfterDotCr),
                (Self::AfterDotCr, b'\n') => (1, Self::Ended),
                (Self::AfterDotCr, _) => {
                    output.push(b'\r');
                    (0, Self::InLine)
                }
                (Self::AfterCr, b'\n') => {
                    output.push(b'\n');
                    (1, Self::LineStart)
                }
                _ => {
                    let (used, next) =
                        memchr::memchr(b'\r', rest).map_or((rest.len(), Self::InLine), |at| (at + 1, Self::AfterCr));
                    output.extend_from_slice(&rest[..used]);
                    (used, next)
                }
            };
            (rest, *self) = (&rest[used..], next);
        }
        input.len() - rest.len()
    }
}

#[cfg(test)]
mod tests {
    use objects::{Random, SeededRandom};

    use super::*;

    #[test]
    fn any_message_comes_through_however_it_is_cut() {
        let random = SeededRandom::new(1);
        for _ in 0..5000 {
            let text: String =
                (0..random.next_u64() % 16).map(|_| ['.', '\r', '\n', 'x'][random.next_u64() as usize % 4]).collect();
            let message = text + "\r\n";
            let stuffed = format!("\r\n{message}").replace("\r\n.", "\r\n..");
            let wire = format!("{}.\r\nQUIT\r\n", &stuffed[2..]);

            let (mut unstuffer, mut output, mut used) = (Unstuffer::default(), Vec::new(), 0);
            for piece in wire.as_bytes().chunks(1 + random.next_u64() as usize % 7) {
                used += unstuffer.feed(piece, &mut output);
            }
            assert_eq!((output.as_slice(), &wire[used..]), (message.as_bytes(), "QUIT\r\n"));
        }
    }
}
