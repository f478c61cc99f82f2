//! One binary for all fuzz targets, which `run` builds. `SHARDPOST_FUZZ` names the target.
//!
//! A target panics if its parser does or breaks a promise, and else says whether the input was valid. `cargo test`
//! checks that each seed is, so that no target comes to stop at its parser's front door.

#![cfg_attr(fuzzing, no_main)]

mod imports;
mod jmap;
mod mime;
mod script;
mod sessions;
mod site;
mod stored;
mod texts;

#[cfg_attr(not(any(fuzzing, test)), expect(dead_code, reason = "a plain build only lists the names"))]
struct Target {
    name: &'static str,
    run: fn(&[u8]) -> bool,
    seeds: &'static [&'static [u8]],
}

fn targets() -> impl Iterator<Item = &'static Target> {
    [
        texts::TARGETS,
        mime::TARGETS,
        script::TARGETS,
        sessions::TARGETS,
        jmap::TARGETS,
        imports::TARGETS,
        stored::TARGETS,
    ]
    .into_iter()
    .flatten()
}

/// Waits take no time.
fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().start_paused(true).build().unwrap().block_on(work)
}

/// An input that stands for several files or connections has a form feed between them.
fn parts<const N: usize>(input: &[u8]) -> [&[u8]; N] {
    let mut parts = input.splitn(N, |byte| *byte == b'\x0c');
    std::array::from_fn(|_| parts.next().unwrap_or_default())
}

fn list() {
    targets().for_each(|target| println!("{}", target.name));
}

#[cfg(not(fuzzing))]
fn main() {
    list();
}

#[cfg(fuzzing)]
static CHOSEN: std::sync::LazyLock<&Target> = std::sync::LazyLock::new(|| {
    let Ok(name) = std::env::var("SHARDPOST_FUZZ") else {
        list();
        std::process::exit(0);
    };
    targets().find(|target| target.name == name).expect("a known target")
});

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(
    init: for (number, seed) in CHOSEN.seeds.iter().enumerate() {
        std::fs::write(format!("corpus/seed-{number}"), seed).expect("a folder `corpus` here");
    },
    |input: &[u8]| {
        (CHOSEN.run)(input);
    }
);

#[test]
fn every_target_takes_its_seeds_and_refuses_something_else() {
    let mut wrong = Vec::new();
    for Target { name, run, seeds } in targets() {
        let refused = seeds.iter().filter(|seed| !run(seed));
        wrong.extend(refused.map(|seed| format!("{name} refuses {}", seed.escape_ascii())));
        wrong.extend((seeds.is_empty() || run(b"\xff\xff\xff\n")).then(|| format!("{name} tells nothing apart")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
