//! OpenPGP signatures on sources, which the machine's `gpg` checks.

use std::path::PathBuf;

use hostctl_lowstate::{Result, fail};
use hostctl_system::files::{Content, Staging};
use hostctl_value::Value;

use super::Source;
use crate::arguments::{Argument, arguments, choice};
use crate::context::Context;

choice!(Backend { Gpg = "gpg" });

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
        _sig_backend: Option<Backend>,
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

    /// Fails unless `content` is signed as wanted. `name` is what the error calls it.
    pub fn check(
        &self,
        context: &Context,
        signature: &Signature,
        content: &Content,
        name: &str,
    ) -> Result {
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
