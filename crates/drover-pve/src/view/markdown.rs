//! A plan for a pull request. All text from a file or a cluster is inside code blocks, where nothing is markup.

use anstream::adapter::strip_str;
use drover_fleet::Sources;
use drover_plan::{Plan, Severity};

use super::plan::{counts, plan_costs};
use super::text::{counted, simulated_suffix};
use crate::failure::Problem;

/// Two such blocks fit the 65,536 characters of a comment on GitHub.
const MOST_BYTES: usize = 30_000;

pub(crate) fn markdown(plan: Option<&Plan>, problems: &[Problem], sources: &Sources, is_simulated: bool) -> String {
    let errors = problems.iter().filter(|problem| problem.diagnostic.severity == Severity::Error).count();
    let headline = match plan {
        Some(plan) if plan.has_work() || plan.is_blocked() => counts(plan),
        Some(plan) => format!("nothing to do; {}", counts(plan)),
        None => counted(errors, "error"),
    };
    let mut parts = vec![format!("### Drover plan: {headline}{}\n", simulated_suffix(is_simulated))];
    parts.extend(plan.map(plan_costs).filter(|costs| !costs.is_empty()).map(|costs| format!("**{}**\n", costs.trim())));
    parts.extend(plan.map(|plan| block("diff", &super::plan(plan, is_simulated))));
    let problems: String = problems.iter().map(|problem| super::problem(problem, Some(sources))).collect();
    parts.extend((!problems.is_empty()).then(|| block("text", &problems)));
    parts.join("\n")
}

fn block(language: &str, text: &str) -> String {
    let text = strip_str(text).to_string();
    let (kept, rest) = text.trim_end().split_at(text.trim_end().floor_char_boundary(MOST_BYTES));
    let longest_run = kept.split(|character| character != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest_run.max(2) + 1);
    let cut = if rest.is_empty() {
        String::new()
    } else {
        format!("\n_{} more left out._\n", counted(rest.lines().count(), "line"))
    };
    format!("{fence}{language}\n{kept}\n{fence}\n{cut}")
}
