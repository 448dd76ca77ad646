//! Feeds the parser's events to the builder. No other module knows the parser.

use granit_parser::{ErrorKind as ParserError, Event, Options, Parser, ScalarStyle, ScanError, StrInput, Tag};

use crate::builder::Builder;
use crate::{Document, Error, ErrorKind, Span, Value, verbatim};

const KNOWN_TAGS: &[&str] = &["str", "int", "float", "bool", "null", "seq", "map"];

pub(crate) fn read(text: &str, kept: &[Span]) -> Result<Document, Error> {
    let pieces = unquoted_verbatim(text, kept);
    match read_hiding(text, &pieces) {
        // A piece may be no such thing, as in `'{{': '}}'`. What is YAML as it stands is always read.
        Err(error) if !pieces.is_empty() && !error.kind.is_limit() => read_hiding(text, &[]).map_err(|_| error),
        outcome => outcome,
    }
}

fn read_hiding(text: &str, pieces: &[Span]) -> Result<Document, Error> {
    let hidden = verbatim::hide(text, pieces);
    let mut builder = Builder::default();
    for event in parser(&hidden) {
        let (event, place) = event.map_err(|error| translate(&error))?;
        let span = place.byte_range().unwrap_or_default();
        if event.tag().is_some_and(|tag| !KNOWN_TAGS.iter().any(|known| tag.is_yaml_core_schema_tag(known))) {
            let start = place.tag_start.and_then(|marker| marker.byte_offset()).unwrap_or(span.start);
            return Err(Error::new(ErrorKind::UnknownTag, start..start + 1));
        }
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let is_text = tag.as_deref().is_some_and(|tag: &Tag| tag.is_yaml_core_schema_tag("str"));
                let (value, span) = match style {
                    ScalarStyle::Plain { implicit: true, .. } if !is_text => (Value::Null, span.start..span.start),
                    ScalarStyle::Plain { .. } => {
                        let [hidden, written] = [&hidden, text].map(|text| text.get(span.clone()).unwrap_or_default());
                        let value = verbatim::restore(&value, hidden, written);
                        (if is_text { Value::Quoted(value) } else { Value::Plain(value) }, span)
                    }
                    _ if hidden.get(span.clone()) != text.get(span.clone()) => {
                        return Err(Error::new(ErrorKind::Syntax("these braces cannot be paired".to_owned()), span));
                    }
                    _ => (Value::Quoted(value.into_owned()), span),
                };
                builder.scalar(value, span, anchor_id)?;
            }
            Event::Alias { anchor_id, .. } => builder.alias(anchor_id, span)?,
            Event::SequenceStart { anchor_id, .. } => builder.open(false, span, anchor_id)?,
            Event::MappingStart { anchor_id, .. } => builder.open(true, span, anchor_id)?,
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => builder.close(span)?,
            _ => {}
        }
    }
    Ok(builder.finish())
}

fn parser(text: &str) -> Parser<'_, StrInput<'_>> {
    let mut options = Options::default();
    options.set_emit_comments(false);
    Parser::new_from_str_with_options(text, options)
}

/// Pieces inside quotes and blocks are left to the parser, which must undo their escapes.
fn unquoted_verbatim(text: &str, kept: &[Span]) -> Vec<Span> {
    let mut found = verbatim::with(text, kept);
    if found.is_empty() {
        return found;
    }
    let hidden = verbatim::hide(text, &found);
    let mut quoted = parser(&hidden)
        .map_while(Result::ok)
        .filter(|(event, _)| event.scalar().is_some_and(|(_, style)| !matches!(style, ScalarStyle::Plain { .. })))
        .filter_map(|(_, place)| place.byte_range())
        .peekable();
    found.retain(|piece| {
        while quoted.next_if(|scalar| scalar.end <= piece.start).is_some() {}
        !quoted.peek().is_some_and(|scalar| scalar.contains(&piece.start))
    });
    found
}

fn translate(error: &ScanError) -> Error {
    let kind = match error.kind() {
        ParserError::TabNotAllowed
        | ParserError::TabInBlockIndentation
        | ParserError::TabAtBlockScalarStart
        | ParserError::TabInIndentation
        | ParserError::TabInPlainScalar => ErrorKind::Tab,
        ParserError::UnknownAnchor => ErrorKind::UnknownAlias,
        ParserError::UndeclaredTagHandle | ParserError::InvalidTagTerminator => ErrorKind::UnknownTag,
        ParserError::RecursionLimitExceeded => ErrorKind::TooDeep,
        // The parser's own words would show the character, which may be a password's.
        ParserError::UnexpectedCharacter { .. } => ErrorKind::Syntax("this character needs quotes here".to_owned()),
        ParserError::MappingValueNotAllowed => ErrorKind::Syntax("a `:` is not expected here".to_owned()),
        ParserError::SimpleKeyExpected => ErrorKind::Syntax("a key needs `: ` after it".to_owned()),
        ParserError::ExpectedBlockMappingKey => {
            ErrorKind::Syntax("a key is expected here, in line with those above".to_owned())
        }
        other => ErrorKind::Syntax(other.to_string()),
    };
    let at = error.marker().byte_offset().unwrap_or_default();
    Error::new(kind, at..at)
}
