use crate::builtin::{Args, Registry};
use crate::error::{Result, fail};
use crate::object::{Key, Obj};

type Operation = fn(&Obj, &Obj) -> Result<Obj>;

pub const METHODS: Registry = &[
    ("union", |_, args| fold(args, union)),
    ("intersection", |_, args| fold(args, intersection)),
    ("difference", |_, args| fold(args, difference)),
    ("symmetric_difference", |_, args| fold(args, symmetric_difference)),
    ("copy", |_, args| Obj::set(args.one()?.items()?)),
    ("update", |_, args| in_place(args, union)),
    ("intersection_update", |_, args| in_place(args, intersection)),
    ("difference_update", |_, args| in_place(args, difference)),
    ("add", |_, args| in_place(args, |set, member| union(set, &Obj::tuple([member.clone()])))),
    ("discard", |_, args| {
        in_place(args, |set, member| difference(set, &Obj::tuple([member.clone()])))
    }),
    ("remove", |_, args| {
        let [Obj::Set(members), member] = args.bind(["self", "value"])? else {
            fail!("remove() needs a set")
        };
        let member = Key::new(member)?;
        if members.entries_mut().shift_remove(&member).is_none() {
            fail!("remove() did not find the value in the set");
        }
        Ok(Obj::None)
    }),
    ("issubset", |_, args| {
        args.bind(["self", "other"])
            .and_then(|[set, other]| Ok((!difference(&set, &other)?.truth()?).into()))
    }),
    ("issuperset", |_, args| {
        args.bind(["self", "other"]).and_then(|[set, other]| Ok(other.is_subset(&set)?.into()))
    }),
    ("isdisjoint", |_, args| Ok((!fold(args, intersection)?.truth()?).into())),
];

fn fold(args: Args, operation: Operation) -> Result<Obj> {
    let operands = args.rest()?;
    operands[1..]
        .iter()
        .try_fold(Obj::set(operands[0].items()?)?, |set, other| operation(&set, other))
}

fn in_place(args: Args, operation: Operation) -> Result<Obj> {
    if let (Obj::Set(target), Obj::Set(result)) =
        (args.positional[0].clone(), fold(args, operation)?)
    {
        target.entries_mut().clone_from(&result.entries());
    }
    Ok(Obj::None)
}

fn members_where(set: &Obj, other: &Obj, in_other: bool) -> Result<Obj> {
    let other = Obj::set(other.items()?)?;
    let kept = |member: Obj| {
        other.contains(&member).map(|found| (found == in_other).then_some(member)).transpose()
    };
    Obj::set(set.items()?.into_iter().filter_map(kept).collect::<Result<_>>()?)
}

pub fn union(set: &Obj, other: &Obj) -> Result<Obj> {
    Obj::set([set.items()?, other.items()?].concat())
}

pub fn intersection(set: &Obj, other: &Obj) -> Result<Obj> {
    members_where(set, other, true)
}

pub fn difference(set: &Obj, other: &Obj) -> Result<Obj> {
    members_where(set, other, false)
}

pub fn symmetric_difference(set: &Obj, other: &Obj) -> Result<Obj> {
    union(&difference(set, other)?, &difference(other, set)?)
}
