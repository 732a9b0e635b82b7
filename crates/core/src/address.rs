use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use utoipa::openapi::{ObjectBuilder, RefOr, Schema, Type};

/// Where a run is: `PROVIDER/in_process/RUN` or `PROVIDER/network/HOST:PORT/RUN`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Address {
    provider: String,
    server: Option<String>,
    run: String,
}

impl Address {
    /// `server` is `HOST:PORT`, for a run that is reached over the network.
    pub fn new(provider: &str, server: Option<&str>, run: &str) -> Result<Self, String> {
        for (what, part) in [("provider", provider), ("run id", run)].into_iter().chain(server.map(|at| ("host", at))) {
            if part.trim().is_empty() || part.contains('/') {
                return Err(format!("the {what} in an address cannot be empty or hold `/`"));
            }
        }
        let has_port = |server: &str| {
            server.rsplit_once(':').is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok())
        };
        match server {
            Some(server) if !has_port(server) => Err(format!("expected HOST:PORT in the address, found `{server}`")),
            _ => Ok(Self { provider: provider.into(), server: server.map(Into::into), run: run.into() }),
        }
    }

    pub fn run(&self) -> &str {
        &self.run
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.splitn(5, '/').collect::<Vec<_>>()[..] {
            [provider, "in_process", run] => Self::new(provider, None, run),
            [provider, "network", server, run] => Self::new(provider, Some(server), run),
            _ => Err("an address is PROVIDER/in_process/RUN or PROVIDER/network/HOST:PORT/RUN".into()),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.server {
            Some(server) => write!(f, "{}/network/{server}/{}", self.provider, self.run),
            None => write!(f, "{}/in_process/{}", self.provider, self.run),
        }
    }
}

impl TryFrom<String> for Address {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.to_string()
    }
}

impl utoipa::PartialSchema for Address {
    fn schema() -> RefOr<Schema> {
        let forms = "`PROVIDER/in_process/RUN` or `PROVIDER/network/HOST:PORT/RUN`";
        ObjectBuilder::new().schema_type(Type::String).description(Some(forms)).into()
    }
}

impl utoipa::ToSchema for Address {}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn both_forms_are_read_and_an_empty_part_is_refused() {
        for good in ["claude/in_process/abc", "far/network/example.com:443/abc", "far/network/[::1]:7/abc"] {
            assert_eq!(good.parse::<Address>().unwrap().run(), "abc");
        }
        for bad in ["a/in_process/", "a/in_process/ ", "/in_process/x", "a/network/host/x", "a/network/:1/x", "x"] {
            assert!(bad.parse::<Address>().is_err(), "{bad}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn what_is_read_is_written_the_same(text in "[aé/]{0,2}/(in_process|network/[h:/]{0,2}:[0-9]{0,6})/[r/ ]{0,2}") {
            if let Ok(address) = text.parse::<Address>() {
                prop_assert_eq!(address.to_string(), text);
            }
        }
    }
}
