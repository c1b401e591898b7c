//! Gathers a reply from tokens, which may end inside a character or a stop text.

use encoding_rs::{Decoder, UTF_8};

/// A reply being written.
pub struct ReplyText<'a> {
    stops: &'a [String],
    decoder: Decoder,
    text: String,
    /// The length of what has been given out.
    released: usize,
    stopped: bool,
}

impl<'a> ReplyText<'a> {
    /// An empty reply, which will end before the first of `stops`.
    pub fn new(stops: &'a [String]) -> Self {
        let decoder = UTF_8.new_decoder_without_bom_handling();
        Self { stops, decoder, text: String::new(), released: 0, stopped: false }
    }

    /// Adds a token's bytes, and gives the new text that is sure to stay.
    pub fn push(&mut self, bytes: &[u8]) -> &str {
        // With room for the worst case, the decoder takes every byte.
        self.text.reserve(self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
        let _ = self.decoder.decode_to_string(bytes, &mut self.text, false);

        let held = &self.text[self.released..];
        let stops = || self.stops.iter().filter(|stop| !stop.is_empty());
        if let Some(offset) = stops().filter_map(|stop| held.find(stop)).min() {
            self.text.truncate(self.released + offset);
            self.stopped = true;
            return self.flush();
        }
        let may_start_stop = |offset: &usize| stops().any(|stop| stop.starts_with(&held[*offset..]));
        let sure = held.char_indices().map(|(offset, _)| offset).find(may_start_stop).unwrap_or(held.len());
        self.released += sure;
        &self.text[self.released - sure..self.released]
    }

    /// Gives the text that was held back in case it began a stop text.
    pub fn flush(&mut self) -> &str {
        &self.text[std::mem::replace(&mut self.released, self.text.len())..]
    }

    /// Whether a stop text was reached.
    pub fn is_stopped(&self) -> bool {
        self.stopped
    }

    /// The whole reply.
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_character_split_across_tokens_comes_whole() {
        let mut text = ReplyText::new(&[]);
        assert_eq!(text.push(b"a\xF0\x9F"), "a");
        assert_eq!(text.push(b"\xA6\x80"), "🦀");
        assert_eq!(text.push(b"\xFFb"), "\u{FFFD}b");
    }

    #[test]
    fn no_part_of_a_stop_text_is_given_out() {
        let stops = ["END".to_owned(), String::new()];
        let mut text = ReplyText::new(&stops);
        assert_eq!(text.push(b"an E"), "an ");
        assert_eq!(text.push(b"GG EN"), "EGG ");
        assert!(!text.is_stopped());
        assert_eq!(text.push(b"D more"), "");
        assert!(text.is_stopped());
        assert_eq!(text.as_str(), "an EGG ");
    }
}
