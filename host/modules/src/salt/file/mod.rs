//! The `file` module.

mod accumulated;
mod add;
mod block;
pub mod changing;
mod clean;
mod comment;
mod copying;
mod cosmetic;
pub mod directory;
pub mod edit;
pub mod editing;
pub mod encoding;
mod find;
mod functions;
pub mod inspecting;
mod keyvalue;
mod line;
mod managed;
pub mod ownership;
mod patch;
mod presence;
mod recurse;
mod relocate;
mod replace;
mod serialize;
pub mod special;
mod symlink;
mod tidy;
pub mod write;

use hostctl_system::files::Files;

use crate::ask::Ask;
use crate::function::{PathKind, command, in_guest, probe};
use crate::module::Module;
use crate::state::state;

pub const MODULE: Module = Module {
    functions: &[
        in_guest("file.basename", "path"),
        in_guest("file.dirname", "path"),
        in_guest("file.join", "*args"),
        in_guest("file.normpath", "path"),
        probe("file.directory_exists", "path", |context, arguments| {
            functions::test(context, arguments, Files::is_dir)
        })
        .testing_path(PathKind::Directory),
        probe("file.file_exists", "path", |context, arguments| {
            functions::test(context, arguments, Files::is_file)
        })
        .testing_path(PathKind::File),
        probe("file.is_link", "path", |context, arguments| {
            functions::test(context, arguments, Files::is_link)
        }),
        probe("file.get_gid", "path, follow_symlinks=True", functions::get_gid),
        probe("file.get_group", "path, follow_symlinks=True", functions::get_group),
        probe("file.get_mode", "path, follow_symlinks=True", functions::get_mode),
        probe("file.get_uid", "path, follow_symlinks=True", functions::get_uid),
        probe("file.get_user", "path, follow_symlinks=True", functions::get_user),
        probe("file.readdir", "path", functions::readdir),
        probe("file.readlink", "path, canonicalize=False", functions::readlink),
        command("file.check_hash", "path, file_hash", functions::check_hash),
        command("file.read", "path, binary=False", functions::read),
        probe("|file_hashsum", "path, form='sha256'", functions::file_hashsum),
        probe("|is_bin_file", "path", functions::is_bin_file),
        probe("|is_empty", "path", functions::is_empty),
        probe("|is_text_file", "path", functions::is_text_file),
        probe("|list_files", "path", functions::list_files),
    ],
    states: &[
        state::<presence::Absent>("file.absent")
            .concurrent()
            .warning_about("contents")
            .only_writing_files(),
        state::<accumulated::Accumulate>("file.accumulated").only_writing_files(),
        state::<add::Append>("file.append").asking(SNIPPETS).only_writing_files(),
        state::<block::BlockReplace>("file.blockreplace").asking(SNIPPETS).only_writing_files(),
        state::<comment::Comment>("file.comment").only_writing_files(),
        state::<relocate::Copy>("file.copy").concurrent().only_writing_files(),
        state::<directory::Directory>("file.directory")
            .concurrent()
            .warning_about("make_dirs")
            .only_writing_files(),
        state::<special::Decode>("file.decode")
            .asking(&[Ask::Pillar(&["contents_pillar"])])
            .only_writing_files(),
        state::<special::HardLink>("file.hardlink").only_writing_files(),
        state::<special::Node>("file.mknod").only_writing_files(),
        state::<patch::Patch>("file.patch")
            .asking(&[
                Ask::Files(&["source", "source_hash", "source_hash_sig"]),
                Ask::TemplatesOnRequest,
            ])
            .warning_about("dry_run_first hash"),
        state::<tidy::Pruned>("file.pruned").only_writing_files(),
        state::<tidy::Tidied>("file.tidied").only_writing_files(),
        state::<presence::Exists>("file.exists").concurrent().only_writing_files(),
        state::<keyvalue::KeyValue>("file.keyvalue").only_writing_files(),
        state::<line::EditLine>("file.line").only_writing_files(),
        state::<managed::Managed>("file.managed")
            .concurrent()
            .asking(&[
                Ask::Files(&["signature", "source", "source_hash", "source_hash_sig"]),
                Ask::TemplatesOnRequest,
            ])
            .warning_about("file_mode force recurse")
            .only_writing_files(),
        state::<presence::Missing>("file.missing").concurrent().only_writing_files(),
        state::<add::Prepend>("file.prepend").asking(SNIPPETS).only_writing_files(),
        state::<recurse::Recurse>("file.recurse")
            .concurrent()
            .asking(&[Ask::Folder(recurse::recursed_files), Ask::TemplatesOnRequest])
            .warning_about("makedirs")
            .only_writing_files(),
        state::<relocate::Rename>("file.rename").only_writing_files(),
        state::<replace::Replace>("file.replace").only_writing_files(),
        state::<serialize::Serialize>("file.serialize")
            .asking(&[
                Ask::Pillar(&["dataset_pillar"]),
                Ask::Functions(&["slsutil.serialize", "slsutil.deserialize"]),
            ])
            .only_writing_files(),
        state::<symlink::Symlink>("file.symlink").only_writing_files(),
        state::<presence::Touch>("file.touch").only_writing_files(),
        state::<comment::Uncomment>("file.uncomment").only_writing_files(),
    ],
    ..Module::EMPTY
};

/// What the states that put snippets into a file ask for. They render them unless told not to.
const SNIPPETS: &[Ask] =
    &[Ask::Files(&["source", "sources", "source_hash", "source_hashes"]), Ask::Templates];
