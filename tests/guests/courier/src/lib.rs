//! An external pillar for the tests of capabilities. Its config is a list: an action and its words.

use hostctl_sdk::{
    Host, Map, PillarRequest, Rendered, Result, Source, Table, Value, http, map, sql,
};

hostctl_sdk::export_pillar!(compile);

pub fn compile(request: PillarRequest, host: &'static dyn Host) -> Result<Rendered> {
    let words: Vec<String> = request.config.parse()?;
    let text = |bytes: Vec<u8>| Value::from(String::from_utf8_lossy(&bytes).into_owned());
    let got = match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["get", url] => http::get(url)?.text()?.into(),
        ["send", method, url, name, value] => {
            http::Request::new(method, url).header(name, value).body("sent").send()?.text()?.into()
        }
        ["poll", url] => loop {
            http::get(url)?;
        },
        ["query", connection, ref statements @ ..] => {
            let parameters = |statement: &str| {
                vec![Value::from(&request.minion_id); statement.matches(['?', '$']).count()]
            };
            let rows = statements
                .iter()
                .map(|each| Ok(sql::query(connection, each, &parameters(each))?.rows));
            rows.collect::<Result<Value>>()?
        }
        ["run", name] => text(hostctl_sdk::run_command(name, b"input")?),
        ["secret", name] => hostctl_sdk::secret(name)?.into(),
        ["decrypt", message] => text(hostctl_sdk::decrypt(message.as_bytes())?),
        ["read", path] => host.read_file(None, path)?.map(text).into(),
        ["call", name, argument] => host.call(name, vec![argument.into()], Map::new())?,
        ["render", pipeline, source] => {
            host.render(pipeline, None, Source::Text(source), &Map::new())?.into()
        }
        ["opts"] => host.lookup(Table::Opts, &[]).into(),
        _ => return Err("no such action".into()),
    };
    Ok(Rendered::data(map! { "got" => got }))
}
