//! `cmd.run` and its kin, and the environment.

use std::env;
use std::process::Command;
use std::time::Duration;

use hostctl_value::{Value, map};

use crate::call::{on_by_default, text};
use crate::program::{self, Run};
use crate::{Arguments, CallError};

/// What a function gives back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Output,
    ShellOutput,
    Stdout,
    Stderr,
    Status,
    Everything,
}

pub fn run(arguments: Arguments, form: Form) -> Result<Value, CallError> {
    // The last two only steer Salt's log. The order of the first three is Salt's.
    let [
        line,
        directory,
        input,
        shell,
        through_shell,
        variables,
        clean,
        strip,
        timeout,
        redirect,
        raise,
        _,
        _,
    ] = arguments.bind([
        "cmd",
        "cwd?",
        "stdin?",
        "shell?",
        "python_shell?",
        "env?",
        "clean_env?",
        "rstrip?",
        "timeout?",
        "redirect_stderr?",
        "raise_err?",
        "ignore_retcode?",
        "output_loglevel?",
    ])?;
    if arguments.positional.len() > 3 {
        return Err(CallError::other("arguments after 'stdin' must be given by name"));
    }
    let through_shell = if form == Form::ShellOutput {
        on_by_default(&through_shell)
    } else {
        through_shell.is_truthy()
    };
    let mut command = command_for(
        &line,
        through_shell.then(|| shell.as_str().map_or_else(default_shell, String::from)),
    )?;
    command.current_dir(
        directory.as_str().map(Into::into).or_else(env::home_dir).unwrap_or_else(|| "/".into()),
    );
    if clean.is_truthy() {
        command.env_clear();
    }
    let variables = variables.one_or_many().iter().filter_map(Value::as_map).flatten();
    command
        .env("LC_ALL", "C")
        .envs(variables.map(|(name, value)| (name.to_string(), value.to_string())));

    let own_limit = timeout
        .as_float()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .filter(|limit| !limit.is_zero());
    let finished = Run {
        command,
        input: input.as_str().unwrap_or_default().into(),
        stderr_to_stdout: if matches!(form, Form::Output | Form::ShellOutput) {
            on_by_default(&redirect)
        } else {
            redirect.is_truthy()
        },
        time_limit: own_limit.unwrap_or(Duration::MAX).min(arguments.time_limit),
        size_limit: arguments.size_limit,
    }
    .finish()?;
    if raise.is_truthy() && finished.status != 0 {
        return Err(CallError::other(format!("the command ended with status {}", finished.status)));
    }
    let shown =
        |stream: &str| Value::from(if on_by_default(&strip) { stream.trim_end() } else { stream });
    let (stdout, stderr) = (shown(&finished.stdout), shown(&finished.stderr));
    Ok(match form {
        Form::Output | Form::ShellOutput | Form::Stdout => stdout,
        Form::Stderr => stderr,
        Form::Status => finished.status.into(),
        Form::Everything => map! {
            "pid" => finished.pid,
            "retcode" => finished.status,
            "stdout" => stdout,
            "stderr" => stderr,
        }
        .into(),
    })
}

fn command_for(line: &Value, shell: Option<String>) -> Result<Command, CallError> {
    let words = match (shell, line) {
        (Some(shell), line) => vec![shell, "-c".into(), text(line)?.into()],
        (None, Value::List(words)) => words.iter().map(Value::to_string).collect(),
        (None, line) => shlex::split(text(line)?)
            .ok_or_else(|| CallError::other("the command has an unclosed quote"))?,
    };
    let (program, rest) =
        words.split_first().ok_or_else(|| CallError::other("the command is empty"))?;
    let mut command = Command::new(program);
    command.args(rest);
    Ok(command)
}

pub fn default_shell() -> String {
    env::var("SHELL").unwrap_or_else(|_| "/bin/sh".into())
}

pub fn which(arguments: Arguments) -> Result<Value, CallError> {
    let [name] = arguments.bind(["cmd"])?;
    Ok(name.as_str().and_then(program::find).map(|path| path.display().to_string()).into())
}

pub fn environment_variable(mut arguments: Arguments) -> Result<Value, CallError> {
    if arguments.positional.len() < 2 {
        arguments.keywords.or_insert("default", "");
    }
    let [name, default] = arguments.bind(["key", "default"])?;
    Ok(env::var_os(text(&name)?).map_or(default, |value| value.to_string_lossy().as_ref().into()))
}
