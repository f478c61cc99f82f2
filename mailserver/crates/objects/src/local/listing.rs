//! Pages through objects that are kept in the order of their ids.

use crate::{Error, ListCursor, ListPage, Namespace, ObjectId, Pool};

/// The lowest id that the page can hold.
pub(crate) fn first_listed(
    pool: &Pool,
    namespace: Option<&Namespace>,
    from: Option<ListCursor>,
) -> Result<ObjectId, Error> {
    match from {
        Some(cursor) => cursor.object(pool),
        None => Ok(ObjectId::new(pool, namespace.unwrap_or(&Namespace::new("")), "")),
    }
}

/// `sorted` starts at [`first_listed`] and may run on past the pool or namespace.
pub(crate) fn list_page(
    sorted: impl Iterator<Item = Result<ObjectId, Error>>,
    pool: &Pool,
    namespace: Option<&Namespace>,
    max: usize,
) -> Result<ListPage, Error> {
    let mut page = ListPage::default();
    for object in sorted {
        let object = object?;
        if object.pool != *pool || namespace.is_some_and(|namespace| object.namespace != *namespace) {
            break;
        }
        if page.objects.len() == max {
            page.next = Some(ListCursor::at(&object));
            break;
        }
        page.objects.push(object);
    }
    Ok(page)
}
