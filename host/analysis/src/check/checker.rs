//! Collects the findings of one minion's check.

use std::cell::{RefCell, RefMut};

use hostctl_compiler::Compile;
use hostctl_compiler::renderer::Renderer;
use hostctl_roots::Kind;
use hostctl_sandbox::Problem;

use super::rules::{Finding, Rule};

/// A compile that goes on after faults, and what has been found with it.
pub struct Checker<'a> {
    pub compile: &'a Compile<'a>,
    findings: RefCell<Vec<Finding>>,
}

impl<'a> Checker<'a> {
    pub fn new(compile: &'a Compile<'a>) -> Checker<'a> {
        Checker { compile, findings: RefCell::default() }
    }

    /// The findings so far, with the faults that the compile itself has gone on after.
    pub fn findings(&self) -> RefMut<'_, Vec<Finding>> {
        let faults =
            self.compile.note(|trace| std::mem::take(&mut trace.faults)).unwrap_or_default();
        let mut findings = self.findings.borrow_mut();
        findings.extend(faults.into_iter().map(|report| Finding::new(Rule::RENDER, report)));
        findings
    }

    /// Adds a finding for `problem`.
    pub fn find<K: Kind>(&self, renderer: &Renderer<K>, rule: Rule, problem: Problem) {
        self.findings().push(Finding::new(rule, renderer.report(problem)));
    }

    /// Does `work`, and drops its findings and warnings.
    pub fn quietly<T>(&self, work: impl FnOnce() -> T) -> T {
        let count = self.findings().len();
        let result = self.compile.quietly(work);
        self.findings().truncate(count);
        result
    }
}
