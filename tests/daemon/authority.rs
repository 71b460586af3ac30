//! Certificates that a `ca_server` signs. The one minion is both the authority and its asker.

use std::process::Command;

use serde_json::json;

use super::{Maker, Pair};
use crate::support::Reply;

const PILLAR: &str = "
x509_signing_policies:
  {% for name, minions in {'open': 'web*', 'compound': 'G@role:web', 'closed': 'db*'}.items() %}
  {{ name }}:
    - minions: {{ minions }}
    - signing_private_key: @ROOT@/out/ca.key
    - signing_cert: @ROOT@/out/ca.crt
    - O: Acme
    - copypath: @ROOT@/out/issued
    - prepend_cn: true
  {% endfor %}";

const STATES: &str = "
@ROOT@/out/issued: {file.directory: [makedirs: true]}
@ROOT@/out/ca.key: {x509.private_key_managed: [algo: ec]}
@ROOT@/out/own.key: {x509.private_key_managed: [algo: ec]}
@ROOT@/out/ca.crt:
  x509.certificate_managed:
    [signing_private_key: @ROOT@/out/ca.key, CN: Root, basicConstraints: 'CA:true']
{% for policy in ['open', 'compound'] %}
@ROOT@/out/{{ policy }}.crt:
  x509.certificate_managed:
    - ca_server: web1
    - signing_policy: {{ policy }}
    - private_key: @ROOT@/out/own.key
    - CN: ../{{ pillar.get('name', 'first') }}
    - organizationName: Forged
{% endfor %}";

#[test]
fn a_ca_server_signs_under_its_policy_for_the_minions_that_the_policy_names() {
    let files = [
        ("pillar/top.sls", "base: {'*': [a]}"),
        ("pillar/a.sls", PILLAR),
        ("states/a.sls", STATES),
    ];
    let pair = Pair::new(Maker::Hostctl, "zeromq", &files);
    let peers = "peer: {web1: [x509.sign_remote]}\npeer_run: {web1: [match.compound_matches]}";
    pair.set("master", peers);
    let (_master, _minion) = (pair.start_master(), pair.start_minion());
    pair.wait_for_ping();
    let changed = |arguments: &str| {
        let run = pair.returned(&format!("web1 state.apply a {arguments}"));
        let states = Vec::from_iter(run.as_object().unwrap().values());
        assert!(states.iter().all(|state| state["result"] == true), "{run}");
        states.iter().filter(|state| state["changes"] != json!({})).count()
    };
    assert_eq!([changed(""), changed(""), changed("pillar='{name: second}'")], [6, 0, 2]);
    let look = "openssl verify -CAfile ca.crt open.crt compound.crt
        openssl x509 -in open.crt -noout -subject -nameopt RFC2253; ls -A issued | grep -c '^.._second-'";
    let seen = Reply::of(Command::new("sh").args(["-ec", look]).current_dir(pair.site.path("out")));
    assert_eq!(seen.text(), "open.crt: OK\ncompound.crt: OK\nsubject=CN=../second,O=Acme\n2");

    let as_peer = |arguments: &str| {
        let line = format!("web1 publish.publish web1 x509.sign_remote_certificate '{arguments}'");
        pair.returned(&format!("{line} timeout=60"))["web1"].to_string()
    };
    for (arguments, refusal) in [
        ("[closed, {}]", "does not have 'web1'"),
        ("[closed, {}, __pub_id=db1]", "does not have 'web1'"),
        ("[open, {private_key: @ROOT@/out/ca.key}]", "only the policy may give 'private_key'"),
        ("[open, {public_key: @ROOT@/out/ca.crt}]", "not name a file"),
    ] {
        let answer = as_peer(arguments);
        assert!(answer.contains(refusal), "{arguments}: {answer}");
    }
    let policy = as_peer("[open, {}, true]");
    assert!(policy.contains("Acme") && !policy.contains("ca.key"), "{policy}");
    let unasked = pair.returned("web1 x509.sign_remote_certificate open {} __pub_id=web1");
    assert_eq!(unasked["errors"], json!(["the policy is for minions, and none asked"]));
}
