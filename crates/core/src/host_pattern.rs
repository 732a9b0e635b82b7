use std::fmt;
use std::str::FromStr;

use url::{Host, Url};

/// `example.com`, `*.example.com`, `*`, or any of them with `:PORT`. Without a port it covers 80 and 443.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostPattern {
    name: Name,
    port: Option<u16>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Name {
    Any,
    Below(String),
    Exact(Host),
}

impl HostPattern {
    /// The host and port of `url`.
    pub fn of(url: &Url) -> Option<Self> {
        Some(Self { name: Name::Exact(url.host()?.to_owned()), port: url.port_or_known_default() })
    }

    pub fn matches(&self, host: &Host, port: u16) -> bool {
        let named = match (&self.name, host) {
            (Name::Any, _) => true,
            (Name::Below(parent), Host::Domain(domain)) => {
                domain.strip_suffix(parent).is_some_and(|label| label.ends_with('.'))
            }
            (Name::Below(_), _) => false,
            (Name::Exact(exact), _) => exact == host,
        };
        named && self.port.map_or(matches!(port, 80 | 443), |own| own == port)
    }

    /// Whether it is `*`, which stands for the internet and not for this machine or its network.
    pub fn is_any(&self) -> bool {
        self.name == Name::Any
    }

    /// The address, when it names one port of this machine's loopback.
    pub fn loopback(&self) -> Option<(&Host, u16)> {
        let Name::Exact(host) = &self.name else { return None };
        let local = match host {
            Host::Domain(domain) => domain == "localhost",
            Host::Ipv4(address) => address.is_loopback(),
            Host::Ipv6(address) => address.is_loopback(),
        };
        self.port.filter(|_| local).map(|port| (host, port))
    }
}

impl FromStr for HostPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wrong = || "expected a host such as `example.com`, `*.example.com` or `localhost:5432`".to_owned();
        if text.contains("://") {
            return Url::parse(text).ok().as_ref().and_then(Self::of).ok_or_else(wrong);
        }
        let (name, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((name, port)) => (name, Some(port.parse().map_err(|_| wrong())?)),
            None => (text, None),
        };
        let parse = |name: &str| Host::parse(name).ok().filter(|_| !name.contains('*')).ok_or_else(wrong);
        let name = match name.strip_prefix("*.") {
            _ if name == "*" => Name::Any,
            Some(parent) => Name::Below(parse(parent)?.to_string()),
            None => Name::Exact(parse(name)?),
        };
        Ok(Self { name, port })
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Name::Any => f.write_str("*")?,
            Name::Below(parent) => write!(f, "*.{parent}")?,
            Name::Exact(host) => write!(f, "{host}")?,
        }
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_cover_whole_labels_and_stated_ports() {
        let cases = [
            ("PyPI.org", "pypi.org", 443, true),
            ("pypi.org", "pypi.org", 22, false),
            ("pypi.org", "evil-pypi.org", 443, false),
            ("*.example.com", "a.b.example.com", 443, true),
            ("*.example.com", "badexample.com", 443, false),
            ("*.example.com", "example.com", 443, false),
            ("http://localhost:11434/v1", "localhost", 11434, true),
            ("[::1]:5432", "[::1]", 5432, true),
            ("*", "example.com", 80, true),
        ];
        for (pattern, host, port, expected) in cases {
            let matched = pattern.parse::<HostPattern>().unwrap().matches(&Host::parse(host).unwrap(), port);
            assert_eq!(matched, expected, "{pattern} against {host}:{port}");
        }
    }

    #[test]
    fn what_is_not_a_host_is_refused() {
        for text in ["", "a b", "example.com/path", "ex*.com", "example.com:http"] {
            assert!(text.parse::<HostPattern>().is_err(), "{text}");
        }
    }
}
