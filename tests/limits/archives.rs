use super::capped;
use crate::process::site;

/// Its one frame is an outline that claims to have `size` bytes, and its checksums are right.
fn archive(size: u32, packed: &[u8]) -> Vec<u8> {
    let chain = |before: &[u8], part: &[u8]| blake3::hash(&[before, part].concat()).as_bytes()[..16].to_vec();
    let mut bytes = b"ShardPost archive\n\0\x01".to_vec();
    let mut checksum = chain(&[0; 16], &bytes);
    let head = [&[1][..], &size.to_be_bytes(), &(packed.len() as u32).to_be_bytes()].concat();
    for part in [&head, packed] {
        checksum = chain(&checksum, part);
        bytes.extend([part, &checksum].concat());
    }
    bytes
}

#[test]
fn an_archive_is_not_unpacked_past_the_size_of_a_frame() {
    let site = site();
    let gigabytes = zstd::bulk::compress(&vec![b' '; 1 << 20], 3).unwrap().repeat(8192);
    for (size, why) in [(1 << 20, "buffer is too small"), ((256 << 20) + 1, "too large for its kind")] {
        std::fs::write(site.path().join("bomb"), archive(size, &gigabytes)).unwrap();
        let mut verify = capped(env!("CARGO_BIN_EXE_shardpostctl"), &site);
        let output = verify.args(["archive", "verify", "bomb"]).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && said.contains("is damaged") && said.contains(why), "{said}");
    }
}
