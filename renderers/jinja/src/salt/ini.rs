//! Reads an INI file as Python's `configparser` does.

use hostctl_sdk::{Map, Value};

use crate::error::{Result, error, fail};

/// Python's limit on references to references.
const MAX_DEPTH: usize = 10;

type Section = Vec<(String, String)>;

/// Each section with its options and those of `DEFAULT`, and with `%(name)s` filled in.
pub fn read(text: &str) -> Result<Value> {
    let mut sections = parse(text)?;
    let defaults: Section = sections
        .extract_if(.., |(name, _)| name == "DEFAULT")
        .flat_map(|(_, options)| options)
        .collect();
    let mut data = Map::new();
    for (name, own) in sections {
        let options: Map = defaults
            .iter()
            .cloned()
            .chain(own)
            .map(|(key, value)| (key, value.trim_end().to_owned()))
            .collect();
        let filled = options
            .iter()
            .map(|(key, value)| Ok((key.clone(), fill(&value.to_string(), &options, 1)?)));
        data.insert(name, filled.collect::<Result<Map>>()?);
    }
    Ok(data.into())
}

fn parse(text: &str) -> Result<Vec<(String, Section)>> {
    let (mut sections, mut depth) = (Vec::<(String, Section)>::new(), 0);
    for (line, number) in text.lines().zip(1..) {
        let (bare, indentation) = (line.trim(), line.len() - line.trim_start().len());
        if bare.starts_with(['#', ';']) {
            continue;
        }
        let open = sections.last_mut().and_then(|(_, options)| options.last_mut());
        if bare.is_empty() || (open.is_some() && indentation > depth) {
            open.into_iter().for_each(|(_, value)| value.extend(["\n", bare]));
            continue;
        }
        depth = indentation;
        if let Some((name, _)) = bare.strip_prefix('[').and_then(|rest| rest.rsplit_once(']')) {
            if name != "DEFAULT" && sections.iter().any(|(other, _)| other == name) {
                fail!("line {number} repeats a section");
            }
            sections.push((name.into(), vec![]));
            continue;
        }
        let (Some((_, options)), Some((key, value))) =
            (sections.last_mut(), bare.split_once(['=', ':']))
        else {
            fail!("line {number} is not an option in a section");
        };
        let key = key.trim_end().to_lowercase();
        if key.is_empty() || options.iter().any(|(other, _)| *other == key) {
            fail!("line {number} has an empty or repeated option");
        }
        options.push((key, value.trim().into()));
    }
    Ok(sections)
}

fn fill(mut value: &str, options: &Map, depth: usize) -> Result<String> {
    let mut filled = String::new();
    while let Some((before, rest)) = value.split_once('%') {
        filled += before;
        if let Some(rest) = rest.strip_prefix('%') {
            (filled, value) = (filled + "%", rest);
            continue;
        }
        let wrong =
            || error!("a value has a `%` that is neither `%%` nor another option's `%(name)s`");
        let (name, rest) =
            rest.strip_prefix('(').and_then(|rest| rest.split_once(")s")).ok_or_else(wrong)?;
        let other =
            options.text(&name.to_lowercase()).filter(|_| depth < MAX_DEPTH).ok_or_else(wrong)?;
        (filled, value) = (filled + &fill(other, options, depth + 1)?, rest);
    }
    Ok(filled + value)
}
