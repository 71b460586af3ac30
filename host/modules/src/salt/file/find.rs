//! `file.find`.

use std::fs::Metadata;
use std::io::BufReader;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hostctl_data::glob;
use hostctl_data::regex::{Flags, Regex};
use hostctl_lowstate::{Result, Returned, fail, failure, unsupported};
use hostctl_system::Algorithm;
use hostctl_system::files::{Links, to_text};
use hostctl_value::Value;
use rustix::fs::FileType;

use super::edit::{by_line, finds};
use super::functions::{check_size, name_of, path, shown};
use super::inspecting::kind_of;
use super::tidy::DAY;
use crate::arguments::{Arguments, arguments};
use crate::context::Context;
use crate::signature::Bound;

const KINDS: [(char, FileType); 7] = [
    ('b', FileType::BlockDevice),
    ('c', FileType::CharacterDevice),
    ('d', FileType::Directory),
    ('f', FileType::RegularFile),
    ('l', FileType::Symlink),
    ('p', FileType::Fifo),
    ('s', FileType::Socket),
];

arguments! {
    /// What a file must be like, and what is done with it.
    struct Search {
        name: Option<String>,
        iname: Option<String>,
        regex: Option<String>,
        iregex: Option<String>,
        r#type: Option<String>,
        owner: Option<String>,
        group: Option<String>,
        size: Option<String>,
        mtime: Option<String>,
        grep: Option<String>,
        mindepth: usize = 0,
        maxdepth: usize = usize::MAX,
        print: Option<String>,
        delete: Option<String>,
    }
}

fn words(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', ' ']).filter(|word| !word.is_empty())
}

/// The sign of an amount such as `+10k` or `-1d2h`, its sum, and the size of its last unit. The
/// first of `units` is for a number that has none.
fn amount(text: &str, units: &[(char, i64)]) -> Option<(Option<char>, i64, i64)> {
    let (sign, mut rest) = (
        text.chars().next().filter(|first| "+-".contains(*first)),
        text.trim_start_matches(['+', '-']),
    );
    let (mut sum, mut unit) = (0i64, None);
    while !rest.is_empty() {
        let (number, after) =
            rest.split_at(rest.find(|next: char| !next.is_ascii_digit()).unwrap_or(rest.len()));
        let letter = after.chars().next().map_or(units[0].0, |letter| letter.to_ascii_lowercase());
        unit = Some(units.iter().find(|(known, _)| *known == letter)?.1);
        sum = sum.checked_add(number.parse::<i64>().ok()?.checked_mul(unit?)?)?;
        rest = after.get(1..).unwrap_or_default().trim_start();
    }
    Some((sign, sum, unit?))
}

fn letter_of(file: &Metadata) -> char {
    KINDS.iter().find(|(_, kind)| *kind == kind_of(file)).map_or('?', |(letter, _)| *letter)
}

impl Search {
    fn matches(&self, context: &Context, path: &Path, file: &Metadata) -> Result<bool> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let starts = |flags: &str, pattern: &Option<String>| match pattern {
            Some(pattern) => {
                finds(&Regex::new(&format!("{flags}^(?:{pattern})"), Flags::default())?, &name)
            }
            None => Ok(true),
        };
        let has_id = |database, names: &Option<String>, id: u32| {
            let mut ids = names
                .iter()
                .flat_map(|names| words(names))
                .map(|name| context.accounts().id(database, name));
            ids.try_fold(names.is_none(), |found, next| Result::Ok(found || next? == Some(id)))
        };
        let invalid = |argument| move || failure!("'{argument}' is not valid");
        let bytes = [('b', 1), ('k', 1 << 10), ('m', 1 << 20), ('g', 1 << 30), ('t', 1 << 40)];
        let size = self
            .size
            .as_ref()
            .map(|size| amount(size, &bytes).ok_or_else(invalid("size")))
            .transpose()?;
        let seconds = [('d', DAY), ('w', 7 * DAY), ('h', 3600), ('m', 60), ('s', 1)];
        let age = self
            .mtime
            .as_ref()
            .map(|age| amount(age, &seconds).ok_or_else(invalid("mtime")))
            .transpose()?;
        let (length, lived) =
            (file.len() as i64, jiff::Timestamp::now().as_second() - file.mtime());
        let has_text = |pattern: &String| {
            Result::Ok(
                file.is_file()
                    && finds(&by_line(pattern)?, &to_text(&context.files().read(path)?))?,
            )
        };
        Ok(self.name.as_ref().is_none_or(|pattern| glob::matches(pattern, &name))
            && self
                .iname
                .as_ref()
                .is_none_or(|pattern| glob::matches(&pattern.to_lowercase(), &name.to_lowercase()))
            && starts("", &self.regex)?
            && starts("(?i)", &self.iregex)?
            && self.r#type.as_ref().is_none_or(|letters| letters.contains(letter_of(file)))
            && has_id("passwd", &self.owner, file.uid())?
            && has_id("group", &self.group, file.gid())?
            && size.is_none_or(|(sign, size, unit)| match sign {
                Some('+') => length >= size,
                Some(_) => length <= size,
                None => (size..size + unit).contains(&length),
            })
            && age.is_none_or(
                |(sign, age, _)| if sign == Some('-') { lived <= age } else { lived >= age },
            )
            && self.grep.as_ref().map_or(Ok(true), has_text)?)
    }

    fn printed(&self, context: &Context, path: &Path, file: &Metadata) -> Result<Value> {
        let field = |name| {
            Ok(match name {
                "path" => shown(path),
                "name" => shown(path.file_name().unwrap_or_default()),
                "size" => (file.len() as i64).into(),
                "type" => letter_of(file).to_string().into(),
                "mode" => i64::from(file.mode() & 0o777).into(),
                "mtime" => file.mtime().into(),
                "user" => name_of(context, "passwd", file.uid())?.value,
                "group" => name_of(context, "group", file.gid())?.value,
                "md5" if file.is_file() => {
                    Algorithm::MD5.digest(BufReader::new(context.files().open(path)?))?.into()
                }
                "md5" => "".into(),
                _ => fail!("'print' has a word that is not a field"),
            })
        };
        let mut fields = words(self.print.as_deref().unwrap_or("path"))
            .map(field)
            .collect::<Result<Vec<Value>>>()?;
        Ok(if fields.len() == 1 { fields.remove(0) } else { fields.into() })
    }
}

pub fn find(context: &Context, mut arguments: Bound) -> Result<Returned> {
    for (word, usual) in [("delete", "f"), ("print", "path")] {
        arguments.extra.extend(arguments.rest.contains(&word.into()).then_some((word, usual)));
    }
    if let Some(other) =
        arguments.extra.keys().find(|key| !Search::names().contains(&&*key.to_string()))
    {
        unsupported!("the argument '{other}' is not supported");
    }
    let (search, files) = (Search::read(&arguments.extra)?, context.files());
    let roots = files.glob(&path(&arguments)?.to_string_lossy())?;
    let has_slash = arguments.text("path")?.ends_with('/');
    let as_written = |root: PathBuf| (if has_slash { root.join("") } else { root }, 0);
    let mut waiting: Vec<(PathBuf, usize)> = roots.into_iter().map(as_written).collect();
    let (mut found, mut size) = (Vec::new(), 0);
    while let Some((path, depth)) = waiting.pop() {
        // As in Salt, a link counts as what it leads to, but the search does not go through it.
        let described =
            files.metadata(&path, Links::Follow).or_else(|_| files.metadata(&path, Links::Keep));
        let Ok(file) = described else { continue };
        if depth < search.maxdepth && (depth == 0 || !files.is_link(&path)) {
            let names = files.names_in(&path).into_iter().flatten();
            waiting.extend(names.map(|name| (path.join(name), depth + 1)));
        }
        if depth >= search.mindepth && search.matches(context, &path, &file)? {
            size += path.as_os_str().len();
            check_size(context, size)?;
            found.push((path, file));
        }
    }
    found.sort_by(|(left, _), (right, _)| left.as_os_str().cmp(right.as_os_str()));
    let mut all = Vec::new();
    for (path, file) in found {
        all.extend(
            (search.print.is_some() || search.delete.is_none())
                .then(|| search.printed(context, &path, &file))
                .transpose()?,
        );
        let is_doomed =
            search.delete.as_ref().is_some_and(|letters| letters.contains(['a', letter_of(&file)]));
        if is_doomed && let Some(place) = files.existing(&path, Links::Keep)? {
            place.remove()?;
            all.push(shown(&path));
        }
    }
    // Salt sorts what it prints, which need not begin with the path.
    let field = |field: &Value| (field.as_int(), field.to_string());
    all.sort_by_cached_key(|item| Vec::from_iter(item.one_or_many().iter().map(field)));
    Ok(all.into())
}
