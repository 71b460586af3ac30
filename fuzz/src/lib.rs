//! Each target takes any bytes, and panics only at a fault of hostctl.

mod jinja;
mod paths;
mod wire;

use hostctl_helper::{Bounds, FromHelper, ToHelper};
use hostctl_minion::Minion;
use hostctl_minion::matcher::{KINDS, Matcher};
use hostctl_value::{DEFAULT_DEPTH, Map, Value, cbor, json};

type Target = fn(&[u8]);

pub const TARGETS: [(&str, Target); 8] = [
    ("frames", wire::frames),
    ("jinja", jinja::render),
    ("messages", wire::messages),
    ("paths", paths::resolve),
    ("protocol", protocol),
    ("targets", targets),
    ("values", values),
    ("yaml", yaml),
];

const MAX_VALUES: usize = 100_000;

fn minion() -> Minion {
    let table = |text| -> Map {
        let data = hostctl_yaml::load(text, Default::default()).unwrap();
        data.as_map().unwrap().clone()
    };
    Minion {
        grains: std::sync::Arc::new(
            table("{id: web1, os: Debian, ipv4: [10.0.0.1], roles: [web, {db: 1}]}").into(),
        ),
        pillar: table("{a: {b: {c: [1, 2.5, null]}, 'x:y': z}, 1: true, text: 'é\\n'}").into(),
        opts: table("{id: web1, nodegroups: {a: 'N@b or web*', b: [web1], c: 'N@c'}}").into(),
    }
}

/// Unlike `==`, this holds for NaN, and tells `1` from `true`.
#[track_caller]
fn assert_same(one: &Value, other: &Value) {
    assert_eq!(format!("{one:?}"), format!("{other:?}"));
}

/// What loads must dump, and load again as the same.
fn yaml(input: &[u8]) {
    let bounds = hostctl_yaml::Bounds { depth: DEFAULT_DEPTH, values: MAX_VALUES };
    let Ok(data) = hostctl_yaml::load(&String::from_utf8_lossy(input), bounds) else { return };
    for flow in [true, false] {
        let style = hostctl_yaml::Style { flow: Some(flow), ..Default::default() };
        let text = hostctl_yaml::dump(&data, &style).unwrap();
        let again = hostctl_yaml::load(&text, bounds).unwrap_or_else(|_| panic!("{text}"));
        assert_same(&again, &data);
    }
}

/// Both forms in which a guest can give data.
fn values(input: &[u8]) {
    let parsed = json::parse(&String::from_utf8_lossy(input), DEFAULT_DEPTH).ok();
    for data in parsed.into_iter().chain(cbor::decode(input, DEFAULT_DEPTH, MAX_VALUES)) {
        let again = cbor::decode(&cbor::encode(&data), DEFAULT_DEPTH, MAX_VALUES).unwrap();
        assert_same(&again, &data);
        _ = (data.to_string(), json::write(&data, &json::Style::default()));
    }
}

fn targets(input: &[u8]) {
    let (minion, target) = (minion(), Value::from(&*String::from_utf8_lossy(input)));
    let matcher = Matcher::new(&minion);
    KINDS.into_iter().for_each(|kind| _ = matcher.matches(kind, &target));
    let negated = format!("not ( {target} )").into();
    if let [Ok(plain), Ok(negated)] =
        [&target, &negated].map(|each| matcher.matches("compound", each))
    {
        assert_ne!(plain, negated);
    }
}

/// The body of a frame, in either direction.
fn protocol(input: &[u8]) {
    fn read<T: for<'a> minicbor::Decode<'a, ()>>(mut body: &[u8]) -> Option<T> {
        let (length, values) = (body.len(), MAX_VALUES);
        let bounds = Bounds { bytes: usize::MAX, depth: DEFAULT_DEPTH, values };
        hostctl_helper::read_body(&mut body, length, bounds).ok()
    }
    fn survives<T: minicbor::Encode<()> + for<'a> minicbor::Decode<'a, ()>>(body: &[u8]) {
        let Some(frame) = read::<T>(body).map(hostctl_helper::encode) else { return };
        assert!(read::<T>(&frame[4..]).is_some());
    }
    survives::<FromHelper>(input);
    survives::<ToHelper>(input);
}

#[cfg(test)]
mod tests {
    /// They are the seeds, and every input that has ever crashed a target.
    #[test]
    fn the_kept_inputs_pass() {
        for (name, target) in super::TARGETS {
            let folder = format!("{}/inputs/{name}", env!("CARGO_MANIFEST_DIR"));
            let files: Vec<_> = std::fs::read_dir(folder).unwrap().flatten().collect();
            assert!(!files.is_empty(), "{name} has no inputs");
            for file in files {
                println!("{}", file.path().display());
                target(&std::fs::read(file.path()).unwrap());
            }
        }
    }
}
