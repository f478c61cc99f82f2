//! Taking one guard out of the store's operations on their way to the cluster.

use objects::{ObjectId, ReadOp, ReadReply, WriteOp, WriteStep};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Guard {
    /// A commit holds only at the `seq` that it was decided on.
    CommitSeq,
    /// A commit holds only while its blob's intent is live.
    CommitIntent,
    /// Only an intent that is still live can be condemned.
    Condemn,
    /// A checkpoint writes only objects that are behind it.
    StampBelow,
    /// A checkpoint drops records only from the `applied` that it read.
    Applied,
    /// A chunk cannot replace a tombstone.
    ExclusiveChunk,
    /// A blob that is given up leaves tombstones.
    Tombstone,
    /// Only one process creates a registry.
    ExclusiveRegistry,
    /// A reader notices a page that is ahead of it.
    ReaderStamp,
}

impl Guard {
    pub const ALL: [Self; 9] = [
        Self::CommitSeq,
        Self::CommitIntent,
        Self::Condemn,
        Self::StampBelow,
        Self::Applied,
        Self::ExclusiveChunk,
        Self::Tombstone,
        Self::ExclusiveRegistry,
        Self::ReaderStamp,
    ];

    pub fn weaken_write(self, object: &ObjectId, op: &mut WriteOp) {
        let is_commit = matches!(op.steps.first(), Some(WriteStep::CompareKey { key, .. }) if key == "seq");
        let is_chunk = object.name.starts_with("msg/");
        for step in &mut op.steps {
            let is_it = match &*step {
                WriteStep::CompareKey { key, .. } => match self {
                    Self::CommitSeq => key == "seq",
                    Self::CommitIntent => key.starts_with("bi:") && is_commit,
                    Self::Condemn => key.starts_with("bi:") && !is_commit,
                    Self::StampBelow => key == "stamp",
                    Self::Applied => key == "applied",
                    _ => false,
                },
                WriteStep::Create { exclusive: true } => match self {
                    Self::ExclusiveChunk => is_chunk,
                    Self::ExclusiveRegistry => object.name == "mailboxes",
                    _ => false,
                },
                WriteStep::WriteFull(bytes) if self == Self::Tombstone && is_chunk && bytes.is_empty() => {
                    *step = WriteStep::Remove;
                    false
                }
                _ => false,
            };
            if is_it {
                // Something harmless in its place keeps the numbers of the other steps.
                *step = WriteStep::Create { exclusive: false };
            }
        }
    }

    pub fn weaken_read(self, op: &ReadOp, reply: &mut ReadReply) {
        if self == Self::ReaderStamp && !op.ranges.is_empty() {
            reply.values.remove("stamp");
        }
    }
}
