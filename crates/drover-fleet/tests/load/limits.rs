//! Input past a limit is refused, and large input below one is read.

use crate::project::{Project, Result, load};

#[track_caller]
fn assert_refused(result: &Result, limit: &str) {
    let problems = result.loaded.diagnostics.iter().filter(|problem| problem.code == "limit");
    let summaries: Vec<_> = problems.map(|problem| &problem.summary).collect();
    assert!(matches!(summaries[..], [summary] if summary.contains(limit)), "{limit}: {:?}", result.problems());
    assert!(result.loaded.wanted.as_ref().is_none_or(|wanted| wanted.guests.iter().all(|it| it.is_incomplete)));
}

fn template(source: &str) -> Result {
    load(&format!("guests: {{g: {{x: \"{source}\"}}}}"))
}

fn numbered(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(line).collect()
}

#[test]
fn guests_are_counted_before_they_are_made() {
    assert_eq!(load("guests: {g-(1..50000): }").guests().len(), 50_000);
    for guests in
        ["g-(0..4294967295):", "g-(0..50000):", "g-(1..50000): , h:", "'{{ item }}-(1..30000)': {each: [a, b]}"]
    {
        assert_refused(&load(&format!("guests: {{{guests} }}")), "50000 guests");
    }
}

#[test]
fn aliases_and_variables_cannot_multiply_without_end() {
    let aliases = numbered(40, |level| format!("x-{}: &a{} [*a{level}, *a{level}]\n", level + 1, level + 1));
    assert_refused(&load(&format!("x-0: &a0 x\n{aliases}")), "aliases written out");

    let vars = numbered(30, |level| format!("  v{}: '{{{{ v{level} * 8 }}}}'\n", level + 1));
    assert_refused(&load(&format!("vars:\n  v0: x\n{vars}guests: {{g: {{x: '{{{{ v30 }}}}'}}}}")), "steps");
}

#[test]
fn a_large_value_counts_for_each_guest_that_has_it() {
    let large = "x".repeat(200_000);
    assert_refused(&load(&format!("guests: {{g-(1..9000): {{x: {large}}}}}")), "256 MiB");
    assert_refused(
        &load(&format!("images: {{i: {{url: {large}}}}}\nguests: {{g-(1..9000): {{image: i}}}}")),
        "256 MiB",
    );
}

#[test]
fn a_template_runs_out_of_steps() {
    for source in [
        "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
        "{{ 'x' * 99999999 }}",
        "{{ [[[1] * 1000] * 1000] * 1000 }}",
        "a{{ [1] * 99999999 }}",
        "{{ '{:999999999}'.format(1) }}",
        "{{ '%999999999d' % 1 }}",
        "{{ 'a'.zfill(999999999) }}",
    ] {
        assert_refused(&template(source), "1000000 steps");
    }
}

#[test]
fn a_template_pays_for_what_is_inside_a_value() {
    let doubled = format!("{{% set a = [1] %}}{}", "{% set a = [a, a] %}".repeat(50));
    for source in [
        "{{ ([[[1] * 1000] * 1000] * 1000) | string }}",
        "{{ ([1] * 99999999) ~ '' }}",
        "{{ [1] * 99999999 == [1] * 99999999 }}",
        "{{ 2 in [1] * 99999999 }}",
        "{% set a, b = [1] * 99999999 %}",
        &format!("{doubled}{{{{ a == a }}}}"),
        "{{ range(9999) | map(attribute='x', default=range(9999)) | join }}",
        "{{ [1] | batch(9999, range(9999)) | string }}",
        "{{ '%s' | format(*[[1] | batch(9999, range(9999))]) }}",
        "{% set a = range(99999) | list %}{% for b in a %}{{ [a] > [a] }}{% endfor %}",
        "{{ ('{0}' * 9999).format(range(9999) | list) }}",
        "{{ ('a' * 999999).strip('b' * 999999 ~ 'a') }}",
        "{{ ('a' * 999999) | trim('b' * 999999 ~ 'a') }}",
    ] {
        assert_refused(&template(source), "1000000 steps");
    }
}

#[test]
fn paying_changes_no_result() {
    for (source, result) in [
        ("{{ 7 - 2 * 3 ** 2 // 4 * 1.5 }} {{ 'é' * 2 ~ 'b' }} {{ 3 * 'a' }}", "1.0 ééb aaa"),
        (
            "{{ 1 < 2 <= 2 }} {{ 'a' in {'a': 1} }} {{ 1 not in [2, 1] }} {{ ([1] + [2] * 2)[1:] }}",
            "true true false [2, 2]",
        ),
        ("{% for n in range(5) if n * n > 3 %}{{ n if n != 3 else '-' }}{% else %}none{% endfor %}", "2-4"),
        ("{% macro m(a, b=2 * 2) %}{{ a ~ b }}{% endmacro %}{{ m(1) }} {{ m(*[1, 2]) }} {{ m(b=1, a=0) }}", "14 12 01"),
        ("{% for n in [1, [2, [3]]] recursive %}{{ loop(n) if n is sequence else n + 1 }}{% endfor %}", "234"),
        (
            "{{ nope | default(0 or 'a' ~ 1) }} {{ '-a-' | trim('-') }}{{ ' b ' | trim }} {{ 'a.b'.split('.')[1] }}",
            "a1 ab b",
        ),
    ] {
        assert_eq!(template(source).guests(), [format!("g: x={result}")]);
    }
    assert_eq!(template("{{ 2 * 3 * 4 + nope }}").problems(), ["1: `nope` is not defined"]);
    assert_eq!(template(&format!("{{{{ {}1 }}}}", "1*".repeat(499))).guests(), ["g: x=1"]);
}

#[test]
fn each_of_many_guests_may_look_itself_up() {
    let hosts = numbered(3_000, |number| format!("  h{number}: {{ip: 192.0.2.1/24, cores: 2}}\n"));
    let value = "{{ hosts.get(name).cores if name in hosts else hosts | length }}";
    let result = load(&format!("vars:\n hosts:\n{hosts}guests: {{h(1..3000): {{x: '{value}'}}}}"));
    assert_eq!(result.guests()[2_998..], ["h2999: x=2", "h3000: x=3000"]);
}

#[test]
fn the_work_of_a_template_that_fails_counts_too() {
    assert_refused(&load("guests: {g-(1..400): {x: \"{{ ('x' * 4000000) | length + nope }}\"}}"), "256 MiB");
}

#[test]
fn the_longest_template_fits_the_stack() {
    assert_eq!(template(&format!("{{{{ {}1 }}}}", "-".repeat(999))).guests(), ["g: x=-1"]);
    assert_eq!(template(&format!("{{% if 0 %}}{}{{% endif %}}", "{% elif 0 %}".repeat(498))).guests(), ["g: x="]);
    assert_refused(&template(&format!("{{{{ {}1 }}}}", "1+".repeat(30_000))), "1000 names");
    assert_refused(&template(&format!("{{{{ 1 }}}}{}", "x".repeat(64 << 10))), "64 KiB");
    let inside_itself = template("{% set n = namespace() %}{% set n.x = n %}{{ n | string }}");
    assert_eq!(inside_itself.problems(), ["1: a template cannot be rendered: unknown function"]);
}

#[test]
fn a_variable_may_list_thousands_of_hosts() {
    let hosts = numbered(5_000, |number| format!("  - {{id: h{number}, ip: 192.0.2.1/24, cores: 2}}\n"));
    let result = load(&format!("vars:\n  hosts:\n{hosts}guests:\n  '{{{{ item.id }}}}': {{each: '{{{{ hosts }}}}'}}"));
    assert_eq!(result.guests().len(), 5_000);
}

#[test]
fn chains_end() {
    let profiles = numbered(40, |link| format!("  p{link:02}: {{extends: p{:02}}}\n", link + 1));
    assert_refused(&load(&format!("profiles:\n{profiles}  p40:")), "profiles nest");

    let vars = numbered(40, |link| format!("  v{link}: '{{{{ v{} }}}}'\n", link + 1));
    assert_refused(&load(&format!("vars:\n{vars}guests: {{g: {{x: '{{{{ v0 }}}}'}}}}")), "variables nest");

    let link = |project: Project, link: usize| project.file(&format!("{link}"), format!("include: '{}'", link + 1));
    assert_refused(&(0..40).fold(Project::new(), link).load("include: '0'"), "includes nest");
}

#[test]
fn the_deepest_variables_fit_the_stack() {
    let nested = |depth| {
        let (open, close) = ("[".repeat(depth), "]".repeat(depth));
        let vars = numbered(31, |link| format!("  v{link}: {open}'{{{{ v{} | length }}}}'{close}\n", link + 1));
        let last = format!("  v31: '{{{{ [{}1] }}}}'", "-".repeat(997));
        load(&format!("vars:\n{vars}{last}\nguests: {{g: {{x: '{{{{ v0 | length }}}}'}}}}"))
    };
    assert_eq!(nested(5).guests(), ["g: x=1"]);
    assert_refused(&nested(60), "200 deep");
}

#[test]
fn files_and_problems_are_counted() {
    let project = (0..2_000).fold(Project::new(), |project, number| project.file(&format!("parts/{number}"), ""));
    assert_refused(&project.load("include: parts/*"), "2000 files");
    assert_refused(&load(&numbered(1_001, |number| format!("k{number}:\n"))), "1000 places");
}

#[test]
fn a_large_file_is_refused() {
    assert_refused(&load(&"#".repeat(16 << 20)), "16 MiB");
    let project = Project::new().file("large", "x".repeat((1 << 20) + 1));
    assert_refused(&project.load("guests: {g: {x: {from_file: large}}}"), "1 MiB");
}

#[cfg(unix)]
#[test]
fn a_command_that_prints_without_end_is_stopped() {
    assert_refused(&load("guests: {g: {x: {from_command: [yes]}}}"), "1 MiB");
}
