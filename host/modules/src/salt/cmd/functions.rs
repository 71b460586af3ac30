//! `cmd.run` and its kin, which are views of one run of a command.

use hostctl_lowstate::{Result, Returned, fail, failure};
use hostctl_system::files::{Access, Mode, Staging};
use hostctl_system::processes::split_words;
use hostctl_value::{Map, Value};

use super::execution::{Execution, TIMED_OUT};
use crate::arguments::Arguments;
use crate::context::Context;
use crate::function::{Function, OnTarget, command};
use crate::signature::Bound;

/// Builds a signature around the parameters on which Salt's functions differ. After the last of
/// those, their orders differ too, so the rest are taken only by name.
macro_rules! signature {
    ($after_shell:literal, $after_template:literal, $by_name:literal) => {
        concat!(
            "cmd, cwd=None, stdin=None, runas=None, group=None, shell=None, ",
            $after_shell,
            "env=None, clean_env=False, template=None, ",
            $after_template,
            "umask=None, *, ",
            $by_name,
            ", timeout=None, bg=False, hide_output=False, ignore_retcode=False, \
             ignore_timeout=False, output_loglevel='debug', prepend_path=None, raise_err=False, \
             password=None, reset_system_locale=True, root=None, stateful=None, \
             success_retcodes=None, success_stderr=None, \
             success_stdout=None, use_vt=False"
        )
    };
}

pub const RUN: &str = signature!("python_shell=None, ", "rstrip=True, ", "redirect_stderr=True");
pub const SHELL: &str = signature!("", "rstrip=True, ", "python_shell=True, redirect_stderr=True");
pub const RETCODE: &str =
    signature!("python_shell=None, ", "", "rstrip=True, redirect_stderr=True");
pub const BACKGROUND: &str = "cmd, cwd=None, runas=None, *, shell=None, python_shell=None, env=None, \
    clean_env=False, umask=None, prepend_path=None";
/// The signature of the functions that keep the two streams apart.
pub const STREAMS: &str =
    signature!("python_shell=None, ", "rstrip=True, ", "redirect_stderr=False");

/// The table's entry for one of the functions that run a command.
pub const fn running(name: &'static str, signature: &'static str, run: OnTarget) -> Function {
    command(name, signature, run).refusing("group template").with_shell_for_operator()
}

/// Runs the command, and lets `view` pick the result from what `cmd.run_all` gives.
fn run_command(
    context: &Context,
    arguments: Bound,
    view: fn(&Map) -> Option<Value>,
) -> Result<Returned> {
    let mut execution = Execution::read(&arguments.named)?;
    let shell = &mut execution.shell;
    shell.shell = shell.shell.take().or_else(|| {
        let own = shell.root.is_none().then(|| context.processes().variable("SHELL"));
        Some(own.flatten().unwrap_or("/bin/sh".into()))
    });
    let mut program = if arguments.get("python_shell")? {
        match &arguments["cmd"] {
            // As in Python, the first word is the line, and the rest are the shell's `$0`, `$1`...
            Value::List(words) if !words.is_empty() => {
                let rest = words[1..].iter().map(Value::to_string);
                shell.line(context, &words[0].to_string())?.args(rest)
            }
            _ => shell.line(context, &arguments.get::<String>("cmd")?)?,
        }
    } else {
        let words = match &arguments["cmd"] {
            Value::List(words) => words.iter().map(Value::to_string).collect(),
            _ => split_words(&arguments.get::<String>("cmd")?)
                .ok_or_else(|| failure!("the command has an unclosed quote"))?,
        };
        let (name, rest) = words.split_first().ok_or_else(|| failure!("the command is empty"))?;
        shell.program(context, name)?.args(rest)
    };

    program.stderr_to_stdout = arguments.flag("redirect_stderr");
    program.umask = arguments.get::<Option<Mode>>("umask")?.map_or(program.umask, |mode| mode.0);
    let mut report = execution.report(program, arguments.flag("rstrip"))?;
    if !report.flag("pid") && arguments.flag("redirect_stderr") {
        report.extend([("stdout", TIMED_OUT), ("stderr", "")]);
    }
    let status = report.get("retcode").and_then(Value::as_int).unwrap_or_default();
    if status != 0 && arguments.flag("raise_err") {
        fail!("the command ended with status {status}");
    }
    Ok(Returned { value: view(&report).unwrap_or_default(), status })
}

pub fn run_stdout(context: &Context, arguments: Bound) -> Result<Returned> {
    run_command(context, arguments, |report| report.get("stdout").cloned())
}

pub fn run_stderr(context: &Context, arguments: Bound) -> Result<Returned> {
    run_command(context, arguments, |report| report.get("stderr").cloned())
}

pub fn run_all(context: &Context, arguments: Bound) -> Result<Returned> {
    run_command(context, arguments, |report| Some(report.clone().into()))
}

pub fn retcode(context: &Context, arguments: Bound) -> Result<Returned> {
    run_command(context, arguments, |report| {
        Some(report.get("retcode")?.as_int().unwrap_or_default().into())
    })
}

pub fn shell(context: &Context, mut arguments: Bound) -> Result<Returned> {
    if arguments["python_shell"].is_null() {
        arguments.named.insert("python_shell", true);
    }
    run_stdout(context, arguments)
}

pub fn which(context: &Context, arguments: Bound) -> Result<Returned> {
    let found = arguments["cmd"].as_str().and_then(|name| context.processes().find(name));
    Ok(found.map(|path| path.display().to_string()).into())
}

pub fn has_exec(context: &Context, arguments: Bound) -> Result<Returned> {
    Ok(which(context, arguments)?.value.is_truthy().into())
}

pub fn run_in_background(context: &Context, mut arguments: Bound) -> Result<Returned> {
    arguments.named.extend([
        ("bg", true),
        ("rstrip", true),
        ("redirect_stderr", false),
        ("raise_err", false),
    ]);
    run_command(context, arguments, |report| {
        Some(hostctl_value::map! { "pid" => report.get("pid").cloned() }.into())
    })
}

/// Runs `code` as a file with the interpreter `lang`, and gives what `cmd.run_all` does.
pub fn exec_code(context: &Context, arguments: Bound) -> Result<Map> {
    let (execution, staging) =
        (Execution::read(&arguments.named)?, Staging::temporary(context.files())?);
    let file = staging.put("code", &arguments.get::<String>("code")?.into())?;
    let user = execution.shell.runas.clone().or(context.processes().runas.clone());
    staging.place("code")?.set(Access { user, ..Access::default() }.resolve(context.files())?)?;
    staging.folder().set(Access::mode(0o711).resolve(context.files())?)?;
    let program = execution.shell.program(context, arguments.text("lang")?)?;
    execution.report(program.arg(file).args(arguments.get::<Vec<String>>("args")?), true)
}
