//! The origins and credentials of the external pillars that use HTTP.

use hostctl_data::regex::{Flags, Regex};
use hostctl_value::{Map, Value, map};
use hostctl_web::Proxy;
use url::Url;

use super::{Split, arguments, require, section, take};
use crate::{AppRole, Grants, Origin, OriginName, Secret, Vault};

const CONSUL_TOKEN: &str = "CONSUL_HTTP_TOKEN";

fn reaching(config: Map, origins: impl IntoIterator<Item = Origin>) -> Split {
    Ok((config.into(), Grants { http: origins.into_iter().collect(), ..Grants::default() }))
}

fn origin_of(url: &str) -> Result<Origin, String> {
    let origin = Url::parse(url).ok().as_ref().and_then(OriginName::of);
    Ok(Origin { origin: origin.ok_or("its URL is not an http or https URL")?, ..Origin::default() })
}

/// With the settings that Salt's own HTTP client obeys.
fn through_salts_client(url: &str, settings: &Map) -> Result<Origin, String> {
    let mut origin = origin_of(url)?;
    origin.ca_file = settings.text("ca_bundle").map(Into::into);
    origin.insecure = settings.get("verify_ssl").is_some_and(|verify| !verify.is_truthy());
    let url = Url::parse(url).map_err(|cause| cause.to_string())?;
    if let Proxy::Given(proxy) =
        Proxy::of_settings(settings, &url).map_err(|cause| cause.to_string())?
    {
        origin.proxy = Some(Secret::Text(proxy));
    }
    Ok(origin)
}

pub fn http(config: &Value, settings: &Map, is_json: bool) -> Split {
    let parameters =
        ["url", "with_grains", "header_dict", "auth", "username", "password", "namespace"];
    let mut config = arguments(config, &parameters)?;
    let url: String = require(&mut config, "url")?;
    let (scheme, rest) = url.split_once("://").ok_or("its URL is not an http or https URL")?;
    let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let in_url =
        (!user.is_empty()).then(|| user.split_once(':').unwrap_or((user, ""))).map(|pair| {
            let decoded =
                |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into();
            (decoded(pair.0), Secret::Text(decoded(pair.1)))
        });
    let named = take(&mut config, "username")?.zip(take(&mut config, "password")?);
    let (username, password) = take(&mut config, "auth")?.or(named).or(in_url).unzip();
    let headers = take(&mut config, "header_dict")?.unwrap_or_default();
    config.extend(map! { "is_json" => is_json, "url" => format!("{scheme}://{host}{path}") });
    // A host that a minion's id or grains choose needs a grant of its own.
    if host.contains(['<', '%']) {
        return reaching(config, None);
    }
    let origin = through_salts_client(&format!("{scheme}://{host}"), settings)?;
    reaching(config, [Origin { headers, username, password, ..origin }])
}

pub fn netbox(config: &Value, settings: &Map) -> Split {
    let mut config = arguments(config, &[])?;
    let mut origin =
        through_salts_client(config.text("api_url").ok_or("api_url is missing")?, settings)?;
    let token: Secret = require(&mut config, "api_token")?;
    let token = token.reveal().map_err(|error| error.to_string())?;
    // The prefix marks the tokens that NetBox has issued since 4.5.
    let scheme = if token.starts_with("nbt_") { "Bearer" } else { "Token" };
    origin.headers.insert("Authorization".into(), Secret::Text(format!("{scheme} {token}")));
    reaching(config, [origin])
}

/// `verify` is a flag, the path of a CA's certificate, or the certificate itself.
fn verifying(url: &str, verify: Option<&Value>) -> Result<Origin, String> {
    let mut origin = origin_of(url)?;
    match verify {
        Some(Value::Bool(false)) => origin.insecure = true,
        Some(Value::Str(text)) if text.starts_with("-----BEGIN") => {
            origin.ca_text = Some(text.clone())
        }
        Some(Value::Str(path)) => origin.ca_file = Some(path.into()),
        _ => {}
    }
    Ok(origin)
}

pub fn vault(config: &Value, settings: &Map) -> Split {
    let mut config = arguments(config, &["path", "nesting_key", "merge_strategy", "merge_lists"])?;
    if let Some(old_spelling) = config.remove("conf") {
        config.insert("path", old_spelling);
    }
    let vault = section(settings, "vault");
    let (mut server, mut auth) = (section(&vault, "server"), section(&vault, "auth"));
    server.extend(vault);
    let url: String = require(&mut server, "url").map_err(|_| "vault:server:url is missing")?;
    let mut origin = verifying(&url, server.get("verify"))?;
    origin
        .headers
        .extend(take(&mut server, "namespace")?.map(|name| ("X-Vault-Namespace".into(), name)));
    let lifecycle = section(&auth, "token_lifecycle");
    let mut vault = Vault {
        url: url.trim_end_matches('/').into(),
        role: None,
        minimum_ttl: lifecycle
            .get("minimum_ttl")
            .filter(|ttl| ttl.is_truthy())
            .map(seconds)
            .transpose()?,
        renew_increment: lifecycle.get("renew_increment").cloned().unwrap_or_default(),
    };
    let (method, mount) =
        (take::<String>(&mut auth, "method")?, take::<String>(&mut auth, "approle_mount")?);
    let mut secret =
        |key| take(&mut auth, key)?.map(|secret| through_sdb(secret, settings)).transpose();
    match method.as_deref().unwrap_or("token") {
        "token" => {
            let token = secret("token")?.ok_or("vault:auth:token is missing")?;
            origin.headers.insert("X-Vault-Token".into(), token);
        }
        "approle" => {
            let mount = mount.as_deref().unwrap_or("approle");
            vault.role = Some(AppRole {
                mount: mount.into(),
                role_id: secret("role_id")?.ok_or("vault:auth:role_id is missing")?,
                secret_id: secret("secret_id")?,
            });
        }
        _ => return Err("vault:auth:method must be token or approle".into()),
    }
    origin.vault = Some(vault);
    config.insert("url", url);
    reaching(config, [origin])
}

/// A time as Vault writes one: seconds, or a number with `s`, `m`, `h` or `d`.
fn seconds(time: &Value) -> Result<u64, String> {
    let text = time.to_string();
    let units = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400)];
    let with_unit =
        units.into_iter().find_map(|(unit, size)| Some((text.strip_suffix(unit)?, size)));
    let (number, size) = with_unit.unwrap_or((&text, 1));
    let number =
        number.parse::<u32>().map_err(|_| "minimum_ttl must be a time, such as 30 or 5m")?;
    Ok(u64::from(number) * size)
}

/// Vault's users keep the token out of the config with `sdb://PROFILE/VARIABLE`.
fn through_sdb(secret: Secret, settings: &Map) -> Result<Secret, String> {
    let Secret::Text(text) = &secret else { return Ok(secret) };
    match text.strip_prefix("sdb://").and_then(|rest| rest.split_once('/')) {
        Some((profile, name)) if section(settings, profile).text("driver") == Some("env") => {
            Ok(Secret::Variable { env: name.into() })
        }
        Some(_) => Err("of the sdb:// drivers, only env is supported".into()),
        None => Ok(secret),
    }
}

pub fn consul(config: &Value, settings: &Map) -> Split {
    let mut line: String = require(&mut arguments(config, &["conf"])?, "conf")?;
    let mut config = map! { "root" => "", "pillar_root" => "", "expand_keys" => true };
    if let Some((before, rest)) = line.split_once("target=\"")
        && let Some((target, after)) = rest.split_once('"')
    {
        config.insert("target", target);
        line = format!("{before} {after}");
    }
    let mut profile = settings;
    for word in line.split_whitespace() {
        match word.split_once('=').unwrap_or(("profile", word)) {
            (key @ ("root" | "pillar_root"), path) => {
                _ = config.insert(key, path.trim_end_matches('/'))
            }
            ("expand_keys", flag) => {
                _ = config.insert("expand_keys", !flag.eq_ignore_ascii_case("false"))
            }
            ("profile", name) => {
                let found = settings.get(name).and_then(Value::as_map);
                profile = found.ok_or_else(|| format!("the config has no profile '{name}'"))?;
            }
            (other, _) => return Err(format!("there is no option '{other}'")),
        }
    }
    let option = |name| profile.get(&format!("consul.{name}")).filter(|value| !value.is_null());
    let [scheme, host, port] = [("scheme", "http"), ("host", "127.0.0.1"), ("port", "8500")]
        .map(|(name, default)| option(name).map_or(default.into(), Value::to_string));
    let url = format!("{scheme}://{host}:{port}");
    let mut origin = verifying(&url, option("verify"))?;
    let token = option("token").map(Value::parse).transpose().map_err(|error| error.to_string())?;
    // The server's own environment is not for its tenants.
    let has_variable = !settings.contains("tenant")
        && std::env::var(CONSUL_TOKEN).is_ok_and(|token| !token.is_empty());
    let token = token.or(has_variable.then(|| Secret::Variable { env: CONSUL_TOKEN.into() }));
    origin.headers.extend(token.map(|token| ("X-Consul-Token".into(), token)));
    config.extend(map! {
        "url" => url,
        "consistency" => option("consistency").cloned(),
        "dc" => datacenter(option("dc"), settings.text("pillarenv").unwrap_or("base"))?,
    });
    reaching(config, [origin])
}

/// A map goes from a pattern for the environment to a name. The longest pattern that matches
/// counts.
fn datacenter(setting: Option<&Value>, environment: &str) -> Result<Option<String>, String> {
    let Some(Value::Map(choices)) = setting else { return Ok(setting.map(Value::to_string)) };
    let mut choices: Vec<_> =
        choices.iter().map(|(key, name)| (key.to_string(), name.to_string())).collect();
    choices.sort_by_key(|(pattern, _)| (std::cmp::Reverse(pattern.len()), pattern.clone()));
    for (pattern, name) in choices {
        let regex = Regex::new(&pattern, Flags::default()).map_err(|error| error.to_string())?;
        let Ok(Some(groups)) = regex.match_start(environment) else { continue };
        let filled = name.split(['{', '}']).enumerate().map(|(index, piece)| {
            let span = regex
                .group_named(piece)
                .filter(|_| index % 2 == 1)
                .and_then(|at| groups[at].clone());
            span.map_or(piece, |span| &environment[span])
        });
        return Ok(Some(filled.collect()));
    }
    Ok(None)
}
