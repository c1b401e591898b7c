//! Decodes tokens into a reply's text, buffering those that end inside a UTF-8 character or a stop sequence.

use encoding_rs::{Decoder, UTF_8};

use crate::model::answer::StopFilter;

/// A reply being written.
pub struct ReplyText<'a> {
    decoder: Decoder,
    stop: StopFilter<'a>,
    /// The text that has been returned so far.
    text: String,
}

impl<'a> ReplyText<'a> {
    /// An empty reply, which will end before the first of `stops`.
    pub fn new(stops: &'a [String]) -> Self {
        Self { decoder: UTF_8.new_decoder_without_bom_handling(), stop: StopFilter::new(stops), text: String::new() }
    }

    /// Adds a token's bytes, and gives the new text that is sure to stay.
    pub fn push(&mut self, bytes: &[u8]) -> &str {
        // With room for the worst case, the decoder takes every byte.
        let mut decoded = String::with_capacity(self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
        let _ = self.decoder.decode_to_string(bytes, &mut decoded, false);
        let sure = self.stop.push(&decoded);
        self.release(&sure)
    }

    /// Gives the text that was held back in case it began a stop text.
    pub fn flush(&mut self) -> &str {
        let held = self.stop.flush();
        self.release(&held)
    }

    fn release(&mut self, piece: &str) -> &str {
        self.text.push_str(piece);
        &self.text[self.text.len() - piece.len()..]
    }

    /// Whether a stop text was reached.
    pub fn is_stopped(&self) -> bool {
        self.stop.has_stopped()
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
