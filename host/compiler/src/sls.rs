//! SLS names, the files that they stand for, and the variables that those files are given.

use std::fmt;
use std::sync::{Arc, OnceLock};

use hostctl_config::Config;
use hostctl_data::{glob, path};
use hostctl_roots::{Kind, View};
use hostctl_sandbox::{Location, Problem};
use hostctl_value::{Map, map};

/// An SLS file or a top file that exists in a root.
#[derive(Clone)]
pub struct Sls {
    /// The dotted SLS name, which is empty for a top file.
    pub name: String,
    pub file: Arc<Location>,
    location: String,
    context: OnceLock<Map>,
}

impl Sls {
    /// Finds `a.b` as `a/b.sls`, or else as `a/b/init.sls`. Gives `None` if neither exists.
    pub fn find(view: &View, environment: &str, name: &str) -> Result<Option<Sls>, Problem> {
        let stem = name.trim_start_matches('/').replace('.', "/");
        for path in [format!("{stem}.sls"), format!("{stem}/init.sls")] {
            if let Some(found) = Sls::at(view, environment, &path)? {
                return Ok(Some(Sls { name: name.into(), ..found }));
            }
        }
        Ok(None)
    }

    pub fn require(view: &View, environment: &str, name: &str) -> Result<Sls, Problem> {
        Sls::find(view, environment, name)?.ok_or_else(|| missing(view, environment, name))
    }

    /// The file at `path`, with no SLS name, or `None` if there is no such file.
    pub fn at(view: &View, environment: &str, path: &str) -> Result<Option<Sls>, Problem> {
        Ok(view.read(environment, path).map_err(Problem::new)?.map(|file| Sls {
            name: String::new(),
            file: Location::file(environment, path).into(),
            location: file.location.to_string_lossy().into(),
            context: OnceLock::new(),
        }))
    }

    /// Stands for an SLS that is given as an argument.
    pub fn given(environment: &str) -> Sls {
        let file = Location::file(environment, "").into();
        Sls { name: String::new(), file, location: String::new(), context: OnceLock::new() }
    }

    /// The parts of the name of this SLS's package. `a/b.sls` and `a/init.sls` are both in `a`.
    pub fn package(&self) -> Vec<&str> {
        let mut names: Vec<&str> = self.name.split('.').collect();
        if !self.file.path.ends_with("/init.sls") {
            names.pop();
        }
        names
    }

    /// The template variables that describe the file, such as `sls` and `tpldir`.
    pub fn context<K: Kind>(&self, config: &Config) -> &Map {
        self.context.get_or_init(|| self.variables::<K>(config))
    }

    fn variables<K: Kind>(&self, config: &Config) -> Map {
        let Location { environment, path, .. } = &*self.file;
        let (directory, file) = if self.name.is_empty() {
            ("", path::split(path).1)
        } else {
            (path::dirname(path), &**path)
        };
        // Salt renders a state from its copy in the cache, and pillar where it lies.
        let cache = config.name("cachedir").unwrap_or_default();
        let location = if K::SECRET {
            self.location.clone()
        } else {
            format!("{cache}/files/{environment}/{path}")
        };
        map! {
            "saltenv" => environment,
            "env" => environment,
            "sls" => &self.name,
            "tplpath" => location,
            "tplfile" => file,
            "tpldir" => if directory.is_empty() { "." } else { directory },
            "tpldot" => directory.replace('/', "."),
            "slspath" => directory,
            "slsdotpath" => directory.replace('/', "."),
            "slscolonpath" => directory.replace('/', ":"),
            "sls_path" => directory.replace('/', "_"),
        }
    }
}

impl fmt::Display for Sls {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match (self.name.as_str(), self.file.environment.as_str()) {
            ("", environment) => write!(out, "the top file of '{environment}'"),
            (name, "base") => write!(out, "SLS '{name}'"),
            (name, environment) => write!(out, "SLS '{environment}:{name}'"),
        }
    }
}

/// The existing SLS that a name or a pattern stands for, in order.
pub fn matching(view: &View, environment: &str, pattern: &str) -> Result<Vec<String>, Problem> {
    if !glob::is_pattern(pattern) {
        let could_exist = !pattern.contains('/') && !pattern.split('.').any(str::is_empty);
        let found = if could_exist { Sls::find(view, environment, pattern)? } else { None };
        return Ok(found.map(|sls| sls.name).into_iter().collect());
    }
    let all = view.sls_names(environment).map_err(Problem::new)?;
    Ok(all.find(pattern).into_iter().map(|at| all.names()[at].clone()).collect())
}

/// As [`matching`], but what matches nothing stands for itself, and is later reported as missing.
pub fn expand(view: &View, environment: &str, pattern: &str) -> Result<Vec<String>, Problem> {
    let names =
        if glob::is_pattern(pattern) { matching(view, environment, pattern)? } else { vec![] };
    Ok(if names.is_empty() { vec![pattern.into()] } else { names })
}

/// The error for an SLS that does not exist, with a hint at what was meant.
pub fn missing(view: &View, environment: &str, name: &str) -> Problem {
    if !view.has_environment(environment) {
        let help = hostctl_data::suggestion(environment, view.environments());
        return Problem::new(format!(
            "there is no environment '{environment}', in which SLS '{name}' is wanted"
        ))
        .with_help(help);
    }
    let names = view.sls_names(environment).ok();
    let stem = name.replace('.', "/");
    let help = match name.strip_suffix(".sls") {
        Some(_) => "an SLS is named without its '.sls'".into(),
        None => hostctl_data::suggestion(name, names.iter().flat_map(|all| all.names()))
            .unwrap_or_else(|| format!("it would be {stem}.sls or {stem}/init.sls")),
    };
    Problem::new(format!("there is no SLS '{name}' in environment '{environment}'")).with_help(help)
}

/// Fails beyond `limits.include_depth`. Includes are followed by recursion, so they need a bound.
pub fn check_include_depth(config: &Config, depth: usize) -> Result<(), Problem> {
    let limit = config.limits.include_depth;
    if depth > limit {
        return Err(Problem::new(format!(
            "includes go more than {limit} deep (limits.include_depth)"
        )));
    }
    Ok(())
}
