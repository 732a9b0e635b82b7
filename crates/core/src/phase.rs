use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::VariantNames;
use utoipa::openapi::{ObjectBuilder, RefOr, Schema, Type};

use crate::Status;

/// Where a run or a turn stands: not yet ended, or how it ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// It has had no turn yet.
    Idle,
    Queued,
    Running,
    #[serde(untagged)]
    Ended(Status),
}

impl Phase {
    pub fn names() -> impl Iterator<Item = &'static str> {
        ["idle", "queued", "running"].into_iter().chain(Status::VARIANTS.iter().copied())
    }
}

impl FromStr for Phase {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        crate::text::status_among(text, Self::names())
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Idle => f.pad("idle"),
            Self::Queued => f.pad("queued"),
            Self::Running => f.pad("running"),
            Self::Ended(status) => status.fmt(f),
        }
    }
}

impl utoipa::PartialSchema for Phase {
    fn schema() -> RefOr<Schema> {
        ObjectBuilder::new().schema_type(Type::String).enum_values(Some(Self::names())).into()
    }
}

impl utoipa::ToSchema for Phase {}
