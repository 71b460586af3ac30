use super::sequence::resolve;
use crate::builtin::{Args, Registry};
use crate::error::{Result, error};
use crate::eval::Vm;
use crate::object::{self, Obj};

pub const METHODS: Registry = &[
    ("append", |_, args| {
        args.bind(["self", "value"])
            .and_then(|[list, item]| change(&list, |items| items.push(item)))
    }),
    ("extend", |_, args| {
        let [list, more] = args.bind(["self", "iterable"])?;
        let more = more.items()?;
        change(&list, |items| items.extend(more))
    }),
    ("insert", |_, args| {
        let [list, index, item] = args.bind(["self", "index", "value"])?;
        let (index, length) = (index.int()?, list.len()?);
        change(&list, |items| {
            items.insert(resolve(index, length).unwrap_or(if index < 0 { 0 } else { length }), item)
        })
    }),
    ("pop", |_, args| {
        let [list, index] = args.bind(["self", "index?"])?;
        let at = resolve(index.or(-1).int()?, list.len()?)
            .ok_or_else(|| error!("pop() has no item at that index"))?;
        Ok(list.list()?.borrow_mut().remove(at))
    }),
    ("remove", |_, args| {
        let [list, item] = args.bind(["self", "value"])?;
        let at = list
            .position(&item)?
            .ok_or_else(|| error!("remove() did not find the value in the list"))?;
        change(&list, |items| drop(items.remove(at)))
    }),
    ("clear", |_, args| change(&args.one()?, Vec::clear)),
    ("copy", |_, args| Ok(args.one()?.items()?.into())),
    ("reverse", |_, args| change(&args.one()?, |items| items.reverse())),
    ("sort", sort),
];

fn change(list: &Obj, edit: impl FnOnce(&mut Vec<Obj>)) -> Result<Obj> {
    edit(&mut list.list()?.borrow_mut());
    Ok(Obj::None)
}

fn sort(vm: &Vm, mut args: Args) -> Result<Obj> {
    let (key, reverse) = (args.keyword("key"), args.keyword("reverse"));
    let list = args.one()?;
    let key = |item: &Obj| {
        key.given().map_or_else(|| Ok(item.clone()), |key| vm.call(key, Args::of([item.clone()])))
    };
    let sorted = object::sort(list.items()?, reverse.truth()?, key)?;
    change(&list, |items| *items = sorted)
}
