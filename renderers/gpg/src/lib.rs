//! The `gpg` renderer. It finds the armored messages in text or data, and the host decrypts them.

use hostctl_sdk::{Diagnostic, Document, Host, RenderRequest, Rendered, Result, Table, Value};

hostctl_sdk::export_renderer!(render);

const BEGIN: &str = "-----BEGIN PGP MESSAGE-----";
const END: &str = "-----END PGP MESSAGE-----";

pub fn render(request: RenderRequest, host: &'static dyn Host) -> Result<Rendered> {
    let setting = host.lookup(Table::Opts, &["gpg_decrypt_must_succeed"]);
    let must_succeed = setting.is_none_or(|setting| setting.is_truthy());
    let mut walk = Walk { must_succeed, keys: vec![], warnings: vec![] };
    let was_text = matches!(request.input, Document::Text(_));
    let mut data = Value::from(request.input);
    walk.decrypt_within(&mut data)?;
    let mut rendered = match data {
        Value::Str(text) if was_text => Rendered::text(text),
        data => Rendered::data(data),
    };
    rendered.warnings = walk.warnings;
    Ok(rendered)
}

struct Walk {
    must_succeed: bool,
    /// The keys and indexes that lead to the current value.
    keys: Vec<String>,
    warnings: Vec<Diagnostic>,
}

impl Walk {
    fn decrypt_within(&mut self, value: &mut Value) -> Result<()> {
        match value {
            Value::Map(map) => map.iter_mut().try_for_each(|(key, value)| self.enter(key, value)),
            Value::List(items) => {
                items.iter_mut().enumerate().try_for_each(|(index, item)| self.enter(index, item))
            }
            Value::Str(text) => self.decrypt_text(text).map(|plain| *value = plain),
            _ => Ok(()),
        }
    }

    fn enter(&mut self, key: impl ToString, value: &mut Value) -> Result<()> {
        self.keys.push(key.to_string());
        self.decrypt_within(value)?;
        self.keys.pop();
        Ok(())
    }

    fn decrypt_text(&mut self, text: &str) -> Result<Value> {
        let (mut plain, mut rest) = (Vec::new(), text);
        while let Some((before, after)) = rest.split_once(BEGIN) {
            let Some((body, after)) = after.split_once(END) else {
                // Salt leaves it as it is, and the minion gets a broken secret.
                self.warnings.push(self.placed("a PGP message has no END line".into()));
                break;
            };
            plain.extend(before.as_bytes());
            plain.extend(self.decrypt_message(body)?);
            rest = after;
        }
        if rest.len() == text.len() {
            return Ok(text.into());
        }
        plain.extend(rest.as_bytes());
        while plain.pop_if(|byte| *byte == b'\n').is_some() {}
        Ok(String::from_utf8(plain).map_or_else(|raw| Value::Bytes(raw.into_bytes()), Value::Str))
    }

    fn decrypt_message(&mut self, body: &str) -> Result<Vec<u8>> {
        // On a command line, each line break is written as `\n`.
        let body = body.replace("\\n", "\n");
        // GnuPG forgives stray spaces and blank lines, and so must this. Headers have a colon.
        let lines =
            body.lines().map(str::trim).filter(|line| !line.is_empty() && !line.contains(':'));
        let armored = format!("{BEGIN}\n\n{}\n{END}\n", lines.collect::<Vec<_>>().join("\n"));
        hostctl_sdk::decrypt(armored.as_bytes()).or_else(|error| {
            let error = self.placed(error);
            if self.must_succeed {
                return Err(error);
            }
            self.warnings.push(error);
            Ok([BEGIN, &body, END].concat().into())
        })
    }

    fn placed(&self, error: Diagnostic) -> Diagnostic {
        match &self.keys[..] {
            [] => error.during("cannot decrypt"),
            keys => error.during(format_args!("cannot decrypt '{}'", keys.join(":"))),
        }
    }
}
