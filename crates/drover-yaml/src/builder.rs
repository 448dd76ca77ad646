//! Builds the tree: anchors, merge keys, duplicates and limits.

use std::collections::{HashMap, HashSet};

use crate::{Document, Duplicate, Entry, Error, ErrorKind, MAX_DEPTH, MAX_EXPANDED_BYTES, Node, Span, Value};

const NODE_WEIGHT: usize = 64;

/// A finished node, and what an alias of it would add to the tree.
#[derive(Clone)]
struct Measured {
    node: Node,
    weight: usize,
    height: usize,
}

/// A list or map whose end is yet to come.
struct Open {
    is_map: bool,
    anchor: usize,
    span: Span,
    /// For a map, keys and values in turn.
    children: Vec<Node>,
    weight_before: usize,
    tallest_child: usize,
}

#[derive(Default)]
pub(crate) struct Builder {
    document: Document,
    open: Vec<Open>,
    anchors: HashMap<usize, Measured>,
    weight: usize,
}

impl Builder {
    /// Adds a scalar. One that was left out is a [`Value::Null`] with an empty span.
    pub(crate) fn scalar(&mut self, value: Value, span: Span, anchor: usize) -> Result<(), Error> {
        let awaiting_value = self.open.last().filter(|open| open.is_map && !open.children.len().is_multiple_of(2));
        let (value, span) = match (value, awaiting_value.and_then(|open| open.children.last())) {
            (Value::Null, Some(key)) => (Value::Null, key.span()),
            (Value::Plain(text), _) if is_null(&text) && !self.awaits_key() => (Value::Null, span),
            (value, _) => (value, span),
        };
        let node = Node::new(value, span.clone());
        let weight = NODE_WEIGHT + node.text().map_or(0, str::len);
        self.grow(weight, 0, &span)?;
        self.attach(Measured { node, weight, height: 0 }, anchor, span)
    }

    pub(crate) fn alias(&mut self, anchor: usize, span: Span) -> Result<(), Error> {
        let Some(mut target) = self.anchors.get(&anchor).cloned() else {
            return Err(Error::new(ErrorKind::UnknownAlias, span));
        };
        self.grow(target.weight, target.height, &span)?;
        if let Value::Map(entries) = target.node.value() {
            target.node = Node::new(Value::Map(entries.iter().map(borrow).collect()), target.node.span());
        }
        self.attach(target, 0, span)
    }

    pub(crate) fn open(&mut self, is_map: bool, span: Span, anchor: usize) -> Result<(), Error> {
        let weight_before = self.weight;
        self.grow(NODE_WEIGHT, 1, &span)?;
        self.open.push(Open { is_map, anchor, span, children: Vec::new(), weight_before, tallest_child: 0 });
        Ok(())
    }

    /// Ends a list or map. Only a closing bracket has a span that is not empty.
    pub(crate) fn close(&mut self, bracket: Span) -> Result<(), Error> {
        let Some(open) = self.open.pop() else { return Ok(()) };
        let span = open.span.start..if bracket.is_empty() { open.span.end } else { bracket.end };
        let value = if open.is_map { Value::Map(self.entries(&open.children)?) } else { Value::List(open.children) };
        let node = Node::new(value, span.clone());
        let measured = Measured { node, weight: self.weight - open.weight_before, height: open.tallest_child + 1 };
        self.attach(measured, open.anchor, span)
    }

    pub(crate) fn finish(mut self) -> Document {
        self.document.duplicates.sort_by_key(|duplicate| duplicate.again.start);
        self.document
    }

    fn awaits_key(&self) -> bool {
        self.open.last().is_some_and(|open| open.is_map && open.children.len().is_multiple_of(2))
    }

    fn grow(&mut self, weight: usize, height: usize, span: &Span) -> Result<(), Error> {
        self.weight += weight;
        if self.weight > MAX_EXPANDED_BYTES {
            return Err(Error::new(ErrorKind::TooManyValues, span.clone()));
        }
        if self.open.len() + height > MAX_DEPTH {
            return Err(Error::new(ErrorKind::TooDeep, span.clone()));
        }
        Ok(())
    }

    fn attach(&mut self, child: Measured, anchor: usize, written_at: Span) -> Result<(), Error> {
        if self.awaits_key() && child.node.text().is_none() {
            return Err(Error::new(ErrorKind::ComplexKey, written_at));
        }
        if anchor != 0 {
            self.anchors.insert(anchor, child.clone());
        }
        match self.open.last_mut() {
            Some(parent) => {
                parent.span.end = parent.span.end.max(written_at.end);
                parent.tallest_child = parent.tallest_child.max(child.height);
                parent.children.push(child.node);
            }
            // A stray `---` makes an empty document, which loses nothing.
            None if matches!(child.node.value(), Value::Null) => {}
            None if self.document.root.is_some() => return Err(Error::new(ErrorKind::SeveralDocuments, written_at)),
            None => self.document.root = Some(child.node),
        }
        Ok(())
    }

    fn entries(&mut self, children: &[Node]) -> Result<Vec<Entry>, Error> {
        let (pairs, _) = children.as_chunks::<2>();
        let mut taken: HashSet<&str> = pairs.iter().filter_map(|[key, _]| key.text()).collect();
        let mut first_written = HashMap::new();
        let mut entries = Vec::with_capacity(pairs.len());
        for [key, value] in pairs {
            let name = key.text().unwrap_or_default();
            let first = first_written.get(name).cloned();
            let is_repeat = first.is_some();
            match first {
                Some(first) => self.document.duplicates.push(Duplicate { key: name.into(), first, again: key.span() }),
                None => _ = first_written.insert(name, key.span()),
            }
            if !matches!(key.value(), Value::Plain(name) if name == "<<") {
                entries.push(Entry { key: key.clone(), value: value.clone(), is_repeat, is_borrowed: false });
                continue;
            }
            let maps = if let Value::List(maps) = value.value() { maps } else { std::slice::from_ref(value) };
            for map in maps {
                let Value::Map(merged) = map.value() else { return Err(Error::new(ErrorKind::BadMerge, key.span())) };
                entries.extend(merged.iter().filter(|entry| !taken.contains(entry.name())).map(borrow));
                taken.extend(merged.iter().map(Entry::name));
            }
        }
        Ok(entries)
    }
}

fn borrow(entry: &Entry) -> Entry {
    Entry { is_borrowed: true, ..entry.clone() }
}

fn is_null(text: &str) -> bool {
    matches!(text, "~" | "null" | "Null" | "NULL")
}
