//! The `random` module, and the source of chance for the filters.

use hostctl_lowstate::{Failure, Result, failure};
use hostctl_minion::Minion;
use hostctl_value::Value;

use crate::function::{Answer, in_guest, on_controller};

use crate::module::Module;
use crate::signature::Bound;

pub const MODULE: Module = Module {
    functions: &[
        on_controller(
            "random.get_str",
            "length=20, chars=None, lowercase=True, uppercase=True, digits=True, punctuation=True, whitespace=False, printable=False",
            get_str,
        ),
        on_controller("random.hash", "value, algorithm='sha512'", |_, arguments| {
            let algorithm: hostctl_system::Algorithm = arguments.get("algorithm")?;
            Ok(Answer::pure(algorithm.digest(arguments.get::<String>("value")?.as_bytes())?))
        }),
        in_guest("random.rand_int", "start=1, end=10, seed=None"),
        in_guest("random.sample", "value, size, seed=None"),
        in_guest("random.shuffle", "value, seed=None"),
        in_guest("random.seed", "range=10, hash=None"),
        on_controller("|random_bytes", "count", random_bytes),
    ],
    ..Module::EMPTY
};

const MAX_BYTES: usize = 1 << 20;

fn random_bytes(_: &Minion, arguments: Bound) -> Result<Answer> {
    let count = arguments.get::<usize>("count").ok().filter(|count| *count <= MAX_BYTES);
    let mut bytes = vec![0; count.ok_or_else(|| failure!("it gives at most {MAX_BYTES} bytes"))?];
    getrandom::fill(&mut bytes).map_err(Failure::new)?;
    Ok(Answer::volatile(Value::Bytes(bytes)))
}

/// A number below `limit`, from the system's source, since it may go into a password.
fn below(limit: usize) -> Result<usize> {
    Ok(((u128::from(getrandom::u64().map_err(Failure::new)?) * limit as u128) >> 64) as usize)
}

fn get_str(_: &Minion, arguments: Bound) -> Result<Answer> {
    let is_wanted = |next: &char| {
        let is_space = matches!(next, ' ' | '\t'..='\r');
        let classes = [
            ("lowercase", next.is_ascii_lowercase()),
            ("uppercase", next.is_ascii_uppercase()),
            ("digits", next.is_ascii_digit()),
            ("punctuation", next.is_ascii_punctuation()),
            ("whitespace", is_space),
            ("printable", is_space || next.is_ascii_graphic()),
        ];
        classes.iter().any(|(class, is_in)| *is_in && arguments.flag(class))
    };
    let pool: Vec<char> = match arguments["chars"].as_str() {
        Some(given) => given.chars().collect(),
        None => ('\0'..='~').filter(is_wanted).collect(),
    };
    let length = arguments
        .get::<usize>("length")
        .ok()
        .filter(|length| *length <= MAX_BYTES && !pool.is_empty());
    let length = length
        .ok_or_else(|| failure!("it needs some characters, and a length of at most {MAX_BYTES}"))?;
    Ok(Answer::volatile(
        (0..length).map(|_| Ok(pool[below(pool.len())?])).collect::<Result<String>>()?,
    ))
}
