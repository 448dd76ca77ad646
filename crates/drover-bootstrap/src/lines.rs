//! Cuts what a command prints into lines, as it comes.

use std::time::Duration;

/// What a command has left running may hold its output open for good, so that is read only this long after its end.
pub(crate) const AFTERMATH: Duration = Duration::from_secs(1);
const LONGEST_LINE: usize = 64 << 10;

#[derive(Default)]
pub(crate) struct Lines {
    begun: Vec<u8>,
    follows_return: bool,
}

impl Lines {
    /// A progress bar's carriage return ends a line too.
    pub(crate) fn take(&mut self, bytes: &[u8], on_line: &dyn Fn(&str)) {
        for &byte in bytes {
            match (byte, std::mem::replace(&mut self.follows_return, byte == b'\r')) {
                (b'\n', true) => {}
                (b'\n', false) => self.pass_on(on_line),
                (b'\r', _) => self.finish(on_line),
                _ => self.begun.push(byte),
            }
            if self.begun.len() >= LONGEST_LINE {
                self.pass_on(on_line);
            }
        }
    }

    pub(crate) fn finish(&mut self, on_line: &dyn Fn(&str)) {
        if !self.begun.is_empty() {
            self.pass_on(on_line);
        }
    }

    fn pass_on(&mut self, on_line: &dyn Fn(&str)) {
        on_line(&String::from_utf8_lossy(&std::mem::take(&mut self.begun)));
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    #[test]
    fn lines_are_whole_wherever_the_pieces_end() {
        for size in 1..8 {
            let (mut lines, seen) = (Lines::default(), RefCell::new(Vec::new()));
            let note = |line: &str| seen.borrow_mut().push(line.to_owned());
            "Büro\r\n\n5%\r9%\rend".as_bytes().chunks(size).for_each(|piece| lines.take(piece, &note));
            lines.finish(&note);
            assert_eq!(*seen.borrow(), ["Büro", "", "5%", "9%", "end"]);
        }
    }
}
