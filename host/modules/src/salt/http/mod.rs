//! The `http` module.

mod query;

use std::time::{Duration, Instant};

use hostctl_lowstate::{Outcome, Result, Returned, fail, redact};
use hostctl_value::{Map, Value};
use query::{Parts, Query};

use super::file::edit::finds;
use crate::arguments::{Arguments, arguments, choice};
use crate::ask::Ask;
use crate::context::Context;
use crate::function::command;
use crate::module::Module;
use crate::plan::Plan;
use crate::signature::Bound;
use crate::state::{State, state};

pub const MODULE: Module = Module {
    functions: &[
        command("http.query", QUERY, query).asking(DECODES),
        command("|http_query", QUERY, query),
    ],
    states: &[
        state::<Once>("http.query").concurrent().named_by_url().asking(DECODES),
        state::<Repeated>("http.wait_for_successful_query")
            .concurrent()
            .named_by_url()
            .asking(DECODES),
    ],
    ..Module::EMPTY
};

const QUERY: &str = "url, *, method='GET', params=None, data=None, header_dict=None, \
    header_list=None, username=None, password=None, agent=None, verify_ssl=None, ca_bundle=None, \
    timeout=None, raise_error=True, decode=False, decode_type='auto', status=False, text=False, \
    headers=False, backend=None, hide_fields=None";
const DECODES: &[Ask] = &[Ask::Functions(&["slsutil.deserialize"])];

fn query(context: &Context, arguments: Bound) -> Result<Returned> {
    // As in Salt, only a real `true` asks for a part.
    let [status, text, headers] =
        ["status", "text", "headers"].map(|part| arguments[part] == Value::Bool(true));
    let (query, url) = (Query::read(&arguments.named)?, arguments.text("url")?);
    Ok(query.run(context, url, Parts { status, text, headers })?.into())
}

choice!(Comparison { Text = "string", Pattern = "pcre", OneOf = "list" });

arguments! {
    /// The arguments that the `http` states share: a request, and what its answer must have.
    pub struct Expectation {
        name: String,
        r#match: Option<String>,
        match_type: Comparison = Comparison::Text,
        status: Vec<String>,
        status_type: Comparison = Comparison::Text,
        request_interval: Duration = Duration::from_millis(100),
    }
    with { query: Query }
    ignoring "headers text"
}

fn has_pattern(pattern: &str, text: &str) -> Result<bool> {
    finds(&hostctl_data::regex::Regex::new(pattern, Default::default())?, text)
}

impl Expectation {
    fn validate(&self, context: &Context) -> Result {
        if self.r#match.is_none() && self.status.is_empty() {
            fail!("it needs 'match' or 'status'");
        }
        if self.status_type != Comparison::OneOf
            && context.given("status").and_then(Value::as_list).is_some()
        {
            fail!("a list of statuses needs 'status_type: list'");
        }
        Ok(())
    }

    /// Sends the request, and fails unless the answer is as expected.
    fn attempt(&self, context: &Context) -> Result {
        let report = self.query.run(
            context,
            &self.name,
            Parts { status: true, text: true, headers: false },
        )?;
        let status = report.get("status").cloned().unwrap_or_default().to_string();
        let said = report.text("error").map_or(format!("status {status}"), String::from);
        let has_status = match (self.status_type, &self.status[..]) {
            (Comparison::Pattern, [pattern]) => has_pattern(pattern, &status)?,
            (_, wanted) => wanted.is_empty() || wanted.contains(&status),
        };
        if !has_status {
            fail!("the status is not {}: the answer was {said}", self.status.join(" or "));
        }
        let text = report.text("text").unwrap_or_default();
        match &self.r#match {
            Some(pattern)
                if self.match_type == Comparison::Pattern && has_pattern(pattern, text)? =>
            {
                Ok(())
            }
            Some(wanted) if self.match_type == Comparison::Pattern || !text.contains(wanted) => {
                fail!("the text does not have 'match': the answer was {said}")
            }
            _ => Ok(()),
        }
    }

    /// Plans attempts until one succeeds, or `patience` has passed. A preview sends nothing.
    fn plan<'a>(&'a self, context: &'a Context, patience: Duration) -> Result<Plan<'a>> {
        Plan::change(redact(&self.name), "asked", Map::new(), move |_: &mut Outcome| {
            let start = Instant::now();
            loop {
                match self.attempt(context) {
                    Err(_) if start.elapsed() < patience => {
                        std::thread::sleep(self.request_interval)
                    }
                    ended => return ended,
                }
            }
        })
    }
}

arguments! {
    /// The state `http.query`.
    pub struct Once { wait_for: Duration = Duration::ZERO } with { expectation: Expectation }
}

impl State for Once {
    fn validate(&self, context: &Context) -> Result {
        self.expectation.validate(context)
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.expectation.plan(context, self.wait_for)
    }
}

arguments! {
    /// The state `http.wait_for_successful_query`.
    pub struct Repeated { wait_for: Duration = Duration::from_secs(300) }
    with { expectation: Expectation }
}

impl State for Repeated {
    fn validate(&self, context: &Context) -> Result {
        self.expectation.validate(context)
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.expectation.plan(context, self.wait_for)
    }
}
