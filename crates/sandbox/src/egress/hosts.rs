use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use shiftboss_core::HostPattern;
use url::Host;

/// What may be reached from a sandbox.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Hosts {
    /// Named by the user or by us. They may be private, as a company's mirror of a registry is.
    pub trusted: Vec<HostPattern>,
    /// Named by an agent, so reached only at public addresses, whatever their names resolve to.
    pub public: Vec<HostPattern>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Anywhere,
    PublicAddresses,
}

impl Hosts {
    /// Names that are not valid patterns are left out.
    pub fn named(trusted: &[String], public: &[String]) -> Self {
        let patterns = |hosts: &[String]| hosts.iter().filter_map(|host| host.parse().ok()).collect();
        Self { trusted: patterns(trusted), public: patterns(public) }
    }

    pub(crate) fn and(mut self, more: Self) -> Self {
        self.trusted.extend(more.trusted);
        self.public.extend(more.public);
        self
    }

    /// Proxy variables change how some test suites behave, so they are set only when they lead somewhere.
    pub(crate) fn need_proxy(&self) -> bool {
        self.trusted.iter().chain(&self.public).any(|pattern| pattern.loopback().is_none())
    }

    /// For each port of our loopback: where to listen inside a sandbox, and what to dial outside.
    pub(crate) fn loopback_ports(&self) -> BTreeMap<SocketAddr, String> {
        let forward = |(host, port): (&Host, u16)| {
            let inside: IpAddr = match *host {
                Host::Domain(_) => Ipv4Addr::LOCALHOST.into(),
                Host::Ipv4(address) => address.into(),
                Host::Ipv6(address) => address.into(),
            };
            (SocketAddr::new(inside, port), format!("{host}:{port}"))
        };
        self.trusted.iter().filter_map(HostPattern::loopback).map(forward).collect()
    }

    pub(crate) fn reach(&self, host: &Host, port: u16) -> Option<Reach> {
        if self.trusted.iter().any(|pattern| !pattern.is_any() && pattern.matches(host, port)) {
            return Some(Reach::Anywhere);
        }
        let mut all = self.trusted.iter().chain(&self.public);
        all.any(|pattern| pattern.matches(host, port)).then_some(Reach::PublicAddresses)
    }
}

pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            let [first, second, ..] = v4.octets();
            let carrier_grade = first == 100 && (64..128).contains(&second);
            let reserved = first == 0 || first >= 224;
            !(v4.is_loopback() || v4.is_private() || v4.is_link_local() || carrier_grade || reserved)
        }
        // Global unicast is 2000::/3.
        IpAddr::V6(v6) => v6.segments()[0] >> 13 == 1,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn local_and_private_addresses_are_not_public() {
        let private =
            ["127.0.0.1", "10.1.2.3", "169.254.1.1", "100.64.0.1", "0.0.0.0", "::1", "fd00::1", "::ffff:10.0.0.1"];
        for address in private {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
        assert!(is_public("203.0.114.7".parse().unwrap()) && is_public("2001:db9::1".parse().unwrap()));
    }

    #[test]
    fn only_a_trusted_host_may_be_private() {
        let patterns = |names: &[&str]| names.iter().map(|name| name.parse().unwrap()).collect();
        let hosts = Hosts { trusted: patterns(&["nexus.corp", "*"]), public: patterns(&["example.org"]) };
        let reach = |name| hosts.reach(&Host::parse(name).unwrap(), 443);
        assert_eq!(reach("nexus.corp"), Some(Reach::Anywhere));
        assert_eq!(reach("example.org"), Some(Reach::PublicAddresses));
        assert_eq!(reach("router.lan"), Some(Reach::PublicAddresses));
    }
}
