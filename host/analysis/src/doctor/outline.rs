//! Finds the states in an SLS without rendering it, and so those of every branch.

use hostctl_value::{Map, Value};

/// What stands for the value of a Jinja expression.
pub const COMPUTED: &str = "computed_by_jinja";

/// A state as it is written.
pub struct Declared {
    pub function: String,
    pub line: u32,
    /// The arguments, with the ID as `name` if there is none. Of several branches, the last counts.
    pub arguments: Map,
    /// The line of each argument.
    pub lines: Map,
}

struct Line<'a> {
    indent: usize,
    text: &'a str,
    number: u32,
}

/// The text without Jinja's statements, and with a word for each expression. Lines keep their numbers.
fn without_jinja(mut text: &str) -> String {
    let mut plain = String::new();
    while let Some((start, _)) =
        text.match_indices('{').find(|(at, _)| text[at + 1..].starts_with(['{', '%', '#']))
    {
        let (end, word) = match &text[start..start + 2] {
            "{{" => ("}}", COMPUTED),
            "{%" => ("%}", ""),
            _ => ("#}", ""),
        };
        let Some((inside, rest)) = text[start + 2..].split_once(end) else { break };
        plain.extend([&text[..start], word].into_iter().chain(inside.matches('\n')));
        text = rest;
    }
    plain + text
}

fn is_word(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_lowercase())
        && text.chars().all(|next| next.is_ascii_alphanumeric() || next == '_')
        && !text.contains(COMPUTED)
}

fn is_function(text: &str) -> bool {
    text.split_once('.').is_some_and(|(module, function)| is_word(module) && is_word(function))
}

fn is_item(line: &Line) -> bool {
    line.text.starts_with("- ") || line.text == "-"
}

fn parse(text: &str) -> Option<Value> {
    hostctl_yaml::load_unbent(text, Default::default()).ok()
}

/// The lines under the first of `lines`. A list may be as far left as its key.
fn body<'a, 'b>(lines: &'a [Line<'b>]) -> &'a [Line<'b>] {
    let (head, rest) = (&lines[0], &lines[1..]);
    let is_inside = |line: &&Line| {
        line.indent > head.indent || (line.indent == head.indent && is_item(line) && !is_item(head))
    };
    &rest[..rest.iter().take_while(is_inside).count()]
}

/// The groups of lines that each start with a line which no other one here holds.
fn entries<'a, 'b>(mut lines: &'a [Line<'b>]) -> impl Iterator<Item = &'a [Line<'b>]> {
    std::iter::from_fn(move || {
        let entry;
        (entry, lines) = lines.split_at(1 + body(Some(lines).filter(|all| !all.is_empty())?).len());
        Some(entry)
    })
}

/// The value of one item of a list. If Jinja keeps that from being YAML, its key is still known.
fn item(lines: &[Line]) -> Value {
    let text = |line: &Line| format!("{:1$}{2}\n", "", line.indent, line.text);
    let whole = parse(&lines.iter().map(text).collect::<String>());
    whole.and_then(|list| list.as_list()?.first().cloned()).unwrap_or_else(|| {
        let key = lines[0].text[1..].split_once(':').map(|(key, _)| (key.trim(), COMPUTED));
        Map::from_iter(key).into()
    })
}

/// The state that these lines declare under `id`, unless they are something else.
fn declared(id: &str, lines: &[Line]) -> Option<Declared> {
    let line = &lines[0];
    let code = line.text.split(" #").next()?.trim_end();
    let (key, inline) = code.split_once(':').unwrap_or((code, ""));
    let mut items: Vec<(Value, u32)> = match parse(inline.trim())? {
        Value::List(items) => items.into_iter().map(|item| (item, line.number)).collect(),
        Value::Null => vec![],
        other => other.as_str().filter(|text| *text == COMPUTED).map(|_| vec![])?,
    };
    for entry in entries(body(lines)) {
        if is_item(&entry[0]) {
            items.push((item(entry), entry[0].number));
        } else if !entry[0].text.starts_with(COMPUTED) {
            return None;
        }
    }
    let named = items.iter().find_map(|(item, _)| item.as_str());
    let function = if is_function(key) { key.into() } else { format!("{key}.{}", named?) };
    let (mut arguments, mut lines) = (Map::from_iter([("name", id)]), Map::new());
    for (item, number) in &items {
        for (key, value) in item
            .as_map()
            .into_iter()
            .flatten()
            .filter(|(key, _)| !key.to_string().contains(COMPUTED))
        {
            arguments.insert(key.clone(), value.clone());
            lines.insert(key.clone(), *number);
        }
    }
    is_function(&function).then_some(Declared { function, line: line.number, arguments, lines })
}

fn collect(lines: &[Line], found: &mut Vec<Declared>) {
    for entry in entries(lines).filter(|entry| !is_item(&entry[0])) {
        let head = &entry[0];
        let code = head.text.split(" #").next().unwrap_or_default().trim_end();
        if code == "extend:" && head.indent == 0 {
            collect(body(entry), found);
        } else if let Some(id) = code.strip_suffix(':') {
            found.extend(
                entries(body(entry))
                    .filter_map(|state| declared(id.trim_matches(['"', '\'']), state)),
            );
        } else if let Some((id, rest)) = code.split_once(": ") {
            let text = rest
                .trim()
                .strip_prefix('{')
                .and_then(|inner| inner.strip_suffix('}'))
                .unwrap_or(rest.trim());
            found.extend(declared(id, &[Line { text, ..*head }]));
        } else if code.starts_with(COMPUTED) {
            // A macro has written the ID.
            found.extend(entries(body(entry)).filter_map(|state| declared(COMPUTED, state)));
        }
    }
}

fn lines_of(text: &str) -> Vec<Line<'_>> {
    let all = text.lines().zip(1..).map(|(line, number)| Line {
        indent: line.len() - line.trim_start().len(),
        text: line.trim(),
        number,
    });
    all.filter(|line| !line.text.is_empty() && !line.text.starts_with('#') && line.text != "---")
        .collect()
}

/// The states of an SLS.
pub fn states(text: &str) -> Vec<Declared> {
    let mut found = Vec::new();
    collect(&lines_of(&without_jinja(text)), &mut found);
    found
}

/// The functions that a file's `mine_functions` call, each with its line.
pub fn mine_functions(text: &str) -> Vec<(String, u32)> {
    let text = without_jinja(text);
    let lines = lines_of(&text);
    let starts = (0..lines.len()).filter(|at| lines[*at].text == "mine_functions:");
    let called = |entry: &[Line]| {
        let own = entry.iter().find_map(|line| line.text.split_once("mine_function:"));
        let name = own
            .map_or(entry[0].text.split(':').next()?, |(_, name)| name)
            .trim_matches([' ', '"', '\'']);
        is_function(name).then(|| (name.into(), entry[0].number))
    };
    starts.flat_map(|at| entries(body(&lines[at..]))).filter_map(called).collect()
}
