//! What a template's tokens show before it is compiled. Only this and `meter` use minijinja's unstable interface.

use minijinja::machinery::{Token, tokenize};
use minijinja::syntax::SyntaxConfig;

/// The names, values and operators of a template, up to its first mistake.
pub(crate) struct Tokens<'s> {
    source: &'s str,
    tokens: Vec<Token<'s>>,
    offsets: Vec<usize>,
}

impl<'s> Tokens<'s> {
    pub(crate) fn of(source: &'s str) -> Self {
        let tokens = tokenize(source, false, SyntaxConfig::default()).map_while(Result::ok);
        let (tokens, offsets) = tokens.map(|(token, span)| (token, span.start_offset as usize)).unzip();
        Self { source, tokens, offsets }
    }

    /// The template with a factor of one in each product. The compiler works out what is constant, with no limit, and
    /// a filter is not constant.
    pub(crate) fn with_products_deferred(&self) -> String {
        let mut source = self.source.to_owned();
        for (pair, offset) in self.tokens.windows(2).zip(self.offsets.iter().skip(1)).rev() {
            // In `f(a, *rest)` the star is no product.
            if matches!(pair, [before, Token::Mul] if !matches!(before, Token::ParenOpen | Token::Comma))
                && source.is_char_boundary(*offset)
            {
                source.insert_str(*offset, "*(1|abs)");
            }
        }
        source
    }

    /// How many are between the braces.
    pub(crate) fn code_length(&self) -> usize {
        use Token::{BlockEnd, BlockStart, TemplateData, VariableEnd, VariableStart};
        let is_frame =
            |token: &Token<'_>| matches!(token, TemplateData(_) | VariableStart | VariableEnd | BlockStart | BlockEnd);
        self.tokens.iter().filter(|token| !is_frame(token)).count()
    }

    /// The length of its longest tag, or what its `elif`s weigh. Compiling recurses for each part of these.
    pub(crate) fn longest_chain(&self) -> usize {
        let tags = self.tokens.split(|token| matches!(token, Token::VariableEnd | Token::BlockEnd));
        let elifs = self.tokens.iter().filter(|token| matches!(token, Token::Ident("elif"))).count();
        tags.map(<[_]>::len).fold(elifs.saturating_mul(10), usize::max)
    }

    /// Whether the template is one `{{ }}` and nothing else, but for the line end of a block.
    pub(crate) fn is_sole_expression(&self) -> bool {
        let mut pieces = self.tokens.split_inclusive(|token| matches!(token, Token::VariableEnd));
        let is_line_end =
            |token: &Token<'_>| matches!(token, Token::TemplateData(text) if text.trim_matches('\n').is_empty());
        matches!(pieces.next(), Some([Token::VariableStart, .., Token::VariableEnd]))
            && pieces.flatten().all(is_line_end)
    }

    /// The dotted paths that are a condition all by themselves, as `item.big` is in `4 if item.big else 2`.
    pub(crate) fn conditions(&self) -> Vec<String> {
        let mut conditions = Vec::new();
        let mut rest = self.tokens.as_slice();
        while let [before, after @ ..] = rest {
            rest = after;
            let (Token::Ident(keyword @ ("if" | "elif" | "not" | "and" | "or")), [Token::Ident(name), after @ ..]) =
                (before, after)
            else {
                continue;
            };
            let (mut path, mut after) = ((*name).to_owned(), after);
            while let [Token::Dot, Token::Ident(field), further @ ..] = after {
                path = format!("{path}.{field}");
                after = further;
            }
            match after.first() {
                Some(Token::Ident("else" | "and" | "or") | Token::BlockEnd) => conditions.push(path),
                // The end of `{{ a or b }}` is a fallback, and no test.
                Some(Token::VariableEnd | Token::ParenClose) if !matches!(*keyword, "and" | "or") => {
                    conditions.push(path);
                }
                _ => {}
            }
        }
        conditions
    }
}
