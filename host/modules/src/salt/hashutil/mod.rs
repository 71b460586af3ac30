//! The `hashutil` module.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use hostctl_system::Algorithm;
use hostctl_system::files::Content;

use super::file::special::decoded;
use super::file::write::Write;
use crate::function::{command, in_guest};

use crate::module::Module;

pub const MODULE: Module = Module {
    functions: &[
        command("hashutil.base64_decodefile", "instr, outfile", |context, arguments| {
            let content = Content::Bytes(decoded(arguments.text("instr")?)?);
            Write::new(arguments.get::<PathBuf>("outfile")?, content)
                .now(context)
                .map(|()| true.into())
        }),
        command("hashutil.base64_encodefile", "fname", |context, arguments| {
            let bytes =
                Content::File(context.files().open(arguments.text("fname")?.as_ref())?).bytes()?;
            Ok(String::from_iter(
                bytes.chunks(BYTES_PER_LINE).map(|line| BASE64_STANDARD.encode(line) + "\n"),
            )
            .into())
        }),
        command("hashutil.digest_file", "infile, checksum='md5'", |context, arguments| {
            let file = Content::File(context.files().open(arguments.text("infile")?.as_ref())?);
            Ok(arguments.get::<Algorithm>("checksum")?.digest(file.reader()?)?.into())
        }),
        in_guest("hashutil.base64_b64decode", "instr"),
        in_guest("hashutil.base64_b64encode", "instr"),
        in_guest("hashutil.base64_decodestring", "instr"),
        in_guest("hashutil.base64_encodestring", "instr"),
        in_guest("hashutil.digest", "instr, checksum='md5'"),
        in_guest("hashutil.hmac_compute", "string, shared_secret"),
        in_guest("hashutil.hmac_signature", "string, shared_secret, challenge_hmac"),
        in_guest("hashutil.md5_digest", "instr"),
        in_guest("hashutil.sha256_digest", "instr"),
        in_guest("hashutil.sha512_digest", "instr"),
    ],
    ..Module::EMPTY
};

/// The bytes that make one of MIME's lines of 76 characters.
const BYTES_PER_LINE: usize = 57;
