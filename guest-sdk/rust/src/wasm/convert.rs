//! Between the SDK's types and the contract's.

use hostctl_value::{cbor, json};

use super::bindings::hostctl::plugin::{services, types as wit};
use crate::{Diagnostic, Document, Origin, Place, Rendered, Source, Value};

impl From<wit::Data> for Value {
    fn from(data: wit::Data) -> Value {
        // The host has already held this data to its limits.
        match data {
            wit::Data::Cbor(bytes) => {
                cbor::decode(&bytes, usize::MAX, usize::MAX).expect("the host sends valid CBOR")
            }
            wit::Data::Json(text) => {
                json::parse(&text, usize::MAX).expect("the host sends valid JSON")
            }
        }
    }
}

impl From<wit::Document> for Document {
    fn from(document: wit::Document) -> Document {
        match document {
            wit::Document::Text(text) => Document::Text(text),
            wit::Document::Structured(data) => Document::Data(data.into()),
        }
    }
}

impl From<Source<'_>> for services::Source {
    fn from(source: Source<'_>) -> services::Source {
        match source {
            Source::Text(text) => services::Source::Text(text.into()),
            Source::File(path) => services::Source::File(path.into()),
        }
    }
}

impl From<wit::Place> for Place {
    fn from(place: wit::Place) -> Place {
        match place {
            wit::Place::InputByte(offset) => Place::InputByte(offset as usize),
            wit::Place::InputLine(line) => Place::InputLine(line),
            wit::Place::InFile(wit::FileLine { path, line }) => Place::File { path, line },
        }
    }
}

impl From<Place> for wit::Place {
    fn from(place: Place) -> wit::Place {
        match place {
            Place::InputByte(offset) => wit::Place::InputByte(offset as u32),
            Place::InputLine(line) => wit::Place::InputLine(line),
            Place::File { path, line } => wit::Place::InFile(wit::FileLine { path, line }),
        }
    }
}

impl From<wit::Diagnostic> for Diagnostic {
    fn from(wit::Diagnostic { message, help, trace }: wit::Diagnostic) -> Diagnostic {
        Diagnostic { message, help, trace: each_into(trace) }
    }
}

impl From<Diagnostic> for wit::Diagnostic {
    fn from(Diagnostic { message, help, trace }: Diagnostic) -> wit::Diagnostic {
        wit::Diagnostic { message, help, trace: each_into(trace) }
    }
}

impl From<wit::Origin> for Origin {
    fn from(wit::Origin { offset, place, verbatim, trimmed_by }: wit::Origin) -> Origin {
        Origin { offset: offset as usize, place: place.into(), verbatim, trimmed_by }
    }
}

impl From<Origin> for wit::Origin {
    fn from(Origin { offset, place, verbatim, trimmed_by }: Origin) -> wit::Origin {
        wit::Origin { offset: offset as u32, place: place.into(), verbatim, trimmed_by }
    }
}

impl From<Rendered> for wit::Rendered {
    fn from(rendered: Rendered) -> wit::Rendered {
        let output = match rendered.output {
            Document::Text(text) => wit::Document::Text(text),
            Document::Data(value) => {
                wit::Document::Structured(wit::Data::Cbor(cbor::encode(&value)))
            }
        };
        let landmarks = rendered
            .landmarks
            .into_iter()
            .map(|(key, place)| wit::Landmark { key, place: place.into() });
        wit::Rendered {
            output,
            warnings: each_into(rendered.warnings),
            origins: each_into(rendered.origins),
            landmarks: landmarks.collect(),
            aliases: (!rendered.aliases.is_empty())
                .then(|| wit::Data::Cbor(cbor::encode(&rendered.aliases.into()))),
        }
    }
}

fn each_into<A: Into<B>, B>(items: Vec<A>) -> Vec<B> {
    items.into_iter().map(Into::into).collect()
}
