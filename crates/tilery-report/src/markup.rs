//! Putting text and images into SVG and HTML.

/// `text` as it must be written between tags or in a quoted attribute.
pub(crate) fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '&' => escaped += "&amp;",
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '"' => escaped += "&quot;",
            '\'' => escaped += "&#39;",
            '\n' => escaped.push(c),
            // XML has no way to write these.
            '\0'..' ' | '\u{fffe}' | '\u{ffff}' => escaped.push(char::REPLACEMENT_CHARACTER),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// A URL that holds a whole PNG file.
#[cfg(feature = "pictures")]
pub(crate) fn png_url(png: &[u8]) -> String {
    use base64::prelude::{BASE64_STANDARD, Engine};
    format!("data:image/png;base64,{}", BASE64_STANDARD.encode(png))
}
