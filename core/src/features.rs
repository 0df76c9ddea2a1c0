//! What the core leaves to its host when it is built without the features `full` and `cluster`.
//!
//! `wire` turns both on. Only the npm package goes without, since every byte of it is downloaded.
//! Code behind these constants is compiled and checked in every build, and the linker drops it there.

/// Whether bodies pass through the engine's pipes. If not, the host sends and reads them itself, and
/// a response is complete with its head.
pub(crate) const CARRIES_BODIES: bool = cfg!(feature = "full");

/// Whether requests come with all their headers. If not, the host keeps them, adds the client's own,
/// and shows the core only a few, with the secrets marked as sensitive.
pub(crate) const SEES_ALL_HEADERS: bool = cfg!(feature = "full");

/// Whether [`Settings::cluster`](crate::Settings::cluster) counts. If not, a path cannot be sent.
pub(crate) const HAS_CLUSTERS: bool = cfg!(feature = "cluster");
