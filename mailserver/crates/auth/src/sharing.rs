//! Whom the rights on a mailbox can reach. They are applied when a guest comes, so they also hold for rights
//! that were imported or given under other settings.

use store::{AccountName, Grantee};

use crate::User;

#[derive(Clone, Copy, Debug, Default)]
pub struct Sharing {
    /// Whether rights can be given to all users at once.
    pub with_anyone: bool,
    pub across_domains: bool,
}

impl Sharing {
    /// All that the user is in other accounts' access control lists.
    pub fn identities(self, user: &User) -> Vec<Grantee> {
        let groups = user.groups.iter().cloned().map(Grantee::Group);
        groups.chain([Grantee::User(user.account.clone())]).chain(self.with_anyone.then_some(Grantee::Anyone)).collect()
    }

    /// Names without a domain count as one domain.
    pub fn connects(self, owner: &AccountName, guest: &AccountName) -> bool {
        self.across_domains || domain(owner) == domain(guest)
    }
}

fn domain(account: &AccountName) -> Option<&str> {
    account.as_str().rsplit_once('@').map(|(_, domain)| domain)
}
