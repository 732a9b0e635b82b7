//! Gemini's `parameters` takes a subset of OpenAPI's schemas, not JSON Schema.

use serde_json::Value;

use super::Verdict;
use crate::request::{field, items, spells, text};

const FIELDS: &str = "anyOf default description enum example format items maxItems maxLength maxProperties maximum \
                      minItems minLength minProperties minimum nullable pattern properties propertyOrdering \
                      required title type";
const TYPES: [&str; 7] = ["array", "boolean", "integer", "null", "number", "object", "string"];

pub fn check(at: &str, schema: &Value) -> Verdict {
    for key in schema.as_object().ok_or_else(|| format!("Invalid value at '{at}': not a schema"))?.keys() {
        let known = FIELDS.split(' ').any(|known| spells(key, known));
        require!(known, "Invalid JSON payload received. Unknown name \"{key}\" at '{at}': Cannot find field.");
    }
    let kind = text(&schema["type"]).to_ascii_lowercase();
    require!(
        schema["type"].is_null() || TYPES.contains(&kind.as_str()),
        "Invalid value at '{at}.type': {}",
        schema["type"]
    );
    require!(items(&schema["enum"]).iter().all(Value::is_string), "Invalid value at '{at}.enum' (TYPE_STRING)");
    require!(kind != "array" || !schema["items"].is_null(), "{at}.items: missing field.");
    for name in items(&schema["required"]) {
        require!(!schema["properties"][text(name)].is_null(), "{at}.required: property {name} is not defined");
    }
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        check(&format!("{at}.properties[{name}]"), property)?;
    }
    items(field(schema, "anyOf")).iter().try_for_each(|choice| check(&format!("{at}.any_of"), choice))?;
    schema.get("items").map_or(Ok(()), |item| check(&format!("{at}.items"), item))
}
