//! Tells a registry that is down from one repository that is, as behind a proxy with a dead upstream.

use std::collections::HashMap;

use parking_lot::Mutex;

use super::failure::Failure;

/// A registry is given up on when so many more of its repositories are down than images have been read. With fewer,
/// quick failures could decide it before the reads beside them had ended.
const PATIENCE: usize = super::IMAGES_AT_ONCE;

#[derive(Default)]
pub struct Health(Mutex<Record>);

#[derive(Default)]
struct Record {
    images_read: usize,
    down: HashMap<String, Failure>,
    outage: Option<Failure>,
}

impl Health {
    /// Runs `read` for an image of `repository`, unless that or the whole registry has been given up on.
    pub async fn unless_down<T>(
        &self,
        repository: &str,
        read: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        if let Some(known) = self.known_failure(repository) {
            return Err(known);
        }
        let result = read.await;
        let mut record = self.0.lock();
        match &result {
            Ok(_) => record.images_read += 1,
            Err(failure) if failure.is_outage() => {
                record.down.insert(repository.into(), failure.clone());
                if *failure == Failure::RateLimited || record.down.len() >= record.images_read + PATIENCE {
                    record.outage = Some(failure.clone());
                }
            }
            Err(_) => {}
        }
        result
    }

    fn known_failure(&self, repository: &str) -> Option<Failure> {
        let record = self.0.lock();
        record.outage.as_ref().or(record.down.get(repository)).cloned()
    }
}
