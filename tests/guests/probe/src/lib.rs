//! A renderer for the sandbox's tests. Its argument says what it does: `#!probe count`.

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering};

use hostctl_sdk::{Diagnostic, Host, Map, RenderRequest, Rendered, Source, Table, Value, map};

hostctl_sdk::export_renderer!(render);

static RENDERS: AtomicU32 = AtomicU32::new(0);

pub fn render(request: RenderRequest, host: &'static dyn Host) -> Result<Rendered, Diagnostic> {
    let (action, subject) = request.arguments.split_once(' ').unwrap_or((&request.arguments, ""));
    let number = subject.parse().unwrap_or(0);
    Ok(match action {
        "count" => {
            Rendered::data(map! { "renders" => RENDERS.fetch_add(1, Ordering::Relaxed) + 1 })
        }
        "read" => Rendered::data(host.read_file(None, subject)?.map(Value::Bytes)),
        "write" => Rendered::text("x".repeat(number)),
        "nest" => {
            Rendered::data((0..number).fold(Value::Null, |inner, _| Value::List(vec![inner])))
        }
        "render" => {
            Rendered::data(host.render("probe render", None, Source::Text("again"), &Map::new())?)
        }
        "parse" => {
            let text = request.text()?;
            let ask = |_| {
                let template = host.parsed_template(Source::Text(text), &Map::new());
                [template, host.parsed_yaml(text)]
            };
            Rendered::data(map! { "answers" => (0..number).flat_map(ask).flatten().count() })
        }
        "recurse" => Rendered::data(recurse(0)),
        "trap" => std::process::abort(),
        "panic" => panic!("{}", request.text()?),
        "spin" => loop {
            black_box(());
        },
        "hoard" => loop {
            std::mem::forget(black_box(Vec::<u8>::with_capacity(1 << 20)));
        },
        "chatter" => loop {
            host.lookup(Table::Grains, &["id"]);
        },
        _ => return Err(Diagnostic::new("no such action")),
    })
}

fn recurse(depth: i64) -> i64 {
    if black_box(depth) < 0 { 0 } else { black_box(recurse(depth + 1)) + 1 }
}
