//! Signatures on sources: those of OpenPGP, which the machine's `gpg` checks, and bare ones.

use std::path::PathBuf;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hostctl_lowstate::{PathContext, Result, fail};
use hostctl_system::files::{Content, Staging};
use hostctl_value::Value;

use super::Source;
use crate::arguments::{Argument, arguments, choice};
use crate::context::Context;
use crate::salt::x509;

choice!(Backend { Gpg = "gpg", Asymmetric = "asymmetric" });

/// Where signatures are: in files of their own, or with none of those inside what they sign.
pub struct Signature(Vec<Source>);

impl Argument for Signature {
    const WANTED: &str = "true, or the URLs of signatures";

    fn is_blank(value: &Value) -> bool {
        !value.is_truthy()
    }

    fn read(value: &Value) -> Option<Signature> {
        if *value == Value::Bool(true) { Some(vec![]) } else { Vec::read(value) }.map(Signature)
    }
}

arguments! {
    /// The arguments that say whose signatures count.
    #[derive(Default)]
    pub struct Signers {
        signed_by_any: Vec<String>,
        signed_by_all: Vec<String>,
        keyring: Option<PathBuf>,
        gnupghome: Option<PathBuf>,
        sig_backend: Option<Backend>,
    }
}

impl Signers {
    /// The fingerprints of the primary keys that made good signatures, and whether all were good.
    fn ask_gpg(&self, context: &Context, files: &[&PathBuf]) -> Result<(Vec<String>, bool)> {
        let gpg =
            context.program("gpg").args(["--batch", "--status-fd=1", "--no-auto-key-retrieve"]);
        let checked = gpg
            .option("--homedir", self.gnupghome.as_ref().map(|path| path.display()))
            .flag("--no-default-keyring", self.keyring.is_some())
            .option("--keyring", self.keyring.as_ref().map(|path| path.display()))
            .arg("--verify")
            .args(files)
            .run()?;
        // A key that has expired or is revoked gives VALIDSIG too, but no GOODSIG.
        let signer = |report: &str| {
            let field = |name| {
                report.lines().find_map(|line| line.strip_prefix("[GNUPG:] ")?.strip_prefix(name))
            };
            Some(field("GOODSIG ").and(field("VALIDSIG "))?.rsplit(' ').next()?.to_owned())
        };
        let reports = Vec::from_iter(checked.stdout.split("[GNUPG:] NEWSIG").skip(1).map(signer));
        let is_sound = checked.status == 0 && !reports.is_empty() && !reports.contains(&None);
        Ok((reports.into_iter().flatten().collect(), is_sound))
    }

    /// Fails unless the wanted public keys have made some of the signatures.
    fn check_bare(
        &self,
        context: &Context,
        Signature(sources): &Signature,
        content: &Content,
        name: &str,
    ) -> Result {
        let (any, all) = (&self.signed_by_any, &self.signed_by_all);
        if sources.is_empty() || (any.is_empty() && all.is_empty()) {
            fail!(
                "'sig_backend: asymmetric' needs signatures, and 'signed_by_any' or 'signed_by_all'"
            );
        }
        let read = |source: &Source| {
            let bytes = source.fetch(context)?.bytes().or_cannot("read", "a signature")?.to_vec();
            let compact: Vec<u8> =
                bytes.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
            Ok(BASE64_STANDARD.decode(compact).unwrap_or(bytes))
        };
        let signatures = sources.iter().map(read).collect::<Result<Vec<_>>>()?;
        let message = content.bytes().or_cannot("read", name)?;
        let verdicts = |keys: &[String]| {
            let signed = |key: &String| x509::has_made_one(context, key, &message, &signatures);
            keys.iter().map(signed).collect::<Result<Vec<_>>>()
        };
        if !(any.is_empty() || verdicts(any)?.contains(&true)) || verdicts(all)?.contains(&false) {
            fail!("the signature of {name} could not be verified: a wanted key has not signed it");
        }
        Ok(())
    }

    /// Fails unless `content` is signed as wanted. `name` is what the error calls it.
    pub fn check(
        &self,
        context: &Context,
        signature: &Signature,
        content: &Content,
        name: &str,
    ) -> Result {
        if self.sig_backend == Some(Backend::Asymmetric) {
            return self.check_bare(context, signature, content, name);
        }
        let staging = Staging::temporary(context.files())?;
        let signed = staging.put("signed", content)?;
        let mut reports = Vec::new();
        for (index, source) in signature.0.iter().enumerate() {
            let detached = staging.put(index.to_string(), &source.fetch(context)?)?;
            reports.push(self.ask_gpg(context, &[&detached, &signed])?);
        }
        if signature.0.is_empty() {
            reports.push(self.ask_gpg(context, &[&signed])?);
        }
        let has_signed = |wanted: &String| {
            reports
                .iter()
                .flat_map(|(signers, _)| signers)
                .any(|signer| signer.eq_ignore_ascii_case(wanted))
        };
        let (any, all) = (&self.signed_by_any, &self.signed_by_all);
        if any.is_empty() && all.is_empty() && !reports.iter().all(|(_, is_sound)| *is_sound) {
            fail!("the signature of {name} could not be verified");
        }
        if !(any.is_empty() || any.iter().any(has_signed)) || !all.iter().all(has_signed) {
            fail!("the signature of {name} could not be verified: a wanted key has not signed it");
        }
        Ok(())
    }
}
