//! Generates `docs/keys.md` from the fields of [`Config`](super::Config), their comments and their defaults.
//!
//! A comment's line that starts with `Default: ` says a default in words, where its value would not tell.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_yaml::Value;

use super::load::KnownKeys;

const WRITE: &str = "SHARDPOST_WRITE_KEYS=1 cargo test --workspace the_page_of_keys";

#[derive(Default)]
struct Field {
    name: String,
    rust_type: String,
    meaning: String,
    default_in_words: Option<String>,
}

/// By name. It relies on rustfmt's layout, and the test fails if it misses a field.
fn structs(crate_folder: &Path) -> BTreeMap<String, Vec<Field>> {
    let files = fs::read_dir(crate_folder.join("src/config")).unwrap().map(|file| file.unwrap().path());
    let files = files.chain([crate_folder.join("crates/auth/src/settings.rs")]);
    let text = String::from_iter(files.map(|file| fs::read_to_string(file).unwrap()));
    let read = |rest: &str| {
        let (name, body) = rest.split_once("\n}")?.0.split_once(" {\n")?;
        let (mut fields, mut field) = (Vec::new(), Field::default());
        for line in body.lines().map(str::trim) {
            if let Some(words) = line.strip_prefix("/// Default: ") {
                field.default_in_words = Some(words.trim_end_matches('.').into());
            } else if let Some(comment) = line.strip_prefix("///") {
                field.meaning += comment;
            } else if let Some((name, rust_type)) = line.strip_prefix("pub ").and_then(|line| line.split_once(": ")) {
                let rust_type = rust_type.trim_start_matches("Option<").trim_end_matches([',', '>']).into();
                fields.push(Field { name: name.into(), rust_type, ..std::mem::take(&mut field) });
            }
        }
        Some((name.to_owned(), fields))
    };
    text.split("\npub struct ").filter_map(read).collect()
}

fn kind(rust_type: &str) -> String {
    let word = match rust_type {
        "bool" => "boolean",
        "f64" => "number",
        "u16" | "u32" | "u64" | "NonZeroU32" => "integer",
        "PathBuf" => "path",
        "SocketAddr" => "address",
        "Size" => "size",
        "Seconds" => "time",
        "Pair" => "pair",
        "ScriptSource" => "script",
        _ => return rust_type.strip_prefix("Vec<").map_or("text".into(), |item| format!("list of {}", kind(item))),
    };
    word.into()
}

/// As it is best written in the file.
fn spell(value: &Value, rust_type: &str) -> String {
    let units: &[_] = match rust_type {
        "Size" => &[(1 << 30, "G"), (1 << 20, "M"), (1 << 10, "k")],
        "Seconds" => &[(3600, "h"), (60, "m"), (1, "s")],
        _ => &[],
    };
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Sequence(items) => {
            let items = items.iter().map(|item| spell(item, rust_type.trim_start_matches("Vec<")));
            format!("[{}]", Vec::from_iter(items).join(", "))
        }
        Value::Number(number) => {
            let whole = number.as_u64().filter(|whole| *whole > 0);
            let short =
                |(size, unit)| whole.filter(|whole| whole % size == 0).map(|all| format!("{}{unit}", all / size));
            units.iter().copied().find_map(short).unwrap_or(number.to_string().trim_end_matches(".0").into())
        }
        other => serde_json::to_string(other).unwrap(),
    }
}

struct Page {
    text: String,
    structs: BTreeMap<String, Vec<Field>>,
    /// Of the keys that have no row yet.
    defaults: BTreeMap<String, Value>,
}

impl Page {
    /// With those inside it.
    fn section(&mut self, path: &str, group: &Field) {
        let fields = self.structs.remove(&group.rust_type).unwrap();
        let (groups, keys): (Vec<_>, Vec<_>) = fields.iter().partition(|it| self.structs.contains_key(&it.rust_type));
        if !keys.is_empty() {
            let about = group.meaning.trim();
            assert!(!about.is_empty(), "{path} needs a comment");
            self.text +=
                &format!("\n## `{path}`\n\n{about}\n\n| Key | Type | Default | Meaning |\n|---|---|---|---|\n");
        }
        for Field { name, rust_type, meaning, default_in_words } in keys {
            assert!(!meaning.is_empty(), "{path}.{name} needs a comment");
            let value = spell(&self.defaults.remove(&format!("{path}.{name}")).unwrap(), rust_type);
            let default = default_in_words.clone().or((!value.is_empty()).then(|| format!("`{value}`")));
            self.text +=
                &format!("| `{path}.{name}` | {} | {} |{meaning} |\n", kind(rust_type), default.unwrap_or_default());
        }
        for inner in groups {
            self.section(format!("{path}.{}", inner.name).trim_start_matches('.'), inner);
        }
    }
}

#[test]
fn the_page_of_keys_is_current() {
    let crate_folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let text = format!(
        "<!-- Generated by `{WRITE}`. Do not edit. -->\n\n# Configuration keys\n\n\
        [Configuration](configuration.md) says how the file and its values are written, and how to check it.\n"
    );
    let mut page = Page { text, structs: structs(crate_folder), defaults: KnownKeys::new().unwrap().0 };
    page.section("", &Field { rust_type: "Config".into(), ..Field::default() });
    assert!(page.defaults.is_empty(), "no field was found for {:?}", page.defaults.keys());

    let file = crate_folder.join("../docs/keys.md");
    if std::env::var_os("SHARDPOST_WRITE_KEYS").is_some() {
        fs::write(&file, &page.text).unwrap();
    }
    assert!(fs::read_to_string(file).unwrap() == page.text, "run: {WRITE}");
}
