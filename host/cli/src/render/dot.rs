//! The requisite graph, for Graphviz. An arrow leads from a state to one that waits for it.

use hostctl_value::Value;

use crate::output::harmless;

pub fn of_graph(graph: &Value) -> String {
    let listed = |key| graph.get(key).map_or(&[][..], Value::one_or_many);
    let mut text = String::from("digraph states {\n  rankdir=LR;\n  node [shape=box];\n");
    for (index, state) in listed("states").iter().enumerate() {
        let [module, function, id, name] = ["state", "fun", "__id__", "name"].map(|key| {
            let plain = harmless(&state.get(key).map(Value::to_string).unwrap_or_default());
            plain.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
        });
        let name = if name == id { String::new() } else { format!("\\n{name}") };
        text += &format!("  {index} [label=\"{module}.{function}: {id}{name}\"];\n");
    }
    for requisite in listed("requisites") {
        if let [earlier, later, name] = requisite.one_or_many() {
            text += &format!("  {earlier} -> {later} [label=\"{name}\"];\n");
        }
    }
    text + "}\n"
}
