//! Parses the JSON that captures and databases store. What only a later release knows is skipped and counted.

use rocscope_core::Agent;
use rocscope_core::record::Skipped;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Map, Value, json};

use crate::recording::Header;

/// Returns `None`, and counts a skipped record, if `json` is valid JSON but no value of `T`.
pub(crate) fn parse_known_value<T: DeserializeOwned>(
    json: &[u8],
    skipped: &mut Skipped,
) -> serde_json::Result<Option<T>> {
    let value = serde_json::from_slice(json).ok();
    if value.is_none() {
        serde_json::from_slice::<IgnoredAny>(json)?;
        skipped.record_count += 1;
    }
    Ok(value)
}

/// Parses a header without its unknown keys, agents and values. If it has any, it counts as one truncated record.
pub(crate) fn parse_header(json: &[u8], skipped: &mut Skipped) -> serde_json::Result<Header> {
    let stored_members: Map<String, Value> = serde_json::from_slice(json)?;
    let mut known_members = stored_members.clone();
    if let Some(Value::Array(agents)) = known_members.get_mut("agents") {
        agents.retain(|agent| Agent::deserialize(agent).is_ok());
    }
    known_members.retain(|key, value| Header::deserialize(json!({ key: value })).is_ok());
    let header = Header::deserialize(Value::Object(known_members))?;
    if !is_contained(&Value::Object(stored_members), &serde_json::to_value(&header)?) {
        skipped.truncated_count += 1;
    }
    Ok(header)
}

/// Returns whether every key, item and value of `part` is in `whole`, at any depth.
fn is_contained(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::Object(part), Value::Object(whole)) => {
            part.iter().all(|(key, value)| whole.get(key).is_some_and(|other| is_contained(value, other)))
        }
        (Value::Array(part), Value::Array(whole)) => {
            part.len() == whole.len() && part.iter().zip(whole).all(|(item, other)| is_contained(item, other))
        }
        _ => part == whole,
    }
}
