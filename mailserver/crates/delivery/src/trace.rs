//! The header lines that final delivery puts on top (RFC 5321, 4.4; RFC 9228).

use std::net::IpAddr;

use jiff::Timestamp;

/// None of the texts has a control character, so none can add a line.
pub(crate) struct Trace<'a> {
    pub sender: &'a [u8],
    pub client_name: &'a str,
    pub client_address: IpAddr,
    pub host: &'a str,
    pub utf8: bool,
    pub time: Timestamp,
}

impl Trace<'_> {
    /// Names no other recipient, as those may be blind copies.
    pub fn lines_for(&self, recipient: &str) -> Vec<u8> {
        let Self { client_name, host, .. } = self;
        let address = match self.client_address.to_canonical() {
            IpAddr::V4(address) => address.to_string(),
            IpAddr::V6(address) => format!("IPv6:{address}"),
        };
        // RFC 6531, 4.3.
        let protocol = if self.utf8 { "UTF8LMTP" } else { "LMTP" };
        let date = self.time.strftime("%a, %d %b %Y %H:%M:%S +0000");
        let rest = format!(
            ">\r\nDelivered-To: {recipient}\r\nReceived: from {client_name} ([{address}])\r\n\
             \tby {host} (ShardPost) with {protocol}\r\n\tfor <{recipient}>; {date}\r\n"
        );
        [b"Return-Path: <", self.sender, rest.as_bytes()].concat()
    }
}
