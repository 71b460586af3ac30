//! The text being written, and where each piece of it came from.

use hostctl_sdk::Origin;

use crate::syntax::tree::{Template, place};

#[derive(Default)]
pub struct Output {
    pub text: String,
    /// Kept only for a whole template's output. Captured text takes the line that later prints it.
    pub origins: Option<Vec<Origin>>,
    /// Set after `extends`, from where only the parent template writes.
    pub muted: bool,
}

impl Output {
    pub fn traced() -> Output {
        Output { origins: Some(vec![]), ..Output::default() }
    }

    pub fn copy(&mut self, text: &str, template: &Template, line: u32, trimmed_by: Option<u32>) {
        self.push(text, |offset| Origin {
            offset,
            place: place(template.path.as_deref(), line),
            verbatim: true,
            trimmed_by,
        });
    }

    pub fn print(&mut self, text: &str, template: &Template, line: u32) {
        let place = || place(template.path.as_deref(), line);
        self.push(text, |offset| Origin {
            offset,
            place: place(),
            verbatim: false,
            trimmed_by: None,
        });
    }

    fn push(&mut self, text: &str, origin: impl FnOnce(usize) -> Origin) {
        if self.muted || text.is_empty() {
            return;
        }
        if let Some(origins) = &mut self.origins {
            let origin = origin(self.text.len());
            let continues = |last: &Origin| {
                last.place == origin.place && !last.verbatim && !text.contains('\n')
            };
            if origin.trimmed_by.is_some() || !origins.last().is_some_and(continues) {
                origins.push(origin);
            }
        }
        self.text.push_str(text);
    }
}
