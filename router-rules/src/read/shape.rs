//! The keys of the rules file, declared once: the reader allows these and no others, and the JSON Schema is made of them.

use serde_json::{Map, Value, json};

use crate::algorithm::KINDS;

#[derive(Clone, Copy)]
pub struct Field {
    pub name: &'static str,
    shape: Shape,
    about: &'static str,
    is_required: bool,
}

impl Field {
    pub const fn new(name: &'static str, shape: Shape, about: &'static str) -> Self {
        Self { name, shape, about, is_required: false }
    }

    pub const fn required(name: &'static str, shape: Shape, about: &'static str) -> Self {
        Self { name, shape, about, is_required: true }
    }
}

#[derive(Clone, Copy)]
pub enum Shape {
    Text,
    Flag,
    Number,
    Date,
    /// A shard's number or name.
    Shard,
    Either(&'static Shape, &'static Shape),
    List(&'static Shape),
    /// A table whose keys the user chooses.
    Named(&'static Shape),
    Section(&'static [Field]),
    /// A section that also has an algorithm, with its options.
    Rule(&'static [Field]),
}

impl Shape {
    pub const KEYS_BY_SHARD: Self = Self::Named(&Self::List(&Self::Either(&Self::Number, &Self::Text)));

    pub fn schema(self) -> Value {
        match self {
            Self::Text => json!({ "type": "string" }),
            Self::Flag => json!({ "type": "boolean" }),
            Self::Number => json!({ "type": "integer" }),
            Self::Date => json!({ "type": "string", "format": "date" }),
            Self::Shard => json!({ "type": ["integer", "string"] }),
            Self::Either(first, second) => json!({ "anyOf": [first.schema(), second.schema()] }),
            Self::List(item) => json!({ "type": "array", "items": item.schema() }),
            Self::Named(entry) => json!({ "type": "object", "additionalProperties": entry.schema() }),
            Self::Section(fields) => section(fields),
            Self::Rule(fields) => {
                let each = KINDS.iter().map(|kind| {
                    let algorithm =
                        Field { is_required: kind.name != KINDS[0].name, about: kind.about, ..super::rule::ALGORITHM };
                    let mut schema = section(&[fields, &[algorithm, super::rule::OVERRIDES], kind.fields].concat());
                    schema["properties"][algorithm.name]["const"] = kind.name.into();
                    schema
                });
                json!({ "anyOf": each.collect::<Vec<_>>() })
            }
        }
    }
}

fn section(fields: &[Field]) -> Value {
    let property = |field: &Field| {
        let mut schema = field.shape.schema();
        schema["description"] = field.about.into();
        (field.name.to_owned(), schema)
    };
    let properties: Map<_, _> = fields.iter().map(property).collect();
    let required: Vec<_> = fields.iter().filter(|field| field.is_required).map(|field| field.name).collect();
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}
