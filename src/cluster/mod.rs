//! Reads a cluster: lists, watches, and the index that they keep current.

mod collection;
mod connect;
mod live_index;
mod watch;
mod webhooks;

pub use self::collection::{Collection, Item};
pub use self::connect::{connect, require_native_sleep};
pub use self::live_index::{Changes, LiveIndex, StoredPolicy};
pub use self::watch::{Event, watch};
pub use webhooks::own_webhooks;
