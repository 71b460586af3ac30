//! The `hashutil` module.

use crate::function::in_guest;
use crate::module::Module;

pub const MODULE: Module = Module {
    functions: &[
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
