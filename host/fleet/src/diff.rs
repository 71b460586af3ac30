//! What changes for each minion between two versions of a site.

use std::io;

use hostctl_compiler::{Compile, Report, Secrets, Site};
use indexmap::{IndexMap, IndexSet};

use crate::changes::{Change, all_lines, changes_between};
use crate::public::PublicLines;
use crate::{Fleet, Mask, MinionResult};

/// The changes that exactly these minions have.
pub struct Group {
    pub minions: Vec<usize>,
    pub changes: Vec<Change>,
}

/// The result of comparing two versions of a site for a fleet.
#[derive(Default)]
pub struct Comparison {
    /// The groups of minions that share changes, the largest first.
    pub groups: Vec<Group>,
    /// Each cause, and the minions that it kept from being compared.
    pub failures: IndexMap<String, Vec<usize>>,
    pub compared: usize,
    pub changed: usize,
}

/// The message of a failed compile, which may quote a secret, as a compile with stand-ins words it.
fn public_error(compile: &Compile, real: &Report) -> String {
    match compile.with_secrets(Secrets::StandIns).snapshot() {
        (Err(report), stand_ins) => Mask::new(&stand_ins).text(&report.to_string()),
        (Ok(_), stand_ins) if stand_ins.is_empty() => real.to_string(),
        (Ok(_), _) => {
            let place = real.place().map(|(file, line)| format!(" at {file}:{line}"));
            let place = place.unwrap_or_default();
            format!("the value of a secret makes it fail{place}; --show-secrets gives the error")
        }
    }
}

/// One minion's changes, or why it cannot be compiled. Each side is a compile with its name.
fn compare(sides: [(Compile, &str); 2], shows_secrets: bool) -> Result<Vec<Change>, String> {
    let mut secrets = Vec::new();
    let mut snapshot = |(compile, name): &(Compile, &str)| {
        let (snapshot, met) = compile.snapshot();
        secrets.extend(met);
        snapshot.map_err(|report| {
            let shown =
                if shows_secrets { report.to_string() } else { public_error(compile, &report) };
            format!("in {name}: {shown}")
        })
    };
    let new = snapshot(&sides[1])?;
    let mut changes = changes_between(snapshot(&sides[0])?, new);
    if shows_secrets || changes.is_empty() || secrets.is_empty() {
        return Ok(changes);
    }
    let mut public = PublicLines::default();
    for (compile, _) in &sides {
        // A side that cannot be compiled with stand-ins has no line that is known to be public.
        if let (Ok(snapshot), stand_ins) = compile.with_secrets(Secrets::StandIns).snapshot() {
            public.add(all_lines(snapshot), &Mask::new(&stand_ins));
        }
    }
    // A plugin's own credentials have no stand-ins, and so are masked as they are written.
    let mask = Mask::new(&secrets);
    for Change { name, lines, .. } in &mut changes {
        *name = mask.text(public.shown(name));
        for line in lines {
            *line = format!("{}{}", &line[..1], mask.text(public.shown(&line[1..])));
        }
    }
    Ok(changes)
}

impl Fleet {
    /// Compares two sites for every minion. `sides` are the old site and the new, each with its
    /// name. `--limit` goes by the new one.
    pub fn diff(
        &self,
        sides: [(&Site, &str); 2],
        shows_secrets: bool,
        advance: impl Fn(),
    ) -> io::Result<Comparison> {
        let work = |_, compile: &Compile| {
            compare(sides.map(|(site, name)| (compile.on(site), name)), shows_secrets)
        };
        let (mut comparison, mut minions_of) =
            (Comparison::default(), IndexMap::<Change, Vec<usize>>::new());
        self.each(sides[1].0, work, |index, result| {
            advance();
            match result {
                MinionResult::Done(Ok(changes)) => {
                    comparison.compared += 1;
                    comparison.changed += usize::from(!changes.is_empty());
                    // Masking can make two changes alike.
                    IndexSet::<Change>::from_iter(changes)
                        .into_iter()
                        .for_each(|change| minions_of.entry(change).or_default().push(index));
                }
                MinionResult::Done(Err(cause)) | MinionResult::Failed(cause) => {
                    comparison.failures.entry(cause).or_default().push(index)
                }
                MinionResult::LeftOut => {}
            }
            Ok(())
        })?;
        let mut groups = IndexMap::<Vec<usize>, Vec<Change>>::new();
        minions_of
            .into_iter()
            .for_each(|(change, minions)| groups.entry(minions).or_default().push(change));
        comparison.groups =
            groups.into_iter().map(|(minions, changes)| Group { minions, changes }).collect();
        comparison.groups.sort_by_key(|group| std::cmp::Reverse(group.minions.len()));
        Ok(comparison)
    }
}
