//! The JSON Schema, and the manual's list of keys.

use serde_json::Value;

const MANUAL: [&str; 3] = [
    include_str!("../../../docs/rules.md"),
    include_str!("../../../docs/algorithms.md"),
    include_str!("../../../docs/mycat.md"),
];

/// Every key and algorithm that `schema` names.
fn names(schema: &Value) -> Vec<&str> {
    let own = schema["properties"].as_object().into_iter().flat_map(|properties| properties.keys().map(String::as_str));
    let inner = schema
        .as_object()
        .into_iter()
        .flat_map(|object| object.values())
        .chain(schema.as_array().into_iter().flatten());
    own.chain(schema["const"].as_str()).chain(inner.flat_map(names)).collect()
}

#[test]
fn a_table_takes_the_options_of_its_own_algorithm_only() {
    let schema = rhumb_rules::json_schema();
    let database = &schema["properties"]["databases"]["additionalProperties"];
    assert_eq!(database["required"], serde_json::json!(["shards", "schema", "placement"]));
    let forms = database["properties"]["tables"]["additionalProperties"]["anyOf"].as_array().unwrap();
    let ranges = forms.iter().find(|form| form["properties"]["algorithm"]["const"] == "ranges").unwrap();
    assert_eq!(
        (&ranges["required"], &ranges["additionalProperties"]),
        (&serde_json::json!(["algorithm", "ranges"]), &false.into())
    );
    assert_eq!(["key", "overrides", "every"].map(|key| names(ranges).contains(&key)), [true, true, false]);
}

#[test]
fn the_manual_has_every_key_and_algorithm() {
    let (schema, manual) = (rhumb_rules::json_schema(), MANUAL.concat());
    for name in names(&schema) {
        let forms = [format!("`{name}`"), format!("{name} = "), format!("`[{name}")];
        assert!(forms.iter().any(|form| manual.contains(form)), "the manual lacks `{name}`");
    }
}
