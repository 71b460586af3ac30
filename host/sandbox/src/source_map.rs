//! Follows a place in a stage's input back through the earlier stages, to a line of a file.

use std::rc::Rc;

use crate::Location;
use crate::bindings::hostctl::plugin::types::{FileLine, Origin, Place};

/// Describes the input of one stage.
pub struct SourceMap {
    pub environment: String,
    /// The file that the pipeline began with, unless it began with text.
    pub file: Option<Location>,
    /// The offset of each line break in the input.
    breaks: Vec<u32>,
    earlier: Option<(Vec<Origin>, Rc<SourceMap>)>,
}

fn line_breaks(text: &str) -> Vec<u32> {
    text.match_indices('\n').map(|(offset, _)| offset as u32).collect()
}

impl SourceMap {
    pub fn new(environment: &str, path: Option<&str>, text: &str) -> Rc<SourceMap> {
        let file = path.map(|path| Location::file(environment, path));
        Rc::new(SourceMap {
            environment: environment.into(),
            file,
            breaks: line_breaks(text),
            earlier: None,
        })
    }

    /// The map for the next stage, whose input is this stage's output.
    pub fn then(self: Rc<Self>, text: &str, origins: Vec<Origin>) -> Rc<SourceMap> {
        let (environment, file) = (self.environment.clone(), self.file.clone());
        Rc::new(SourceMap {
            environment,
            file,
            breaks: line_breaks(text),
            earlier: Some((origins, self)),
        })
    }

    /// The line of a file that a place in this stage's input came from.
    pub fn resolve(&self, place: &Place) -> Option<FileLine> {
        let offset = match place {
            Place::InFile(line) => return Some(line.clone()),
            Place::InputByte(offset) => *offset,
            Place::InputLine(line) if self.earlier.is_none() => return self.own_file(*line),
            Place::InputLine(line) => match line.checked_sub(2) {
                Some(index) => {
                    self.breaks.get(index as usize).or(self.breaks.last()).map_or(0, |end| end + 1)
                }
                None => 0,
            },
        };
        if self.earlier.is_none() {
            return self.own_file(1 + self.breaks_before(offset));
        }
        let Some(Origin { offset: start, place: Place::InFile(mut found), verbatim, .. }) =
            self.origin_of(offset)
        else {
            return self.own_file(0);
        };
        if verbatim && found.line > 0 {
            found.line = found.line.saturating_add(
                self.breaks_before(offset).saturating_sub(self.breaks_before(start)),
            );
        }
        Some(found)
    }

    /// Where the input at `offset` came from, by the earlier stage's account. The origin's place is
    /// always in a file.
    pub fn origin_of(&self, offset: u32) -> Option<Origin> {
        let (origins, earlier) = self.earlier.as_ref()?;
        let origin =
            &origins[origins.partition_point(|origin| origin.offset <= offset).checked_sub(1)?];
        Some(Origin { place: Place::InFile(earlier.resolve(&origin.place)?), ..*origin })
    }

    fn breaks_before(&self, offset: u32) -> u32 {
        self.breaks.partition_point(|end| *end < offset) as u32
    }

    fn own_file(&self, line: u32) -> Option<FileLine> {
        self.file.as_ref().map(|file| FileLine { path: file.path.clone(), line })
    }
}
