//! `sdb://` addresses of the `env` and `yaml` drivers. `services::stores` has those of Vault.

use serde_json::json;

use crate::support::{Reply, Site};

const PROFILES: &str = "
outside: {driver: env}
kept: {driver: yaml, files: [@ROOT@/one.yaml, @ROOT@/two.yaml]}
colour: sdb://kept/db:colour";

fn site() -> Site {
    let site = Site::with(&[
        ("one.yaml", "db: {password: first-hunter2, colour: red}"),
        ("two.yaml", "db: {password: second-hunter2}"),
    ]);
    site.configure(PROFILES);
    site
}

#[test]
fn an_address_is_read_only_under_the_grant() {
    let (site, template) = (site(), "{{ salt['sdb.get']('sdb://kept/db:password') }}");
    site.template(template, "").fails_with(&["sdb.get", "--allow secrets"]).never_shows("hunter2");
    site.template(template, "--allow commands").fails_with(&["--allow secrets"]);
    assert_eq!(site.template(template, "--allow secrets").text(), "second-hunter2");
}

#[test]
fn the_config_has_the_values_of_its_addresses_and_other_text_stays() {
    let template =
        "{{ [opts.colour, salt['sdb.get']('sdb://none/a'), salt['sdb.get']('plain')] | tojson }}";
    assert_eq!(site().template(template, "").json(), json!(["red", "sdb://none/a", "plain"]));
}

#[test]
fn a_value_from_the_environment_is_masked_in_an_error() {
    let site = site();
    site.write("states/t.sls", "a: b: {{ salt['sdb.get']('sdb://outside/OWN_WORD') }}");
    let mut render = site.command("t -c conf --grains grains.json --allow secrets");
    Reply::of(render.env("OWN_WORD", "third-hunter2"))
        .fails_with(&["t.sls:1"])
        .never_shows("hunter2");
}

#[test]
fn a_profile_in_pillar_is_refused() {
    let site = site();
    site.write("pillar/top.sls", crate::support::TOP_OF_A);
    site.write("pillar/a.sls", "own: {driver: yaml, files: [/etc/shadow]}");
    site.template("{{ salt['sdb.get']('sdb://own/root') }}", "--allow secrets")
        .fails_with(&["'own' is in pillar", "put it in the config"]);
}
