//! Turns origins back into lines.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

use drover_plan::Origin;
use drover_yaml::Span;

/// How much of a very long line, such as a whole fleet in JSON, is shown on each side of a place.
const EXCERPT_REACH: usize = 500;

/// The files that a fleet was read from, with their secrets masked.
#[derive(Clone, Default)]
pub struct Sources {
    files: Vec<File>,
    /// By origin: the file's position in `files`, and the bytes in it.
    places: Vec<(usize, Span)>,
}

#[derive(Clone)]
struct File {
    path: PathBuf,
    text: String,
    line_starts: Vec<usize>,
}

/// A place in a file, ready to be shown.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// The file, by the path that it was opened with.
    pub file: PathBuf,
    /// The line, from 1.
    pub line: usize,
    /// The column in characters of the masked line, from 1.
    pub column: usize,
    /// The line without its ending, and with a `*` for each byte of a secret. A very long one is cut around the place.
    pub text: String,
    /// The bytes of `text` to point at. A value of several lines is cut at the end of its first.
    pub span: Range<usize>,
}

impl Sources {
    /// Where `origin` is. [`Origin::NONE`] is nowhere.
    pub fn locate(&self, origin: Origin) -> Option<Location> {
        let (file, span) = self.place(origin)?;
        let File { path, text, line_starts } = self.files.get(file)?;
        let line = line_starts.partition_point(|start| *start <= span.start);
        let line_start = *line_starts.get(line.checked_sub(1)?)?;
        let line_end = line_starts.get(line).copied().unwrap_or(text.len());
        let whole = text.get(line_start..line_end)?.trim_end_matches(['\r', '\n']);

        let start = whole.floor_char_boundary(span.start - line_start);
        let from = whole.floor_char_boundary(start.saturating_sub(EXCERPT_REACH));
        let to = whole.floor_char_boundary(start + EXCERPT_REACH);
        let end = whole.floor_char_boundary(span.end.saturating_sub(line_start)).clamp(start, to);
        Some(Location {
            file: path.clone(),
            line,
            column: whole.get(..start)?.chars().count() + 1,
            text: whole.get(from..to)?.to_owned(),
            span: start - from..end - from,
        })
    }

    /// Adds a file, and gives its number.
    pub(crate) fn add_file(&mut self, path: &Path, text: String) -> usize {
        let line_starts = lines(&text).map(|(start, _)| start).collect();
        self.files.push(File { path: path.to_owned(), text, line_starts });
        self.files.len() - 1
    }

    pub(crate) fn add_place(&mut self, file: usize, span: Span) -> Origin {
        let origin = u32::try_from(self.places.len()).map_or(Origin::NONE, Origin::new);
        self.places.push((file, span));
        origin
    }

    pub(crate) fn file_count(&self) -> usize {
        self.files.len()
    }

    pub(crate) fn text(&self, file: usize) -> &str {
        self.files.get(file).map_or("", |file| &file.text)
    }

    /// The rest of the file after `origin`.
    pub(crate) fn text_after(&self, origin: Origin) -> Option<&str> {
        let (file, span) = self.place(origin)?;
        self.text(file).get(span.end..)
    }

    pub(crate) fn place(&self, origin: Origin) -> Option<(usize, Span)> {
        self.places.get(usize::try_from(origin.id()).ok()?).cloned()
    }

    /// A key that sorts origins as they are read.
    pub(crate) fn position(&self, origin: Origin) -> Option<(usize, usize)> {
        self.place(origin).map(|(file, span)| (file, span.start))
    }

    /// The directory of the file that holds `origin`.
    pub(crate) fn directory(&self, origin: Origin) -> &Path {
        let file = self.place(origin).and_then(|(file, _)| self.files.get(file));
        file.and_then(|file| file.path.parent()).unwrap_or(Path::new(""))
    }

    /// Overwrites `spans` of a file, all but the line ends and the indentation.
    pub(crate) fn mask(&mut self, file: usize, mut spans: Vec<Span>) {
        let Some(file) = self.files.get_mut(file).filter(|_| !spans.is_empty()) else { return };
        spans.sort_by_key(|span| span.start);
        let mut spans = spans.into_iter().peekable();
        let mut masked = String::with_capacity(file.text.len());
        let (mut masked_until, mut in_indentation) = (0, true);
        for (at, character) in file.text.char_indices() {
            while let Some(span) = spans.next_if(|span| span.start <= at) {
                masked_until = masked_until.max(span.end);
            }
            in_indentation = matches!(character, '\r' | '\n') || (in_indentation && matches!(character, ' ' | '\t'));
            if at < masked_until && !in_indentation {
                masked.extend(std::iter::repeat_n('*', character.len_utf8()));
            } else {
                masked.push(character);
            }
        }
        file.text = masked;
    }
}

impl fmt::Debug for Sources {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.files.iter().map(|file| &file.path)).finish()
    }
}

/// Each line's offset and text. As in YAML, a line ends at LF, CRLF or CR.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut next = Some(0);
    std::iter::from_fn(move || {
        let start = next?;
        let rest = text.get(start..)?;
        let length = rest.bytes().position(|byte| matches!(byte, b'\r' | b'\n'));
        let (line, ending) = rest.split_at_checked(length.unwrap_or(rest.len()))?;
        next = length.map(|length| start + length + if ending.starts_with("\r\n") { 2 } else { 1 });
        Some((start, line))
    })
}
