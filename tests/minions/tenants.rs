//! Two tenants whose minions have the same id, and even the same key.

use hostctl_wire::{BAD_LOAD, Transport};
use serde_json::json;

use super::PORTS;
use super::simulated::{Connection, KEYS, Minion, offer};
use crate::support::Site;

#[test]
fn nothing_crosses_between_tenants_with_the_same_minion_ids() {
    let own = format!("{PORTS}, auto_accept: true");
    let site = Site::of_tenants(&[("acme", &own), ("other", &own)]);
    let master = site.serve_minions();
    let names = ["acme", "other"];
    let mut minions = names.map(|tenant| Minion::signed_in(master.port_of(tenant), "web1"));
    let events = names.map(|tenant| site.watch(tenant, "own/* --count 1"));
    let mut jids = Vec::new();
    for (tenant, minion) in names.into_iter().zip(&mut minions) {
        minion.subscribe(&site, tenant);
        minion.ask("_mine", json!({"data": {"whose": tenant}}));
        minion.fire(&format!("own/{tenant}"), json!({}));
        jids.push(site.send(tenant, &format!("'*' test.echo {tenant}")));
    }
    for (index, events) in events.into_iter().enumerate() {
        let (tenant, minion, foreign) = (names[index], &mut minions[index], &jids[1 - index]);
        assert_eq!(minion.pillar(json!({})).unwrap()["tenant"], tenant);
        let file = minion.ask("_serve_file", json!({"saltenv": "base", "path": "a.sls", "loc": 0}));
        assert_eq!(file["data"], format!("state-of-{tenant}: test.nop"));
        assert_eq!(
            minion.ask("_mine_get", json!({"tgt": "*", "fun": "whose"})),
            json!({"web1": tenant})
        );
        assert_eq!(events.reply().lines()[0]["tag"], format!("own/{tenant}"));
        minion.ask("_return", json!({"jid": foreign, "fun": "test.echo", "return": "foreign"}));
        assert_eq!(minion.serve(json!(tenant))["arg"], json!([tenant]));
        site.operate_on(tenant, &format!("jobs show {foreign}")).fails_with(&["no such job"]);
        let (request, _) = minion.session.envelope("_file_envs", Default::default());
        let mut elsewhere = Connection::to(master.port_of(names[1 - index]), Transport::ZeroMq);
        assert_eq!(elsewhere.send(&request).unwrap(), BAD_LOAD.into());
    }
    for (tenant, jid) in names.into_iter().zip(&jids) {
        assert_eq!(
            site.operate_on(tenant, &format!("jobs show {jid} --out json")).json(),
            json!({"web1": tenant})
        );
    }
    master
        .get(&site.token("other --operator"), &format!("/v1/jobs/{}", jids[0]))
        .is(404, "no such job");
    site.operate_on("other", "key delete web1 --yes").text();
    minions[0].pillar(json!({})).unwrap();
}

#[test]
fn a_tenant_inherits_no_way_in_for_minions() {
    let site = Site::of_tenants(&[("acme", PORTS), ("other", "")]);
    site.write("old/minions/web1", KEYS[0].public().pem());
    site.configure_server("{auto_accept: true, pki_dir: old}");
    let master = site.serve_minions();
    assert_eq!(offer(master.port_of("acme"), "web1", &KEYS[0]), "pending");
    assert!(master.said().contains("'auto_accept' is outside 'tenants'"));
    site.operate_on("other", "key list").fails_with(&["no ports for this tenant's minions"]);
}
