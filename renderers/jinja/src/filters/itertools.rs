//! The filters that Salt takes from Python's `itertools`.

use crate::builtin::{Args, Registry};
use crate::error::{Result, fail};
use crate::eval::Vm;
use crate::object::Obj;

pub const FILTERS: Registry = &[
    ("zip", |_, args| zip(args, None)),
    ("zip_longest", |_, mut args| {
        let filler = args.keyword("fillvalue").or(Obj::None);
        zip(args, Some(filler))
    }),
    ("product", product),
    ("compress", |_, args| {
        let [items, selectors] = args.bind(["data", "selectors"])?;
        let chosen = |(item, selector): (Obj, Obj)| {
            selector.truth().map(|chosen| chosen.then_some(item)).transpose()
        };
        items
            .items()?
            .into_iter()
            .zip(selectors.items()?)
            .filter_map(chosen)
            .collect::<Result<_>>()
            .map(Obj::generator)
    }),
    ("permutations", |_, args| choose(args, "r?", |earlier, next| !earlier.contains(&next))),
    ("combinations", |_, args| {
        choose(args, "r", |earlier, next| earlier.last().is_none_or(|last| *last < next))
    }),
    ("combinations_with_replacement", |_, args| {
        choose(args, "r", |earlier, next| earlier.last().is_none_or(|last| *last <= next))
    }),
];

fn pools(args: Args) -> Result<Vec<Vec<Obj>>> {
    args.rest()?.iter().map(Obj::items).collect()
}

fn zip(args: Args, filler: Option<Obj>) -> Result<Obj> {
    let pools = pools(args)?;
    let row = |index| {
        pools
            .iter()
            .map(|pool| pool.get(index).or(filler.as_ref()).cloned())
            .collect::<Option<Vec<_>>>()
    };
    Ok(Obj::generator(
        (0..pools.iter().map(Vec::len).max().unwrap_or(0)).map_while(row).map(Obj::tuple).collect(),
    ))
}

/// Every way to take one item from each pool in which each position is `allowed` after the earlier
/// ones.
fn picks(pools: &[&[Obj]], allowed: fn(&[usize], usize) -> bool) -> Obj {
    let rows = pools.iter().fold(vec![vec![]], |rows: Vec<Vec<usize>>, pool| {
        let extended = |row: Vec<usize>| {
            let next = (0..pool.len()).filter(|next| allowed(&row, *next));
            next.map(|next| [&row[..], &[next]].concat()).collect::<Vec<_>>()
        };
        rows.into_iter().flat_map(extended).collect()
    });
    let items = |row: Vec<usize>| {
        Obj::tuple(
            row.iter().zip(pools).map(|(index, pool)| pool[*index].clone()).collect::<Vec<_>>(),
        )
    };
    Obj::generator(rows.into_iter().map(items).collect())
}

fn product(_: &Vm, mut args: Args) -> Result<Obj> {
    let repeat = args.keyword("repeat").size_or(1)?;
    Ok(picks(&pools(args)?.iter().map(Vec::as_slice).collect::<Vec<_>>().repeat(repeat), |_, _| {
        true
    }))
}

fn choose(args: Args, size: &str, allowed: fn(&[usize], usize) -> bool) -> Result<Obj> {
    let [items, size] = args.bind(["iterable", size])?;
    let items = items.items()?;
    let Ok(size) = usize::try_from(size.int_or(items.len() as i64)?) else {
        fail!("the number of items cannot be negative")
    };
    Ok(picks(&vec![&items[..]; size], allowed))
}
