//! The hosts that a command names.

use url::{Host, Url};

use super::options::Parsed;
use crate::shell::Arg;
use crate::wildcard::listed;

const HTTP_CLIENTS: &str = "curl wget http https xh";
const URL_OPTIONS: &str = "--url --index-url --extra-index-url --registry --git --index -i";

/// The literal hosts among a command's URLs, apart from the sandbox's own loopback.
pub(super) fn named(program: &str, parsed: &Parsed) -> Vec<String> {
    let hosts = addresses(parsed).filter_map(|address| host(program, address));
    hosts.filter(|host| !is_loopback(host)).map(|host| host.to_string()).collect()
}

/// Whether an HTTP client only talks to servers that were started in the sandbox.
pub(super) fn are_all_loopback(program: &str, parsed: &Parsed) -> bool {
    const REDIRECTING: &str = "-x --proxy --resolve --connect-to --unix-socket -K --config --input-file";
    listed(HTTP_CLIENTS, program)
        && !parsed.operands.is_empty()
        && !REDIRECTING.split(' ').any(|option| parsed.has(option))
        && addresses(parsed).all(|address| host(program, address).is_some_and(|host| is_loopback(&host)))
}

fn addresses(parsed: &Parsed) -> impl Iterator<Item = &Arg> {
    let options = parsed.options.iter().filter(|option| listed(URL_OPTIONS, &option.name));
    parsed.operands.iter().chain(options.filter_map(|option| option.value.as_ref()))
}

fn host(program: &str, address: &Arg) -> Option<Host> {
    let text = address.text.as_str();
    let rest = match text.split_once("://") {
        Some((_, rest)) => rest,
        None if listed(HTTP_CLIENTS, program) && (text.contains('.') || text.starts_with("localhost")) => text,
        None if program.starts_with("git:") => text.split_once(':').filter(|(user, _)| user.contains('@'))?.0,
        None => return None,
    };
    let authority = rest.split(['/', '?', '#']).next().filter(|it| !it.contains(['$', '\\', '*', '{']))?;
    Url::parse(&format!("http://{authority}")).ok()?.host().map(|host| host.to_owned())
}

fn is_loopback(host: &Host) -> bool {
    match host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback() || address.is_unspecified(),
        Host::Ipv6(address) => address.is_loopback(),
    }
}
