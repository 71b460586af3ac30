//! Filters whose result is random. The randomness is the host's, so it knows not to reuse the
//! render.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::digest::digest;
use crate::builtin::{Args, Registry};
use crate::error::{Result, error, fail};
use crate::eval::Vm;
use crate::object::Obj;
use crate::python::random::Seeded;
use crate::python::{sequence, text};
use crate::salt::call_host;

pub const FILTERS: Registry = &[
    ("random", |vm, args| {
        let items = args.one()?;
        match items.len()? {
            0 => Ok(vm.undefined_because("an empty sequence has no random item")),
            length => sequence::index(&items, below(vm, length as u64)? as i64)
                .ok_or_else(|| items.mismatch("a sequence")),
        }
    }),
    ("random_sample", sample_of),
    ("random_shuffle", shuffle),
    ("random_str", |vm, args| {
        let size = args.one()?.size_or(32)?;
        Ok(BASE64_STANDARD.encode(bytes(vm, size)?)[..size].into())
    }),
    ("random_hash", hash),
    ("rand_str", hash),
    ("gen_mac", |vm, args| {
        let tail: String = bytes(vm, 3)?.iter().map(|byte| format!(":{byte:02X}")).collect();
        Ok(format!("{}{tail}", args.one()?.text()?).into())
    }),
];

pub const FUNCTIONS: Registry = &[
    ("random.rand_int", |vm, args| {
        let [start, end, seed] = args.bind(["start?", "end?", "seed?"])?;
        let start = start.int_or(1)?;
        let count = end.int_or(10)?.saturating_sub(start).saturating_add(1);
        let offset = match seed.given() {
            Some(seed) => seeded_below(seed, count)?,
            None if count > 0 => below(vm, count as u64)? as i64,
            None => fail!("'end' is below 'start'"),
        };
        Ok(Obj::Int(start + offset))
    }),
    ("random.sample", sample_of),
    ("random.seed", |vm, args| {
        let [bound, seed] = args.bind(["range?", "hash?"])?;
        let seed = seed.given().cloned().or_else(|| vm.grains.get_text("id")).unwrap_or_default();
        seeded_below(&seed, bound.int_or(10)?).map(Obj::Int)
    }),
    ("random.shuffle", shuffle),
];

/// The number that Python draws first after it is given this seed.
fn seeded_below(seed: &Obj, bound: i64) -> Result<i64> {
    let mut chance = match seed.int() {
        Ok(number) => Seeded::from_number(&number.unsigned_abs().into()),
        Err(_) => Seeded::from_text(seed.bytes()?),
    };
    let bound = u32::try_from(bound).ok().filter(|bound| *bound > 0);
    let bound = bound.ok_or_else(|| error!("a seed needs a range from 1 to 2**32 - 1"))?;
    Ok(chance.below(bound).into())
}

fn sample_of(vm: &Vm, args: Args) -> Result<Obj> {
    let [items, size, seed] = args.bind(["value", "size", "seed?"])?;
    sample(vm, &items, size.int()?, &seed)
}

fn shuffle(vm: &Vm, args: Args) -> Result<Obj> {
    let [items, seed] = args.bind(["value", "seed?"])?;
    sample(vm, &items, items.len()? as i64, &seed)
}

fn bytes(vm: &Vm, count: usize) -> Result<Vec<u8>> {
    Ok(call_host(vm, "|random_bytes", Args::of([count.into()]))?.bytes()?.to_vec())
}

/// With twice the bits that the bound has, the remainder's bias is negligible.
fn below(vm: &Vm, bound: u64) -> Result<u64> {
    let number = bytes(vm, 16)?.iter().fold(0, |number, byte| number << 8 | u128::from(*byte));
    Ok((number % u128::from(bound.max(1))) as u64)
}

fn hash(vm: &Vm, args: Args) -> Result<Obj> {
    let [highest, algorithm] = args.bind(["size", "hash_type?"])?;
    digest(
        algorithm.str_or("md5")?,
        below(vm, highest.int()?.unsigned_abs() + 1)?.to_string().as_bytes(),
    )
}

fn sample(vm: &Vm, items: &Obj, size: i64, seed: &Obj) -> Result<Obj> {
    let mut pool = items.items()?;
    if !(0..=pool.len() as i64).contains(&size) {
        fail!("a sample cannot be negative or larger than its list");
    }
    if !seed.is_none() {
        let hash = digest("sha512", seed.bytes()?)?;
        let positions = Seeded::from_text(hash.bytes()?).sample(pool.len(), size as usize);
        return Ok(positions.into_iter().map(|position| pool[position].clone()).collect());
    }
    (0..size).map(|_| Ok(pool.swap_remove(below(vm, pool.len() as u64)? as usize))).collect()
}

pub fn lipsum(vm: &Vm, args: Args) -> Result<Obj> {
    const WORDS: [&str; 12] = [
        "lorem", "ipsum", "dolor", "sit", "amet", "sed", "tempor", "ut", "labore", "et", "magna",
        "enim",
    ];
    let [count, html, least, most] = args.bind(["n?", "html?", "min?", "max?"])?;
    let (least, most, html) = (least.size_or(20)?, most.size_or(100)?, html.or(true).truth()?);
    let paragraph = |_| {
        let picks = bytes(vm, least + below(vm, most.saturating_sub(least) as u64)? as usize)?;
        let words: Vec<_> =
            picks.iter().map(|pick| WORDS[usize::from(*pick) % WORDS.len()]).collect();
        let sentence = text::capitalize(&words.join(" ")) + ".";
        Ok(if html { format!("<p>{sentence}</p>") } else { sentence })
    };
    let paragraphs = (0..count.size_or(5)?).map(paragraph).collect::<Result<Vec<_>>>()?;
    Ok(if html {
        Obj::Markup(paragraphs.join("\n").into())
    } else {
        paragraphs.join("\n\n").into()
    })
}
