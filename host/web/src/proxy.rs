//! Which proxy a request goes through.

use std::net::IpAddr;

use hostctl_value::{Map, Value};
use ipnet::IpNet;
use url::Url;

use crate::WebError;

/// How the proxy is chosen.
pub enum Proxy {
    Never,
    /// By `http_proxy`, `https_proxy`, `all_proxy` and `no_proxy`, in lower or upper case.
    FromEnvironment,
    /// The proxy at this URL.
    Given(String),
}

impl Proxy {
    /// The proxy that Salt's settings `proxy_host`, `proxy_port` and `no_proxy` choose for `url`.
    pub fn of_settings(settings: &Map, url: &Url) -> Result<Proxy, WebError> {
        let exempt = settings.get("no_proxy").map_or(&[][..], Value::one_or_many);
        let is_exempt = exempt.iter().any(|entry| exempts(&entry.to_string(), url));
        if !settings.flag("proxy_host") || !settings.flag("proxy_port") || is_exempt {
            return Ok(Proxy::FromEnvironment);
        }
        let text = |key| settings.get(key).map(Value::to_string).unwrap_or_default();
        let proxy = Url::parse(&format!("http://{}:{}", text("proxy_host"), text("proxy_port")));
        let mut proxy =
            proxy.map_err(|_| WebError::InvalidProxy("proxy_host:proxy_port".into()))?;
        if settings.flag("proxy_username") {
            // `Url` escapes all but the percent sign.
            let [user, password] =
                ["proxy_username", "proxy_password"].map(|key| text(key).replace('%', "%25"));
            _ = (proxy.set_username(&user), proxy.set_password(Some(&password)));
        }
        Ok(Proxy::Given(proxy.into()))
    }

    pub(crate) fn for_url(&self, url: &Url) -> Result<Option<ureq::Proxy>, WebError> {
        let chosen = match self {
            Proxy::Never => None,
            Proxy::Given(proxy) => Some(("the proxy".into(), proxy.clone())),
            Proxy::FromEnvironment
                if variable("no").is_some_and(|(_, list)| exempts(&list, url)) =>
            {
                None
            }
            // A SOCKS proxy in `all_proxy` is meant for other programs.
            Proxy::FromEnvironment => variable(url.scheme())
                .or_else(|| variable("all"))
                .filter(|(_, proxy)| !proxy.starts_with("socks")),
        };
        let parse = |(name, proxy): (String, String)| {
            let parsed = ureq::Proxy::new(&proxy).ok().filter(|_| !proxy.starts_with("socks"));
            parsed.ok_or(WebError::InvalidProxy(name))
        };
        chosen.map(parse).transpose()
    }
}

/// The name and value of the variable `PREFIX_proxy`.
fn variable(prefix: &str) -> Option<(String, String)> {
    let name = format!("{prefix}_proxy");
    [name.clone(), name.to_uppercase()].into_iter().find_map(|name| {
        let value = std::env::var(&name).ok().filter(|value| !value.is_empty())?;
        Some((name, value))
    })
}

/// Whether a `no_proxy` list has the URL's host, its domain or its network.
fn exempts(list: &str, url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']).trim_end_matches('.');
    let address = host.parse::<IpAddr>().ok();
    let port = format!(":{}", url.port_or_known_default().unwrap_or_default());
    list.split([',', ' ']).any(|entry| {
        let name = entry.strip_suffix(&port).unwrap_or(entry).trim_matches(['[', ']']);
        let domain = name.trim_start_matches('*').trim_matches('.').to_lowercase();
        entry == "*"
            || match address {
                Some(address) => {
                    name.parse() == Ok(address)
                        || name.parse::<IpNet>().is_ok_and(|network| network.contains(&address))
                }
                None => {
                    !domain.is_empty() && (host == domain || host.ends_with(&format!(".{domain}")))
                }
            }
    })
}

#[test]
fn no_proxy_has_the_forms_that_curl_and_python_read() {
    let holds = |list, url| exempts(list, &Url::parse(url).unwrap());
    for list in ["*", "a, example.com", ".example.com", "*.example.com", "WWW.example.com:80"] {
        assert!(holds(list, "http://www.example.com/"), "{list}");
    }
    for list in ["", "ample.com", "example.com:81", "10.0.0.0/8"] {
        assert!(!holds(list, "http://www.example.com/"), "{list}");
    }
    assert!(holds("10.0.0.0/8", "http://10.1.2.3/") && holds("::1", "http://[::1]:8/"));
    assert!(!holds("2.3", "http://10.1.2.3/"));
}
