//! What ShardPost has written itself. A target adds the checksums, or no input would get past them.

use crate::{Target, block_on};

pub const TARGETS: &[Target] = &[
    Target {
        name: "archive",
        run: archive,
        seeds: &[br#"1{"folders":[{"path":["INBOX"],"is_selectable":true,"special_use":"\\Sent","acl":[{"to":"a:","rights":"lr"}]}],"is_whole":true,"scripts":[{"name":"a","source":"a2VlcDs=","is_active":true}]}
2{"folder":0,"numbers":{"uid_validity":1,"uid_next":4}}
3[{"uid":1,"flags":["\\Seen","a"],"size":2,"received":[1,60],"uidl":"a"},{"uid":2,"flags":[],"size":1}]
4a:
5lost
6{"problems":["a"]}"#],
    },
    Target {
        name: "backup",
        run: backup::fuzzing::object,
        seeds: &[
            br#"{"outline":{"folders":[{"path":["a"],"is_selectable":true}],"is_whole":true},"listings":[{"pages":[]}],"packs":[]}"#,
            br#"{"7":{"start":0,"end":9,"checksum":"0000000000000000000000000000000000000000000000000000000000000000"}}"#,
            br#"{"account":"a@example.org","uploaded_bytes":1,"problem_count":1,"problems":["a"]}"#,
        ],
    },
    Target {
        name: "record",
        run: store::fuzzing::record,
        seeds: &[
            b"\x01\x0a\x13\x02\x02\x02\x02\x02\x14\x02\0\x02\x40\x02\x02\0\x02\0\0\0\0\0",
            b"\x01\x0a\x02\x08\x01\x18\x02\x2a\x07\x0a\x05\x0a\0\x12\x01v\x32\x0e\x1a\x0c\x0a\x0a\x01\x02\x02\x02\x02\x14\x02\0\x02\x40",
            b"00000000000000000001:00112233445566778899aabbccddeeff",
        ],
    },
    Target { name: "bucket", run: store::fuzzing::bucket, seeds: &[b"\x01\x07abcdefgh\x01\x02\x01\x09"] },
    Target { name: "word_list", run: store::fuzzing::word_list, seeds: &[b"\x0a\x0b\x08\x01\x12\x07\nab\ncd\n\x10\x01"] },
    Target {
        name: "embedded_log",
        run: objects::fuzzing::log,
        seeds: &[b"\x07\x0a\x05p\0n\0o\x0e\x0a\x02\x08\x01\x22\x08\x0a\x01k\x12\x03\x0a\x01v\
            \x07\x0a\x05p\0n\0o\x0b\x1a\x06\x0a\x01a\x12\x01z\x2a\x01d"],
    },
];

/// Each line is a frame of docs/formats.md: the digit of its kind, and its content.
fn archive(input: &[u8]) -> bool {
    let mut file = b"ShardPost archive\n\0\x01".to_vec();
    let unsealed = [&file, input].concat();
    let chain = |before: &[u8], part: &[u8]| blake3::hash(&[before, part].concat()).as_bytes()[..16].to_vec();
    let mut checksum = chain(&[0; 16], &file);
    for (kind, plain) in input.split(|byte| *byte == b'\n').filter_map(<[u8]>::split_first) {
        let packed = zstd::bulk::compress(plain, 1).unwrap();
        let sizes = [plain.len(), packed.len()].map(|size| (size as u32).to_be_bytes());
        for part in [[&[kind & 0xf], sizes.as_flattened()].concat(), packed] {
            checksum = chain(&checksum, &part);
            file.extend([part, checksum.clone()].concat());
        }
    }
    block_on(async {
        let _ = transfer::verify_archive(unsealed.as_slice()).await;
        transfer::verify_archive(file.as_slice()).await.is_ok()
    })
}
