//! A document is a chunk: terms with their frequencies, and where it came from. No positions and no text.

use std::str::SplitTerminator;

use tantivy::schema::{FAST, Field, INDEXED, IndexRecordOption, STRING, Schema, TextFieldIndexing, TextOptions};
use tantivy::tokenizer::{Token, TokenStream, Tokenizer};
use tantivy::{Directory, Index, IndexSettings};

use crate::terms::TermCache;

// In the order in which `create` adds them.
pub(crate) const TEXT: Field = Field::from_field_id(0);
/// The terms of the file's path, on its first chunk only.
pub(crate) const PATH: Field = Field::from_field_id(1);
/// The names that the chunk defines, exactly as written.
pub(crate) const DEFINED: Field = Field::from_field_id(2);
pub(super) const FILE: Field = Field::from_field_id(3);
pub(super) const LINE: Field = Field::from_field_id(4);
pub(super) const END_LINE: Field = Field::from_field_id(5);

const TOKENIZER: &str = "code";

pub(super) fn create(directory: impl Directory) -> tantivy::Result<Index> {
    let terms = TextFieldIndexing::default().set_tokenizer(TOKENIZER).set_index_option(IndexRecordOption::WithFreqs);
    let terms = TextOptions::default().set_indexing_options(terms);
    let mut schema = Schema::builder();
    schema.add_text_field("text", terms.clone());
    schema.add_text_field("path", terms);
    schema.add_text_field("defined", STRING);
    schema.add_u64_field("file", INDEXED | FAST);
    schema.add_u64_field("line", FAST);
    schema.add_u64_field("end_line", FAST);
    let settings = IndexSettings { docstore_compress_dedicated_thread: false, ..IndexSettings::default() };
    Index::create(directory, schema.build(), settings)
}

pub(super) fn register_tokenizer(index: &Index) {
    index.tokenizers().register(TOKENIZER, CodeTokenizer::default());
}

#[derive(Clone, Default)]
struct CodeTokenizer {
    cache: TermCache,
    terms: String,
    token: Token,
}

struct Terms<'a> {
    rest: SplitTerminator<'a, char>,
    token: &'a mut Token,
}

impl Tokenizer for CodeTokenizer {
    type TokenStream<'a> = Terms<'a>;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> Terms<'a> {
        self.terms.clear();
        self.token.reset();
        self.cache.write_terms(text, &mut self.terms);
        Terms { rest: self.terms.split_terminator(' '), token: &mut self.token }
    }
}

impl TokenStream for Terms<'_> {
    fn advance(&mut self) -> bool {
        let Some(term) = self.rest.next() else { return false };
        self.token.text.clear();
        self.token.text.push_str(term);
        self.token.position = self.token.position.wrapping_add(1);
        true
    }

    fn token(&self) -> &Token {
        self.token
    }

    fn token_mut(&mut self) -> &mut Token {
        self.token
    }
}
