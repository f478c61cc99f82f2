//! The lexical rules that structured fields share (RFC 5322 §3.2), read leniently.

pub(crate) struct Lexer<'a> {
    rest: &'a [u8],
}

impl<'a> Lexer<'a> {
    pub fn new(value: &'a [u8]) -> Self {
        Self { rest: value }
    }

    pub fn peek(&self) -> Option<u8> {
        self.rest.first().copied()
    }

    pub fn take(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    pub fn eat(&mut self, byte: u8) -> bool {
        self.peek() == Some(byte) && self.take().is_some()
    }

    pub fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let len = self.rest.iter().take_while(|&&byte| wanted(byte)).count();
        let (taken, rest) = self.rest.split_at(len);
        self.rest = rest;
        taken
    }

    /// Skips white space and comments.
    pub fn skip_space(&mut self) {
        loop {
            self.take_while(|byte| byte.is_ascii_whitespace());
            if self.comment().is_none() {
                return;
            }
        }
    }

    pub fn comment(&mut self) -> Option<Vec<u8>> {
        self.enclosed(b'(', b')')
    }

    pub fn quoted(&mut self) -> Option<Vec<u8>> {
        self.enclosed(b'"', b'"')
    }

    /// A token of RFC 2045 §5.1 in lower case, and the space around it.
    pub fn token(&mut self) -> Option<String> {
        self.skip_space();
        let token = self.take_while(|byte| byte.is_ascii_graphic() && !br#"()<>@,;:\"/[]?="#.contains(&byte));
        self.skip_space();
        (!token.is_empty()).then(|| String::from_utf8_lossy(token).to_ascii_lowercase())
    }

    /// The end of the field closes whatever is open.
    fn enclosed(&mut self, open: u8, close: u8) -> Option<Vec<u8>> {
        if !self.eat(open) {
            return None;
        }
        let mut content = Vec::new();
        let mut depth = 0_usize;
        while let Some(byte) = self.take() {
            if byte == b'\\' {
                content.extend(self.take());
                continue;
            }
            if byte == close {
                let Some(outer) = depth.checked_sub(1) else { break };
                depth = outer;
            } else if byte == open {
                depth += 1;
            }
            content.push(byte);
        }
        Some(content)
    }
}
