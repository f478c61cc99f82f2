use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{assert_consistent, scan, scan_in_pieces, text_in_pieces};

const FRAGMENTS: &[&str] = &[
    "Content-Type: multipart/mixed; boundary=a\r\n\r\n",
    "Content-Type: multipart/digest; boundary=\"ab\"\n",
    "Content-Type: message/rfc822\r\n",
    "Content-Type: text/html; charset=utf-7; n*0*=%4\r\n",
    "Content-Type: text/plain; charset=shift_jis\r\n",
    "Content-Transfer-Encoding: base64\r\n",
    "Content-Transfer-Encoding: quoted-printable\r\n",
    "\r\n--a\r\n",
    "--a\n",
    "--ab\r\n",
    "--a--",
    "--ab--\r\n",
    "\r\n",
    "\r\n\r\n",
    "\n",
    "\r",
    "\nTo: ",
    "\nDate: 31 Feb 99 ",
    "\nSubject: re: [",
    "\nReferences: <",
    "=?utf-8?q?",
    "?=",
];

fn mail() -> impl Strategy<Value = Vec<u8>> {
    let fragment = prop_oneof![
        6 => prop::sample::select(FRAGMENTS).prop_map(|text| text.as_bytes().to_vec()),
        2 => prop::collection::vec(prop::sample::select(&b"<>@,;:\"\\()[]=&#+- .a9"[..]), 0..12),
        1 => prop::collection::vec(any::<u8>(), 0..6),
    ];
    prop::collection::vec(fragment, 0..50).prop_map(|fragments| fragments.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn parts_nest_and_cover_the_message(raw in mail()) {
        let description = scan(&raw);
        assert_consistent(&raw, &description.root);
        prop_assert_eq!(description.size(), raw.len() as u64);
        prop_assert!(description.thread_keys().message_ids.len() <= 16);
    }

    #[test]
    fn cuts_make_no_difference(raw in mail(), piece in 1_usize..9) {
        prop_assert_eq!(scan_in_pieces(&raw, piece), scan(&raw));
        prop_assert_eq!(text_in_pieces(&raw, piece), text_in_pieces(&raw, usize::MAX));
    }

    #[test]
    fn prepending_equals_scanning_again(raw in mail()) {
        let trace = b"Received: by example.org;\r\n\t1 Jan 2026 00:00:00 +0000\r\n";
        let mut description = scan(&raw);
        description.prepend_header(trace.len() as u64);
        prop_assert_eq!(description, scan([trace, &raw[..]].concat()));
    }
}
