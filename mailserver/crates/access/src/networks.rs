//! Sets of IP networks, as people write them.

use std::net::{IpAddr, Ipv4Addr};

use ipnet::{IpNet, Ipv4Net};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidNetwork {
    #[error("{0:?} is neither an address nor a network such as 192.0.2.0/24")]
    Unreadable(String),
    /// It could mean the one host or all of its network, and trust must not rest on a guess.
    #[error("{0} has bits beyond its prefix: write {network} or {host}", network = .0.trunc(), host = .0.addr())]
    HostBits(IpNet),
}

#[derive(Clone, Debug, Default)]
pub struct Networks(Vec<IpNet>);

impl Networks {
    /// Loopback, and RFC 1918, RFC 6598 and RFC 4193. Webmail, and a load balancer or a node that
    /// translates addresses, bring any number of clients from one of these.
    pub const PRIVATE: [&str; 7] =
        ["127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "::1", "fc00::/7"];

    pub fn private() -> Self {
        Self(Self::PRIVATE.into_iter().flat_map(network).collect())
    }

    pub fn parse(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, InvalidNetwork> {
        texts.into_iter().map(|text| network(text.as_ref().trim())).collect::<Result<_, _>>().map(Self)
    }

    /// Whether one of them is all of IPv4 or of IPv6.
    pub fn has_everyone(&self) -> bool {
        self.0.iter().any(|network| network.prefix_len() == 0)
    }

    pub fn contains(&self, address: IpAddr) -> bool {
        self.0.iter().any(|network| network.contains(&address.to_canonical()))
    }
}

fn network(text: &str) -> Result<IpNet, InvalidNetwork> {
    let unreadable = || InvalidNetwork::Unreadable(text.into());
    // The standard parser refuses leading zeros, which some programs read as octal.
    let (address, prefix) = text.split_once('/').map_or((text, None), |(address, prefix)| (address, Some(prefix)));
    let address: IpAddr = address.parse().map_err(|_| unreadable())?;
    let network = match prefix {
        Some(prefix) => {
            prefix.parse().ok().and_then(|prefix| IpNet::new(address, prefix).ok()).ok_or_else(unreadable)?
        }
        None => address.into(),
    };
    if network != network.trunc() {
        return Err(InvalidNetwork::HostBits(network));
    }
    // Clients are matched by their IPv4 address, so `::ffff:a.b.c.d` would match none.
    let unmapped = |address: Ipv4Addr| Ipv4Net::new(address, network.prefix_len().checked_sub(96)?).ok();
    match (address, address.to_canonical()) {
        (IpAddr::V6(_), IpAddr::V4(address)) => unmapped(address).map(IpNet::V4).ok_or_else(unreadable),
        _ => Ok(network),
    }
}
