//! The `reclass` external pillar and master top, for inventories in `yaml_fs` storage.

mod hierarchy;
mod mappings;
mod parameters;
mod query;
mod storage;
mod syntax;

use hierarchy::Inventory;
use hostctl_sdk::{Host, PillarRequest, Rendered, Result, Value, map};
use serde::Deserialize;

hostctl_sdk::export_pillar!(compile);

/// The host works out the two directories, and shows each as an environment.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    nodes_uri: String,
    classes_uri: String,
    class_mappings: Option<Vec<String>>,
    class_mappings_match_path: bool,
    compose_node_name: bool,
    default_environment: String,
    automatic_parameters: bool,
    propagate_pillar_data_to_reclass: bool,
    ignore_class_notfound: bool,
    ignore_class_notfound_regexp: Patterns,
    ignore_class_notfound_warning: bool,
    ignore_overwritten_missing_references: bool,
    strict_constant_parameters: bool,
    allow_none_override: bool,
    allow_scalar_over_dict: bool,
    allow_scalar_over_list: bool,
    allow_list_over_scalar: bool,
    allow_dict_over_scalar: bool,
    inventory_ignore_failed_node: bool,
    inventory_ignore_failed_render: bool,
    #[serde(rename = "group_errors")]
    _group_errors: bool,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a regular expression or a list of them")]
enum Patterns {
    One(String),
    Any(Vec<String>),
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            nodes_uri: String::new(),
            classes_uri: String::new(),
            class_mappings: None,
            class_mappings_match_path: false,
            compose_node_name: false,
            default_environment: "base".into(),
            automatic_parameters: true,
            propagate_pillar_data_to_reclass: false,
            ignore_class_notfound: false,
            ignore_class_notfound_regexp: Patterns::Any(vec![]),
            ignore_class_notfound_warning: true,
            ignore_overwritten_missing_references: true,
            strict_constant_parameters: true,
            allow_none_override: false,
            allow_scalar_over_dict: false,
            allow_scalar_over_list: false,
            allow_list_over_scalar: false,
            allow_dict_over_scalar: false,
            inventory_ignore_failed_node: false,
            inventory_ignore_failed_render: false,
            _group_errors: true,
        }
    }
}

pub fn compile(request: PillarRequest, host: &'static dyn Host) -> Result<Rendered> {
    let inventory = Inventory::open(request.config.parse()?, host, request.limits)?;
    let node = inventory.node(&request.minion_id)?;
    let mut parameters = node.resolver(&inventory).all()?;
    let applications = Value::from(node.applications.clone());
    let mut rendered = if request.wants_tops {
        Rendered::data(map! { &node.environment => applications })
    } else {
        let facts = map! {
            "nodename" => &request.minion_id,
            "applications" => applications,
            "classes" => node.classes.clone(),
            "environment" => &node.environment,
        };
        parameters.insert("__reclass__", facts);
        Rendered::data(parameters)
    };
    rendered.warnings = inventory.warnings.take();
    Ok(rendered)
}
