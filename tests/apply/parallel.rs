//! States that run at the same time.

use crate::support::Site;

#[test]
fn parallel_edits_of_one_file_are_all_kept() {
    let site = Site::of_states(
        "{% for n in range(12) %}
a{{ n }}: {file.append: [name: @ROOT@/out/f, text: a{{ n }}, parallel: true]}
b{{ n }}: {file.line: [name: @ROOT@/out/f, mode: insert, location: start, content: b{{ n }}, parallel: true]}
{% endfor %}",
    );
    site.write("out/f", "first\n");
    site.apply("t").is(&"c".repeat(24));
    assert_eq!(site.read("out/f").lines().count(), 25);
}

#[test]
fn no_more_than_state_max_parallel_run_at_once_and_they_start_in_order() {
    let site = Site::of_states(
        "{% for n in range(4) %}
a{{ n }}: {cmd.run: [name: 'mkdir busy && sleep 0.05 && printf {{ n }} >>order && rmdir busy', cwd: @ROOT@, parallel: true]}
{% endfor %}",
    );
    site.configure("state_max_parallel: 1");
    site.apply("t").is("cccc");
    assert_eq!(site.read("order"), "0123");
}
