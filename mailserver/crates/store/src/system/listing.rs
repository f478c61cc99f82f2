use objects::{ListCursor, Namespace, ObjectId, Pool};

use crate::Error;
use crate::context::Context;

const PAGE: usize = 1024;

/// A listing, page by page. Each is counted by its call site, so that one on a routine path shows.
pub(crate) struct Listing<'a> {
    context: &'a Context,
    pool: &'a Pool,
    namespace: Option<Namespace>,
    /// Where it goes on, if it has begun.
    pub cursor: Option<ListCursor>,
    pub ended: bool,
}

impl<'a> Listing<'a> {
    pub fn new(context: &'a Context, pool: &'a Pool, namespace: Option<Namespace>, site: &'static str) -> Self {
        context.metrics.listing(site);
        Self { context, pool, namespace, cursor: None, ended: false }
    }

    pub async fn next(&mut self) -> Result<Option<Vec<ObjectId>>, Error> {
        if self.ended {
            return Ok(None);
        }
        let page = self.context.objects.list(self.pool, self.namespace.as_ref(), self.cursor.clone(), PAGE).await?;
        (self.ended, self.cursor) = (page.next.is_none(), page.next);
        Ok(Some(page.objects))
    }
}
