//! The values of a YAML file, read as people write them and remembered with their lines.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_saphyr::Spanned;
use shiftboss_core::{Api, Backend, HostPattern, Level, ProviderType};
use strum::VariantNames;
use url::Url;

use crate::error::unknown;
use crate::{ConfigError, OnQuota, Unattended};

/// A type that is written as one scalar.
pub trait Readable: Sized {
    /// The error says what was expected.
    fn read(text: &str) -> Result<Self, String>;

    fn schema() -> Schema {
        json_schema!({"type": "string"})
    }
}

/// A scalar that will be read as a `T`.
#[derive(Clone)]
pub struct Value<T> {
    text: String,
    pub line: u64,
    meaning: PhantomData<T>,
}

impl<T: Readable> Value<T> {
    fn new(text: String, line: u64) -> Self {
        Self { text, line, meaning: PhantomData }
    }

    pub fn get(&self) -> Result<T, ConfigError> {
        T::read(self.text.trim()).map_err(|message| ConfigError::at(self.line, message))
    }
}

/// A key that may be absent or left empty, which mean the same.
#[derive(Clone)]
pub struct Optional<T>(Option<Value<T>>);

impl<T: Readable> Optional<T> {
    pub fn given(text: &str, line: u64) -> Self {
        Self(Some(Value::new(text.to_owned(), line)))
    }

    pub fn value(&self) -> Option<&Value<T>> {
        self.0.as_ref().filter(|value| !value.text.trim().is_empty())
    }

    pub fn get(&self) -> Result<Option<T>, ConfigError> {
        self.value().map(Value::get).transpose()
    }

    /// Overwrites `place` if the key was given.
    pub fn assign(&self, place: &mut impl From<T>) -> Result<(), ConfigError> {
        if let Some(value) = self.get()? {
            *place = value.into();
        }
        Ok(())
    }
}

/// A list, or a single value that stands for a list of one.
#[derive(Clone)]
pub struct List<T>(pub Vec<Value<T>>);

impl<T: Readable> List<T> {
    pub fn get(&self) -> Result<Vec<T>, ConfigError> {
        self.0.iter().map(Value::get).collect()
    }
}

/// A mapping in the order written, with each key's line.
pub struct Entries<T>(pub Vec<(Value<String>, T)>);

/// What stands at a place where more than one shape is accepted.
pub enum Shape<Item, Map> {
    Nothing,
    Scalar(String),
    Items(Vec<Item>),
    Map(Map),
}

/// For a [`Shape`] that has no mapping form.
pub enum NoMap {}

impl<'de> Deserialize<'de> for NoMap {
    fn deserialize<D: Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
        Err(D::Error::custom("expected a value or a list, found `key: value`; put quotes around text that has a colon"))
    }
}

impl<'de, Item: Deserialize<'de>, Map: Deserialize<'de>> Deserialize<'de> for Shape<Item, Map> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Any<Item, Map>(PhantomData<(Item, Map)>);

        impl<'de, Item: Deserialize<'de>, Map: Deserialize<'de>> Visitor<'de> for Any<Item, Map> {
            type Value = Shape<Item, Map>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a value, a list or a mapping")
            }

            fn visit_unit<E: Error>(self) -> Result<Self::Value, E> {
                Ok(Shape::Nothing)
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
                Ok(if text.trim().is_empty() { Shape::Nothing } else { Shape::Scalar(text.to_owned()) })
            }

            fn visit_bool<E: Error>(self, value: bool) -> Result<Self::Value, E> {
                self.visit_str(&value.to_string())
            }

            fn visit_i64<E: Error>(self, value: i64) -> Result<Self::Value, E> {
                self.visit_str(&value.to_string())
            }

            fn visit_u64<E: Error>(self, value: u64) -> Result<Self::Value, E> {
                self.visit_str(&value.to_string())
            }

            fn visit_f64<E: Error>(self, value: f64) -> Result<Self::Value, E> {
                self.visit_str(&value.to_string())
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
                let mut all = Vec::new();
                while let Some(item) = items.next_element::<Option<Item>>()? {
                    all.extend(item);
                }
                Ok(Shape::Items(all))
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
                Map::deserialize(MapAccessDeserializer::new(map)).map(Shape::Map)
            }
        }
        deserializer.deserialize_any(Any(PhantomData))
    }
}

/// A list of scalars in either of its forms, or else a mapping.
pub enum ListOr<T, Map> {
    List(List<T>),
    Map(Map),
}

impl<'de, T: Readable, Map: Deserialize<'de>> Deserialize<'de> for ListOr<T, Map> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let found = Spanned::<Shape<Value<T>, Map>>::deserialize(deserializer)?;
        Ok(match found.value {
            Shape::Nothing => Self::default(),
            Shape::Scalar(text) => Self::List(List(vec![Value::new(text, found.defined.line())])),
            Shape::Items(items) => Self::List(List(items)),
            Shape::Map(map) => Self::Map(map),
        })
    }
}

impl<'de, T: Readable> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let ListOr::List(list) = ListOr::<T, NoMap>::deserialize(deserializer)?;
        Ok(list)
    }
}

impl<'de, T: Readable> Deserialize<'de> for Value<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Spanned::<String>::deserialize(deserializer).map(|found| Self::new(found.value, found.defined.line()))
    }
}

impl<'de, T: Readable> Deserialize<'de> for Optional<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Option::deserialize(deserializer).map(Self)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Entries<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct InOrder<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for InOrder<T> {
            type Value = Entries<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("`name: value` entries")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Entries)
            }
        }
        deserializer.deserialize_map(InOrder(PhantomData))
    }
}

impl<T> Default for Optional<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T, Map> Default for ListOr<T, Map> {
    fn default() -> Self {
        Self::List(List::default())
    }
}

/// Describes a wrapper in place, by what it wraps.
macro_rules! inline_schema {
    ([$($generics:tt)*] $wrapper:ty, |$generator:pat_param| $schema:expr) => {
        impl<$($generics)*> JsonSchema for $wrapper {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    };
}

inline_schema!([T: Readable] Optional<T>, |_| T::schema());
inline_schema!([T: Readable] List<T>, |_| json_schema!({"anyOf": [{"type": "array", "items": T::schema()}, T::schema()]}));
inline_schema!([T: JsonSchema] Entries<T>, |generator| {
    json_schema!({"type": "object", "additionalProperties": generator.subschema_for::<T>()})
});
inline_schema!([T: Readable, Map: JsonSchema] ListOr<T, Map>, |generator| {
    json_schema!({"anyOf": [generator.subschema_for::<Map>(), generator.subschema_for::<List<T>>()]})
});

macro_rules! readable_words {
    ($($word:ty: $kind:literal),*) => {$(
        impl Readable for $word {
            fn read(text: &str) -> Result<Self, String> {
                let joined = |mark| text.to_lowercase().replace(['_', '-', ' '], mark).parse();
                joined("-").or_else(|_| joined("_")).map_err(|_| unknown($kind, text, Self::VARIANTS))
            }

            fn schema() -> Schema {
                json_schema!({"enum": Self::VARIANTS})
            }
        }
    )*};
}

readable_words!(
    ProviderType: "provider type", Api: "api", Backend: "sandbox back end", OnQuota: "on_quota value",
    Unattended: "unattended mode", Level: "level"
);

impl Readable for String {
    fn read(text: &str) -> Result<Self, String> {
        Ok(text.to_owned())
    }
}

impl Readable for bool {
    fn read(text: &str) -> Result<Self, String> {
        match text.to_lowercase().as_str() {
            "true" | "yes" | "on" => Ok(true),
            "false" | "no" | "off" => Ok(false),
            _ => Err(unknown("value", text, &["true", "false"])),
        }
    }

    fn schema() -> Schema {
        json_schema!({"type": "boolean"})
    }
}

impl Readable for u32 {
    fn read(text: &str) -> Result<Self, String> {
        text.parse().map_err(|_| format!("expected a whole number such as 3, found `{text}`"))
    }

    fn schema() -> Schema {
        json_schema!({"type": "integer", "minimum": 0})
    }
}

impl Readable for std::num::NonZeroU32 {
    fn read(text: &str) -> Result<Self, String> {
        Self::new(u32::read(text)?).ok_or_else(|| "expected 1 or more; leave the key out for the default".into())
    }

    fn schema() -> Schema {
        json_schema!({"type": "integer", "minimum": 1})
    }
}

pub struct Dollars(pub f64);

impl Readable for Dollars {
    fn read(text: &str) -> Result<Self, String> {
        let amount =
            text.trim_start_matches('$').parse().ok().filter(|amount: &f64| amount.is_finite() && *amount > 0.0);
        amount.map(Self).ok_or_else(|| format!("expected an amount of dollars above 0, such as 2.50, found `{text}`"))
    }

    fn schema() -> Schema {
        json_schema!({"type": "number", "exclusiveMinimum": 0})
    }
}

impl From<Dollars> for f64 {
    fn from(amount: Dollars) -> Self {
        amount.0
    }
}

impl Readable for Duration {
    fn read(text: &str) -> Result<Self, String> {
        const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);
        let seconds = text.parse().ok().and_then(|seconds| Self::try_from_secs_f64(seconds).ok());
        // To humantime `M` is a month, which nobody means here.
        match seconds.or_else(|| humantime::parse_duration(&text.to_lowercase()).ok()) {
            Some(duration) if duration <= LONGEST => Ok(duration),
            _ => Err(format!("expected a duration of up to a year, such as 90s, 10m or 1h30m, found `{text}`")),
        }
    }

    fn schema() -> Schema {
        json_schema!({"type": ["string", "number"], "examples": ["90s", "10m", "1h30m"]})
    }
}

impl Readable for Url {
    fn read(text: &str) -> Result<Self, String> {
        let url = Self::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("expected an address that starts with http:// or https://")?;
        if url.password().is_some() || url.query_pairs().any(|(name, _)| shiftboss_core::is_secret_name(&name)) {
            return Err("the address holds a credential: name a variable with `api_key_env` instead".into());
        }
        Ok(url)
    }
}

impl Readable for HostPattern {
    fn read(text: &str) -> Result<Self, String> {
        text.parse()
    }
}

impl Readable for regex::Regex {
    fn read(text: &str) -> Result<Self, String> {
        Self::new(text).map_err(|error| {
            let why = error.to_string();
            format!("`{text}` is not a regular expression: {}", why.rsplit("error: ").next().unwrap_or_default())
        })
    }
}

/// The name of an environment variable.
pub struct Variable(pub String);

impl Readable for Variable {
    fn read(text: &str) -> Result<Self, String> {
        const KEY_PREFIXES: &[&str] = &["ghp_", "gho_", "ghu_", "ghs_", "github_pat_", "gsk_", "hf_", "AIza", "sk_"];
        let name = text.trim_start_matches('$').trim_start_matches('{').trim_end_matches('}');
        let well_formed = name.starts_with(|first: char| !first.is_ascii_digit())
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        let random = name.split('_').any(|word| word.len() >= 24 && word.contains(|c: char| c.is_ascii_digit()));
        if !well_formed || random || KEY_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
            return Err("expected the name of an environment variable, such as OPENAI_API_KEY, never its value".into());
        }
        Ok(Self(name.to_owned()))
    }
}
