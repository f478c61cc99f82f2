use message::{decode_header, fold};

use crate::{scan, text_in_pieces};

#[test]
fn encoded_words() {
    for (value, text) in [
        ("a =?ISO-8859-1?Q?b_=E4?=\r\n =?utf-8*de?b?w7Y=?= c", "a b äö c"),
        ("=?utf-8?Q?=C3?= =?UTF-8?Q?=A4?=", "ä"),
        ("=?iso-2022-jp?B?GyRCMnEbKEI=?= =?iso-2022-jp?B?GyRCMHcbKEI=?=", "会員"),
        ("=?utf-7?Q?+AOQ-?=", "ä"),
        ("=?broken =?x?y?z?= 会", "=?broken =?x?y?z?= 会"),
    ] {
        assert_eq!(decode_header(value.as_bytes()), text);
    }
}

#[test]
fn folding_ignores_case_width_and_composition() {
    assert_eq!(fold("ÄΣ Ａß"), fold("a\u{308}ς aSS"));
}

#[test]
fn folding_in_runs_gives_what_the_tables_give_for_the_whole() {
    let pieces = ["A", "z ", "\u{301}", "\u{323}", "É", "ẞ", "İ", "Σ", "\u{212a}", "ﬁ", "\u{345}", "한"];
    for code in 0..pieces.len().pow(4) {
        let text = String::from_iter((0..4).map(|place| pieces[code / pieces.len().pow(place) % pieces.len()]));
        let decomposed = icu_normalizer::DecomposingNormalizer::new_nfkd().normalize(&text);
        assert_eq!(fold(&text), icu_casemap::CaseMapper::new().fold_string(&decomposed), "{text:?}");
    }
}

#[test]
fn text_parts_are_decoded_and_others_skipped() {
    let raw = b"Content-Type: multipart/mixed; boundary=b\n\n\
        --b\nContent-Type: text/plain; charset=latin1\nContent-Transfer-Encoding: Quoted-Printable\n\ngr=FC= \r\nn =x\n\
        --b\nContent-Type: image/png\n\npixels\n\
        --b\nContent-Transfer-Encoding: base64\n\n5Lya\n5ZOh\n--b--\n";
    let expected = "Content-Type=multipart/mixed; boundary=b|inner Content-Type=text/plain; charset=latin1|\
        inner Content-Transfer-Encoding=Quoted-Printable|grün =x|inner Content-Type=image/png|\
        inner Content-Transfer-Encoding=base64|会員|";
    for piece in [1, 5, 1000] {
        assert_eq!(text_in_pieces(raw, piece), expected);
    }
}

#[test]
fn html_comes_as_its_source_and_as_it_is_shown() {
    let html = "<p class=x>M&uuml;l<b>ler</b> &#x26; Sohn</p>";
    for piece in [1, 1000] {
        let text = text_in_pieces(format!("Content-Type: text/html\n\n{html}").as_bytes(), piece);
        let parts: Vec<_> = text.split('|').skip(1).map(str::trim).collect();
        assert_eq!(parts, [html, "Müller & Sohn", ""]);
    }
}

#[test]
fn previews() {
    let html = "Content-Type: text/html\n\n<style>p{}</style><p>Rich &amp; bold</p>";
    assert_eq!(scan(html).preview, "Rich & bold");
    let both =
        format!("Content-Type: multipart/alternative; boundary=b\n\n--b\n{html}\n--b\n\n> old\nnew\n words\n--b--");
    assert_eq!(scan(both).preview, "new words");
    assert_eq!(scan(format!("\n{}", "é".repeat(9000))).preview, "é".repeat(200));
    assert_eq!(scan("Content-Disposition: attachment\n\nfile").preview, "");
}
