//! The `x509` module, with the states `x509.private_key_managed` and `x509.pem_managed`.

mod authority;
mod certificate;
mod extensions;
mod key;
mod pem;
mod policy;
mod request;
mod stored;
mod subject;

use hostctl_lowstate::{FailureKind, Result, Returned, fail, failure, unsupported};
use hostctl_system::files::Mode;
use hostctl_value::Map;
use key::{Algorithm, Key};
use stored::{Encoding, StoredFile};
use x509_cert::der::Decode;
use x509_cert::der::asn1::BitString;
use x509_cert::der::oid::db::rfc5912;
use x509_cert::spki::SubjectPublicKeyInfoOwned;

use crate::arguments::{Filled, arguments};
use crate::ask::Ask;
use crate::context::Context;
use crate::function::command;
use crate::module::Module;
use crate::plan::Plan;
use crate::signature::Bound;
use crate::state::{State, state};

pub const MODULE: Module = Module {
    functions: &[
        command("x509.expires", "certificate, days=0", |context, arguments| {
            let found = certificate::load(context, "certificate", arguments.text("certificate")?)?;
            Ok(certificate::expires_within(&found, arguments.get("days")?).into())
        }),
        command("x509.get_pem_entries", "glob_path", pem_entries),
        command("x509.get_pem_entry", "text, pem_type=None", |context, arguments| {
            Ok(pem::first(
                context,
                &arguments.get::<String>("text")?,
                arguments["pem_type"].as_str(),
            )?
            .into())
        }),
        command(
            authority::FUNCTION,
            "signing_policy, kwargs, get_signing_policy_only=False, *, __pub_id=None",
            authority::sign_for_peer,
        )
        .reading(&[Ask::Settings(&[policy::SETTING]), Ask::Functions(&["publish.runner"])]),
    ],
    states: &[
        state::<certificate::Managed>("x509.certificate_managed")
            .asking(&[Ask::Settings(&[policy::SETTING]), Ask::Functions(&["publish.publish"])]),
        state::<request::Managed>("x509.csr_managed"),
        state::<Pem>("x509.pem_managed"),
        state::<PrivateKey>("x509.private_key_managed").warning_about("cipher text verbose"),
    ],
    ..Module::EMPTY
};

/// Whether an argument may be for the subject or an extension. As in Salt, one that is neither has no
/// effect, unless it is one of those that Salt heeds and hostctl lacks.
fn is_for_content(argument: &str) -> bool {
    !argument.starts_with("pkcs12_") && !["attrs", "file_encoding", "selinux"].contains(&argument)
}

/// Whether the owner of a public key, which is given as a path or as PEM, has made one of the
/// signatures on a message.
pub fn has_made_one(
    context: &Context,
    key: &str,
    message: &[u8],
    signatures: &[Vec<u8>],
) -> Result<bool> {
    let blocks = pem::unwrapped(&pem::load(context, "signed_by", key)?, "PUBLIC KEY");
    let public = blocks.iter().find_map(|bytes| SubjectPublicKeyInfoOwned::from_der(bytes).ok());
    let public = public.ok_or_else(|| failure!("a key that is to have signed is no public key"))?;
    if public.algorithm.oid == rfc5912::RSA_ENCRYPTION {
        unsupported!("bare RSA signatures are not supported; use an EC or an Ed25519 key");
    }
    let mut signatures = signatures.iter().filter_map(|bytes| BitString::from_bytes(bytes).ok());
    Ok(signatures.any(|signature| key::has_signed(&public, message, &signature)))
}

fn pem_entries(context: &Context, arguments: Bound) -> Result<Returned> {
    let paths = context.files().glob(arguments.text("glob_path")?)?;
    let entry = |path: String| Some((path.clone(), pem::first(context, &path, None).ok()?));
    Ok(paths.iter().filter_map(|path| entry(path.display().to_string())).collect::<Map>().into())
}

arguments! {
    /// The state `x509.pem_managed`.
    pub struct Pem { text: String } with { file: StoredFile }
}

impl State for Pem {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        if !self.file.create && !context.files().exists(&self.file.name) {
            return Plan::unchanged("The file is missing, and is not to be created");
        }
        self.file
            .write(context, Some(pem::first(context, &self.text, None)?.into()), None)
            .plan(context)
    }
}

arguments! {
    /// The state `x509.private_key_managed`.
    pub struct PrivateKey {
        algo: Algorithm = Algorithm::Rsa,
        keysize | bits: Option<Filled<u32>>,
        passphrase: Option<Filled>,
        new: bool,
        overwrite: bool,
    }
    with { file: StoredFile }
}

impl State for PrivateKey {
    fn validate(&self, context: &Context) -> Result {
        // Salt would keep a key of any algorithm, which the default must not replace.
        if context.given("algo").is_some_and(|algo| algo.is_null()) {
            fail!("'algo' must name an algorithm, or be left out");
        }
        Ok(())
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let (bytes, passphrase) = (self.file.current(context)?, self.passphrase.as_deref());
        let (mut changes, mut kept) = (self.file.renewal(bytes.is_some()), None);
        let keysize = self.keysize.as_ref().map(|bits| bits.0);
        let is_encrypted = bytes.as_deref().is_some_and(Key::is_encrypted);
        match bytes.filter(|_| !self.new).map(|bytes| Key::read(&bytes, passphrase)) {
            Some(Ok(stored)) => {
                let usual = [Some(2048), Some(256), None][self.algo as usize];
                let ((algorithm, bits), wanted) = (stored.key.kind(), keysize.or(usual));
                let differences = [
                    ("algo", algorithm != self.algo),
                    ("keysize", algorithm == self.algo && bits != wanted),
                    ("encoding", stored.is_pem != (self.file.encoding == Encoding::Pem)),
                    ("passphrase", is_encrypted != passphrase.is_some()),
                ];
                changes = differences.into_iter().filter(|(_, differs)| *differs).collect();
                kept = ((algorithm, bits) == (self.algo, wanted)).then_some(stored.key);
            }
            // Salt would read such a key, and keep it.
            Some(Err(cause)) if cause.kind == FailureKind::Unsupported => return Err(cause),
            Some(Err(cause)) if !self.overwrite => {
                return Err(cause.during(format_args!(
                    "without 'overwrite', {} is kept",
                    self.file.name.display()
                )));
            }
            // To Salt, a key that it cannot read is no key.
            Some(Err(_)) => {
                changes.extend(self.file.renewal(false));
                changes.extend(is_encrypted.then_some(("passphrase", true)));
            }
            None => {}
        }
        self.file.plan(context, Some(Mode(0o400)), changes, move || {
            let key = kept.map_or_else(|| Key::generate(self.algo, keysize), Ok)?;
            Ok(vec![key.write(passphrase)?])
        })
    }
}
