//! An account in terms that hold outside this store: what an export says and an import is told.

mod model;
mod text;

pub use model::{Annotation, Document, Folder, Grant, Item, Numbers, Outline, Own, Script, Twin};
