//! Finds what editors and copying do to the file, and names the line. YAML would take some of it for a value.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::{anyhow, bail};
use serde::de::{DeserializeSeed, Deserializer, EnumAccess, Error, MapAccess, SeqAccess, VariantAccess, Visitor};

const CURLY_QUOTES: [char; 7] = ['“', '”', '„', '‘', '’', '«', '»'];
const NO_BREAK_SPACE: char = '\u{a0}';

/// The file's text, without a byte order mark.
pub(super) fn text(bytes: &[u8]) -> anyhow::Result<&str> {
    let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    // UTF-16 without a byte order mark can be valid UTF-8, with many NULs.
    let text = valid.split('\0').next().unwrap_or_default();
    if text.len() < bytes.len() {
        bail!("line {}: this is not UTF-8; save the file as UTF-8", text.split('\n').count());
    }
    let text = text.trim_start_matches('\u{feff}');
    let Err(error) = Reader::over(text, None) else { return Ok(text) };
    let Some(place) = error.location() else { return Err(error.into()) };
    let line = text.lines().nth(place.line().saturating_sub(1)).unwrap_or_default();
    let why = match line.chars().nth(place.column().saturating_sub(1)) {
        Some('\t') => "indent with spaces, and not with tabs".into(),
        _ => error.to_string().replacen(&format!(" at line {} column {}", place.line(), place.column()), "", 1),
    };
    Err(anyhow!("line {}: {why}", place.line()))
}

/// Of a dotted key, in a text that has been proofread.
pub(super) fn line_of(text: &str, key: &str) -> Option<usize> {
    Some(Reader::over(text, Some(key)).err()?.location()?.line())
}

/// Walks the document and fails at what it looks for, as the parser tells a place only with an error.
struct Reader<'a> {
    source: &'a str,
    sought: Option<&'a str>,
    /// The dotted name of the group or value that is read.
    path: &'a str,
    /// The earlier keys of the group, if it is a key that is read.
    siblings: Option<&'a BTreeSet<String>>,
}

impl Reader<'_> {
    fn over(source: &str, sought: Option<&str>) -> Result<(), serde_yaml::Error> {
        let reader = Reader { source, sought, path: "", siblings: None };
        reader.deserialize(serde_yaml::Deserializer::from_str(source)).map(drop)
    }

    fn slip_in(&self, text: &str) -> Option<&'static str> {
        let is_bare = || {
            let is_quoted = ['"', '\''].iter().any(|quote| self.source.contains(&format!("{quote}{text}")));
            !is_quoted && !text.contains('\n')
        };
        let is_key = self.siblings.is_some();
        let has_odd_space = text.trim_matches(NO_BREAK_SPACE) != text || text.contains(":\u{a0}");
        if text.starts_with(CURLY_QUOTES) && text.ends_with(CURLY_QUOTES) && is_bare() {
            Some("typographic quotes are no quotes in YAML; write \" in their place")
        } else if has_odd_space && (is_key || is_bare()) {
            Some("there is a no-break space; write a plain one in its place")
        } else {
            None
        }
    }
}

impl<'de> DeserializeSeed<'de> for Reader<'_> {
    /// The dotted name of a key.
    type Value = Option<String>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! pass_over {
    ($($visit:ident($($kind:ty)?)),*) => {$(
        fn $visit<E>(self $(, _: $kind)?) -> Result<Self::Value, E> {
            Ok(None)
        }
    )*};
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = Option<String>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("YAML")
    }

    pass_over!(visit_none(), visit_unit(), visit_bool(bool), visit_f64(f64));
    pass_over!(visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_u128(u128));

    fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
        if let Some(slip) = self.slip_in(text) {
            return Err(E::custom(slip));
        }
        let Some(siblings) = self.siblings else { return Ok(None) };
        let name = if self.path.is_empty() { text.into() } else { format!("{}.{text}", self.path) };
        if siblings.contains(&name) || self.sought == Some(&name) {
            return Err(E::custom(format_args!("the key `{}` is there twice", text.escape_debug())));
        }
        Ok(Some(name))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        while items.next_element_seed(Reader { siblings: None, ..self })?.is_some() {}
        Ok(None)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let mut names = BTreeSet::new();
        while let Some(name) = entries.next_key_seed(Reader { siblings: Some(&names), ..self })? {
            entries.next_value_seed(Reader { path: name.as_deref().unwrap_or(self.path), siblings: None, ..self })?;
            names.extend(name);
        }
        Ok(None)
    }

    /// A value with a tag.
    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<Self::Value, A::Error> {
        tagged.variant::<String>()?.1.newtype_variant_seed(self)
    }
}
