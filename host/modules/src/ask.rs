//! What a state or a function may ask of the site. A target is refused all that is not declared.

use hostctl_lowstate::Call;
use hostctl_value::{Map, Value};

/// A function that is given a chunk, a folder's URL and its listing, and gives each wanted path
/// with its URL.
pub type SelectFiles = fn(&Map, &str, &Value) -> Vec<(String, String)>;

/// One kind of request that the table allows. Grains and a state's own `contents` need none.
#[derive(Clone, Copy)]
pub enum Ask {
    /// The files whose URLs are in these arguments.
    Files(&'static [&'static str]),
    /// The file whose URL is the first word of `name`.
    FileInName,
    /// The listing of the folder in `source`, and then the files that this function selects from
    /// it.
    Folder(SelectFiles),
    /// The state's files as templates, if it has the argument `template`.
    TemplatesOnRequest,
    /// The state's files as templates, with or without the argument `template`.
    Templates,
    /// The pillar keys in these arguments.
    Pillar(&'static [&'static str]),
    /// These settings, from the config, the grains or pillar.
    Settings(&'static [&'static str]),
    /// The files and folders whose URLs are among a function's arguments.
    FilesInCall,
    /// A change of the minion's grains.
    SetGrains,
    /// Fresh grains or pillar.
    Reload,
    /// These functions, with any arguments.
    Functions(&'static [&'static str]),
    /// The calls that this function finds in the state's `name` and its undeclared arguments.
    Calls(fn(&str, &Map) -> Vec<Call>),
    /// The state's own work, which the controller does.
    RemoteStep,
}
