//! Small pure functions: paths, logging, release names and banners.

use std::cmp::Ordering;

use hostctl_data::path;

use super::call_host;
use crate::builtin::{Args, Registry};
use crate::error::{Result, error};
use crate::eval::Vm;
use crate::object::Obj;
use crate::python::text;
use crate::python::textwrap::{Wrapper, expand_tabs};

pub const FUNCTIONS: Registry = &[
    ("log.debug", ignore),
    ("log.info", ignore),
    ("log.warning", report),
    ("log.error", report),
    ("log.critical", report),
    ("log.exception", report),
    ("file.basename", |_, args| Ok(path::split(args.bind(["path"])?[0].str()?).1.into())),
    ("file.dirname", |_, args| Ok(path::dirname(args.bind(["path"])?[0].str()?).into())),
    ("file.normpath", |_, args| Ok(path::normalize(args.bind(["path"])?[0].str()?).into())),
    ("file.join", |_, args| {
        args.rest()?
            .iter()
            .try_fold(String::new(), |base, next| Ok(path::join(&base, next.str()?)))
            .map(Obj::from)
    }),
    ("slsutil.boolstr", |_, args| {
        let [value, yes, no] = args.bind(["value", "true?", "false?"])?;
        Ok(if value.truth()? { yes.or("true") } else { no.or("false") })
    }),
    ("slsutil.banner", banner),
    ("salt_version.get_release_number", |_, args| Ok(release(args)?.into())),
    ("salt_version.equal", |_, args| ours_is(args, Ordering::Equal)),
    ("salt_version.greater_than", |_, args| ours_is(args, Ordering::Greater)),
    ("salt_version.less_than", |_, args| ours_is(args, Ordering::Less)),
];

fn ignore(_: &Vm, args: Args) -> Result<Obj> {
    args.bind(["message"]).map(|_| true.into())
}

fn report(vm: &Vm, args: Args) -> Result<Obj> {
    let (name, [message]) = (args.callee, args.bind(["message"])?);
    call_host(vm, name, Args::of([message.stringified()?]))
}

/// Salt names its releases after the elements. From neon on they are numbered from 3000.
const DATED_RELEASES: &str = "\
    hydrogen=2014.1 helium=2014.7 lithium=2015.5 beryllium=2015.8 boron=2016.3 carbon=2016.11 \
    nitrogen=2017.7 oxygen=2018.3 fluorine=2019.2";
const NUMBERED_RELEASES: &str = "\
    neon sodium magnesium aluminium silicon phosphorus sulfur chlorine argon potassium calcium \
    scandium titanium vanadium chromium manganese iron cobalt nickel copper zinc gallium \
    germanium arsenic selenium bromine krypton rubidium strontium yttrium zirconium niobium \
    molybdenum technetium ruthenium rhodium palladium silver cadmium indium tin antimony \
    tellurium iodine xenon cesium barium lanthanum cerium praseodymium neodymium promethium \
    samarium europium gadolinium terbium dysprosium holmium erbium thulium ytterbium lutetium \
    hafnium tantalum tungsten rhenium osmium iridium platinum gold mercury thallium lead bismuth \
    polonium astatine radon francium radium actinium thorium protactinium uranium neptunium \
    plutonium americium curium berkelium californium einsteinium fermium mendelevium nobelium \
    lawrencium rutherfordium dubnium seaborgium bohrium hassium meitnerium darmstadtium \
    roentgenium copernicium nihonium flerovium moscovium livermorium tennessine oganesson";
const OUR_RELEASE: &str = "3008";

fn release(args: Args) -> Result<Option<String>> {
    let name = args.bind(["name"])?[0].str()?.to_lowercase();
    let dated =
        DATED_RELEASES.split(' ').find_map(|entry| entry.strip_prefix(&name)?.strip_prefix('='));
    Ok(dated.map(String::from).or_else(|| {
        Some((3000 + NUMBERED_RELEASES.split(' ').position(|known| known == name)?).to_string())
    }))
}

fn ours_is(args: Args, wanted: Ordering) -> Result<Obj> {
    Ok(release(args)?.is_some_and(|theirs| OUR_RELEASE.cmp(&theirs) == wanted).into())
}

fn banner(_: &Vm, args: Args) -> Result<Obj> {
    let [width, mark, border, start, end, title, body, newline] = args.bind([
        "width?",
        "commentchar?",
        "borderchar?",
        "blockstart?",
        "blockend?",
        "title?",
        "text?",
        "newline?",
    ])?;
    let (title, body) = title.as_str().zip(body.as_str()).ok_or_else(|| {
        error!("slsutil.banner() without 'title' and 'text' is not supported")
            .unsupported()
            .with_help(Some("give both arguments".into()))
    })?;
    let (width, mark) = (width.size_or(72)?, mark.str_or("#")?);
    let (left, right) = (mark.trim_end(), mark.trim());
    let between = text::shortfall(&[left, right].concat(), width);
    let room = between
        .checked_sub(2)
        .filter(|room| *room > 0)
        .ok_or_else(|| error!("the banner is too narrow for any text"))?;
    let wrapped = |text: &str| {
        let spaced = expand_tabs(text, 8).replace(|next| ('\n'..='\r').contains(&next), " ");
        Wrapper { width: room, break_long_words: true, break_on_hyphens: true }
            .wrap(&spaced)
            .into_iter()
    };
    let rule =
        [mark, &text::split_at_char(border.str_or("#")?, 1).0.repeat(between), right].concat();
    let gap = [mark, &" ".repeat(text::shortfall(&mark.repeat(2), width)), mark].concat();
    let mut lines = Vec::from_iter(start.as_str().map(String::from));
    lines.extend([rule.clone(), gap.clone()]);
    lines.extend(
        wrapped(title).map(|line| format!("{left} {} {right}", text::center(&line, room, ' '))),
    );
    lines.push(gap);
    lines.extend(wrapped(body).map(|line| format!("{left} {line:room$} {right}")));
    lines.push(rule);
    lines.extend(
        end.as_str().map(String::from).into_iter().chain(newline.truth()?.then(String::new)),
    );
    Ok(lines.join("\n").into())
}
