//! The machine's files. Every change goes through a handle on the folder that holds the file, so a
//! path cannot be redirected between a check and its use.

mod access;
mod content;
pub mod kernel;
mod place;
mod staging;

use std::path::Path;

pub use access::{Access, Attributes, Ownership};
pub use content::Content;
pub use place::{Links, Place};
pub use staging::Staging;

use crate::context::Context;
use crate::failure::{Result, failure};

/// Nothing, if there is no such file.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    let Some(place) = Place::existing(path, Links::Follow)? else { return Ok(None) };
    Content::File(place.open()?).into_text(path).map(Some)
}

/// The place of `path`, once the folders that lead to it exist. With `make`, those that are missing
/// are made so.
pub fn make_room(
    context: &Context,
    path: &Path,
    links: Links,
    make: Option<Attributes>,
) -> Result<Place> {
    if let Some(place) = Place::find(path, links)? {
        return Ok(place);
    }
    let parent = path.parent().unwrap_or(path);
    let missing =
        || failure!("there is no directory to hold {}; is 'makedirs' missing?", path.display());
    let attributes = make.ok_or_else(missing)?;
    make_room(context, parent, Links::Follow, make)?.make_folder(context, attributes)?;
    Place::find(path, links)?
        .ok_or_else(|| failure!("{} leads to a directory that does not exist", path.display()))
}
